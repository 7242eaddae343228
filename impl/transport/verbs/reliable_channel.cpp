#include "transport/verbs/reliable_channel.hpp"

#include <thread>

#include "base/internals.hpp"
#include "channel/stage.hpp"
#include "channel/window.hpp"
#include "transport/verbs/accessor.hpp"
#include "transport/verbs/receiver.hpp"
#include "transport/verbs/sender.hpp"

namespace hetcomm::detail::verbs {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// A peer's goodbye may overtake its adapter's last acknowledgements.
constexpr auto linger = 20ms;
constexpr auto look_interval = 10ms;

class ReliableChannel final : public Channel {
 public:
  ReliableChannel(std::shared_ptr<Link> link, Lifeline lifeline, AccessStreams streams)
      : link_(std::move(link)),
        queues_(link_->queues()),
        lifeline_(std::move(lifeline)),
        sender_(*link_, lifeline_.tally()),
        receiver_(*link_, lifeline_.tally()),
        accessor_(*link_),
        streams_(std::move(streams)) {}

  void amend(Capabilities& capabilities) const override {
    capabilities.transport = "verbs";
    capabilities.features.at(static_cast<std::size_t>(Feature::messages)) = Support::native;
    capabilities.features.at(static_cast<std::size_t>(Feature::one_sided)) = Support::native;
    capabilities.features.at(static_cast<std::size_t>(Feature::unstaged)) = Support::native;
    capabilities.features.at(static_cast<std::size_t>(Feature::atomics)) =
        link_->has_atomics() ? Support::native : Support::absent;
  }

  void prepare(Region& region) override { link_->registry().add(region); }

  void prepare(Operation& op) override {
    if (op.size <= fragment_size) return;
    for (const Block& block : op.blocks) {
      if (Region* const region = Internals::region(block)) prepare(*region);
    }
    op.registered = link_->registry().covers(op);
  }

  bool may_bypass(Operation& op) noexcept override {
    return ended_ == Status::ok && op.size > fragment_size && link_->registry().covers(op.stage->blocks());
  }

  bool follow_stages() noexcept override { return deliver(); }

  bool reaches(AccessOperation& op) noexcept override {
    return op.registered = ended_ == Status::ok && op.window->grant.server == Grant::Server::transport &&
                           link_->registry().covers(op);
  }

  void start_send(Operation& op) noexcept override {
    if (ended_ != Status::ok) return op.finish(ended_);
    sender_.queue(op);
    post_sends();
    if (sender_.has_waiting()) progress();
    // A sender that never waits must still learn of the peer's end. One that hears from the peer need not ask.
    if (const os::Time now = os::rough_now(); now >= next_look_) [[unlikely]] {
      next_look_ = now + look_interval;
      if (!std::exchange(has_heard_, false)) check_liveness();
    }
  }

  void start_recv(Operation& op) noexcept override {
    receiver_.queue(op);
    deliver();
    if (ended_ != Status::ok) return;
    receiver_.advertise();
    link_->return_credits();
  }

  void start_access(AccessOperation& op) noexcept override {
    if (ended_ != Status::ok) return op.finish(ended_);
    accessor_.queue(op);
    accessor_.post();
  }

  bool cancel(Operation& op) noexcept override {
    if (op.kind == Kind::recv) return cancel_receive(op);
    if (op.kind != Kind::send) return accessor_.cancel(op);
    if (sender_.cancel(op)) return true;
    if (op.blocking) abandon(op);
    return false;
  }

  void abandon(Operation& op) noexcept override {
    if (op.kind == Kind::send) {
      await([&] { return op.done(); });
    } else {
      accessor_.stop(op);
      await([&] { return queues_.completed() >= op.index; });
    }
  }

  bool relocate(Operation& op, std::span<const Block> copy) noexcept override {
    // The adapter cannot reach the copy, and the processor cannot reach a device's blocks beside it.
    if (op.kind == Kind::send ? sender_.is_being_read(op) : op.on_device || op.index > queues_.completed())
      return false;
    op.relocate(copy);
    op.registered = false;
    return true;
  }

  bool progress() noexcept override {
    if (ended_ != Status::ok) return deliver();
    bool moved = take_completions();
    if (accessor_.has_waiting()) moved |= accessor_.post();
    if (sender_.has_waiting()) moved |= post_sends();
    receiver_.advertise();
    link_->return_credits();
    if (is_troubled()) [[unlikely]] {
      moved |= wind_down();
    }
    return moved;
  }

  [[nodiscard]] unsigned polls_per_check() const noexcept override { return 16; }

  void check_liveness() noexcept override {
    if (ended_ != Status::ok) return;
    lifeline_.check_liveness();
    queues_.fail(queues_.pair().take_events());
    if (is_troubled()) wind_down();
  }

  bool arm(os::PollSet& set) noexcept override {
    if (ended_ != Status::ok) return true;
    queues_.pair().arm(set);
    lifeline_.arm(set);
    set.wake_by(give_up_);
    return !progress();
  }
  void disarm() noexcept override { queues_.pair().disarm(); }

  Status status() noexcept override { return ended_; }
  Report report() noexcept override {
    Report report = lifeline_.report();
    // Writes are mostly unsignalled, but a later message that the peer has received vouches for them too.
    const Ticket write = accessor_.last_copied_write();
    const bool is_vouched_for = write == write_before_message_ && report.peer_received > message_after_write_;
    report.writes_lost = ended_ != Status::ok && write > queues_.completed() && !is_vouched_for;
    if (receiver_.is_out_of_memory()) report.reason = no_memory_to_keep_message;
    return report;
  }
  void stop_receiving() noexcept override {
    if (receiver_.idle()) lifeline_.stop_receiving();
  }
  bool flushed() noexcept override { return ended_ != Status::ok || accessor_.flushed(); }
  bool drained() noexcept override {
    return ended_ != Status::ok || (!sender_.has_waiting() && accessor_.flushed() && link_->confirm(sender_.last()));
  }

  // A goodbye counts the sends that were `ok`, which the peer takes to be the first ones.
  void say_goodbye() noexcept override { sender_.has_overtaken() ? hang_up() : lifeline_.say_goodbye(); }
  void hang_up() noexcept override { lifeline_.hang_up(); }

  void end(Status status) noexcept override {
    stop(status);
    receiver_.drop_frames();
    is_discarding_ = true;
    receiver_.finish_all(status);
  }

  bool expose(Region& region, Grant& grant) override { return exposed_.add(queues_.pair(), region, grant); }

  void withdraw(const Grant& grant) noexcept override {
    if (await([&] { return queues_.can_stage(); })) {
      link_->write_mailbox(offsetof(Mailbox, withdrawn) + Target::of(grant).place * sizeof(std::uint64_t), grant.key);
      queues_.ring();
      await([&, written = queues_.added()] { return link_->confirm(written); });
    }
    exposed_.remove(grant);
  }

  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override {
    AccessStreams::refuse_damaged(grant);
    return nullptr;
  }
  os::Fd take_answering_stream() override { return std::move(streams_.answering); }
  os::Fd take_asking_stream() override { return std::move(streams_.asking); }

 private:
  /// A send must not overtake the writes that were started before it (R5).
  bool post_sends() noexcept {
    if (const Status end = lifeline_.verdict_on_sends(); end != Status::ok) [[unlikely]] {
      return sender_.finish_waiting(end);
    }
    if (std::exchange(write_before_message_, accessor_.last_copied_write()) != accessor_.last_copied_write()) {
      message_after_write_ = sender_.posted();
    }
    return !accessor_.has_waiting() && sender_.post();
  }

  /// After the end, receives fail once no message is left (R8).
  bool deliver() noexcept {
    const bool moved = receiver_.deliver();
    if (ended_ == Status::ok || receiver_.has_frames()) return moved;
    if (!is_discarding_) lifeline_.count_lost();
    return receiver_.finish_all(ended_) || moved;
  }

  void stop(Status status) noexcept {
    ended_ = status;
    queues_.fail(status);
    queues_.pair().destroy();
    sender_.finish_all(status);
    accessor_.finish_all(status);
  }

  bool take_completions() noexcept {
    if (!queues_.poll([this](const Arrival& arrival) { hear(arrival); })) return false;
    accessor_.reap();
    sender_.reap();
    receiver_.deliver();
    return true;
  }

  void hear(const Arrival& arrival) noexcept {
    has_heard_ = true;
    if (garbled_ || !take_frame(arrival)) [[unlikely]] {
      garbled_ = true;
      queues_.fail(Status::failed);
    }
  }

  bool take_frame(const Arrival& arrival) noexcept {
    if (arrival.size < Header::wire_size) return false;
    const std::span<const std::byte> frame = queues_.bytes(arrival);
    const auto header = decode<Header>(frame);
    if (!link_->take_credits(header)) return false;
    if (is_data(header.kind)) {
      receiver_.hear_data(header, arrival);
      return true;
    }
    const std::span<const std::byte> body = frame.subspan(Header::wire_size);
    const bool valid = header.kind == Header::Kind::advert    ? sender_.hear_advert(header, body)
                       : header.kind == Header::Kind::waiting ? receiver_.hear_waiting(body)
                                                              : header.kind == Header::Kind::credit;
    link_->release(arrival.slot, header.kind);
    return valid;
  }

  bool cancel_receive(Operation& op) noexcept {
    if (Receiver::needs_recall(op)) recall_adverts();
    // If it still needs one, its message is on the wire, unless the sender saw the recall too and backed off.
    if (op.done() || Receiver::needs_recall(op)) return false;
    const bool given_back = receiver_.cancel(op);
    if (receiver_.is_out_of_memory()) {
      hang_up();
      end(Status::failed);
    }
    deliver();  // A message that `op` has refused is for the next, and no completion will tell of it again.
    return given_back;
  }

  void recall_adverts() noexcept {
    if (!await([&] { return queues_.can_stage() && queues_.room() >= 2; })) return;
    link_->write_mailbox(offsetof(Mailbox, epoch), receiver_.begin_recall());
    link_->read_mailbox(offsetof(Mailbox, claimed));
    queues_.ring();
    if (await([&, read = queues_.added()] { return queues_.completed() >= read; })) {
      receiver_.end_recall(link_->word_read());
    }
  }

  /// The one wait outside the core, for what the adapters do by themselves: a posted request cannot be taken back.
  /// False if the connection ended first, which frees all memory as well.
  template <class Done>
  bool await(Done done) noexcept {
    for (unsigned idle = 0; ended_ == Status::ok;) {
      if (done()) return true;
      if (progress()) continue;
      if (++idle < 1000) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(100us);
        check_liveness();
      }
    }
    return false;
  }

  [[nodiscard]] bool is_troubled() const noexcept {
    return queues_.fault() != Status::ok || lifeline_.verdict() != Status::ok;
  }

  /// Ends the connection. Messages that have come stay in their slots, for later receives (R8).
  bool wind_down() noexcept {
    lifeline_.check_liveness();
    const Status verdict = lifeline_.verdict();
    if (verdict == Status::closed && queues_.fault() == Status::ok &&
        (sender_.is_writing() || accessor_.is_in_flight())) {
      if (give_up_ == os::never) give_up_ = os::deadline_after(linger);
      if (os::Clock::now() < give_up_) return false;
    }
    const Status status = verdict != Status::ok ? verdict : queues_.fault();
    queues_.fail(status);
    queues_.pair().halt();
    while (take_completions()) {
    }
    if (verdict == Status::ok) lifeline_.hang_up();
    stop(status);
    deliver();
    return true;
  }

  std::shared_ptr<Link> link_;
  WorkQueues& queues_;
  Lifeline lifeline_;
  Status ended_ = Status::ok;
  bool garbled_ = false;
  bool has_heard_ = true;       // Since the last look.
  bool is_discarding_ = false;  // This side has ended the connection, so unread messages do not count as lost.
  Ticket write_before_message_ = 0;
  std::uint64_t message_after_write_ = 0;  // The number of the first that was posted after that write.
  os::Time next_look_;
  os::Time give_up_ = os::never;
  Sender sender_;
  Receiver receiver_;
  Accessor accessor_;
  Exposed exposed_;
  AccessStreams streams_;
};

}  // namespace

std::unique_ptr<Channel> make_reliable_channel(std::shared_ptr<Link> link, Lifeline lifeline, AccessStreams streams) {
  return std::make_unique<ReliableChannel>(std::move(link), std::move(lifeline), std::move(streams));
}

}  // namespace hetcomm::detail::verbs
