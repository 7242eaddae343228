// The Channel over a driver: it gives the parts of the protocol their turns, and winds the connection down.
#include <thread>

#include "channel/stage.hpp"
#include "channel/window.hpp"
#include "protocol/rdma_initiator.hpp"
#include "protocol/receiver.hpp"
#include "protocol/record_stream.hpp"
#include "protocol/sender.hpp"

namespace hetcomm::detail {
namespace protocol {
namespace {

using namespace std::chrono_literals;
using Kind = Operation::Kind;

// A sender that never waits looks at the peer this often.
constexpr auto look_interval = 10ms;
// After this long without an access, a notice of withdrawal may be waiting.
constexpr auto access_pause = 100us;
// Each packet that is in the way of one takes a few rounds to set aside.
constexpr int rounds_to_reach_notices = 1024;
// What Linux lets a socket hold unsent by default.
constexpr std::uint64_t socket_buffer = std::uint64_t{4} << 20;
// A peer's goodbye may overtake the last completions.
constexpr auto linger = 20ms;
// How long an access that has raced a withdrawal may go unanswered.
constexpr auto doubt_limit = 250ms;
// Without an adapter, frames are so much slower than RDMA that, up to this much pinned memory, overlapping does not
// pay.
constexpr std::uint64_t longest_shadow = std::uint64_t{16} << 20;

class ProtocolChannel final : public Channel {
 public:
  ProtocolChannel(std::unique_ptr<Driver> driver, os::Fd lifeline, const Options& options)
      : Channel({.polls_per_check = driver->traits().polls_per_check,
                 .serves_when_polled = driver->rdma() != nullptr && !driver->rdma()->rdma_traits().is_offloaded}),
        driver_(std::move(driver)),
        rdma_(driver_->rdma()),
        is_reliable_(options.delivery == Delivery::reliable),
        lifeline_(std::move(lifeline), options.peer_timeout, options.delivery),
        registry_(rdma_ != nullptr ? std::make_unique<Registry>(*rdma_) : nullptr),
        reader_(*driver_, lifeline_),
        writer_(*driver_, lifeline_, options.delivery),
        sender_(*driver_, writer_, lifeline_, registry_.get(), options.delivery),
        receiver_(*driver_, reader_, lifeline_, registry_.get(), options.delivery) {
    if (rdma_ == nullptr) return;
    reader_.open(messages);
    initiator_ = std::make_unique<RdmaInitiator>(*registry_, sender_.posted());
    target_ = std::make_unique<RdmaTarget>(*rdma_);
  }

  // The driver must let go of memory before that is freed.
  ~ProtocolChannel() override {
    if (rdma_ != nullptr && !has_ended_) rdma_->stop(false);
  }

  void amend(Capabilities& capabilities) const override { driver_->amend(capabilities); }
  bool establish() override { return driver_->establish(); }

  void prepare(Region& region) override {
    if (is_offloaded()) registry_->add(region);
  }

  void prepare(Operation& op) override {
    const bool is_message = op.kind == Kind::send || op.kind == Kind::recv;
    if (rdma_ == nullptr || has_ended_ || !registry_->may_go_direct(op) || !(is_message || is_offloaded())) return;
    if (!is_offloaded() && op.stage != nullptr) {
      if (registry_->reaches_device(op) || op.size > longest_shadow || op.stage->is_forbidden()) return;
      op.stage->enlarge_shadow();
    }
    for (const Block& block : op.blocks) {
      if (Region* const region = Internals::region(block)) registry_->add(*region);
    }
    op.registered = registry_->covers(op.blocks);
  }

  bool may_bypass(Operation& op) noexcept override {
    return rdma_ != nullptr && verdict_ == Status::ok && registry_->reaches_device(op);
  }

  bool reaches(AccessOperation& op) noexcept override {
    return is_offloaded() && verdict_ == Status::ok && op.window->grant.server == Grant::Server::transport &&
           registry_->covers(op.blocks);
  }

  void start_send(Operation& op) noexcept override {
    if (const Status end = verdict_ != Status::ok ? verdict_ : lifeline_.verdict_on_sends(); end != Status::ok) {
      return op.finish(end);
    }
    const std::uint64_t after = initiator_ ? initiator_->last_write() : 0;
    const bool is_held = initiator_ && (!target_->notify(writer_) || (after != 0 && after > initiator_->ordered()));
    const bool is_sent = !is_held && sender_.send_at_once(op);
    if (!is_sent) {
      sender_.queue(op, after);
      send();
    }
    // The writer has looked at the lifeline of a driver that resets.
    if (is_sent && driver_->traits().resets && !driver_->traits().copies) return;
    // A sender that never waits must still learn of the peer's end. One that hears from the peer need not ask.
    if (const os::Time now = os::rough_now(); now >= next_look_) [[unlikely]] {
      next_look_ = now + look_interval;
      if (std::exchange(received_at_look_, lifeline_.tally().received) == lifeline_.tally().received) check_liveness();
      if (driver_->traits().copies && !is_offloaded()) progress();
    }
    if ((driver_->traits().copies && sender_.has_unsent()) || is_troubled()) progress();
  }

  void start_recv(Operation& op) noexcept override {
    if (has_ended_) return op.finish(verdict_);
    receiver_.queue(op);
    if (reader_.is_empty() && !driver_->traits().copies) return;
    guard_reads();
    reader_.allow_system_calls(false);
    if (receive() || receiver_.owes_adverts()) send_control();
  }

  void start_access(AccessOperation& op) noexcept override {
    if (const os::Time now = is_offloaded() ? os::Time() : os::Clock::now(); now > next_pause_) {
      next_pause_ = now + access_pause;
      lifeline_.check_if_due();
      for (int round = 0; round < rounds_to_reach_notices; ++round) {
        const bool moved = progress();
        if (!reader_.want(control) && !moved) break;
      }
    }
    if (verdict_ != Status::ok) return op.finish(verdict_);
    initiator_->queue(op);
    initiator_->advance();
  }

  Result peek() noexcept override {
    if (!receiver_.idle()) return {Status::timed_out};
    const std::uint64_t position = lifeline_.flows().consumed[messages];
    lifeline_.check_if_due();  // It tells when the message that was shown has been withdrawn.
    if (is_troubled()) wind_down();
    if (has_ended_) return {verdict_};
    reader_.allow_system_calls(true);
    Result next = receiver_.peek();
    // A caller that is answered at once makes no progress, and an offer is replaced by whatever follows it.
    if (next.ok() && rdma_ != nullptr && progress()) next = receiver_.peek();
    if (next.ok()) note_news();
    if (position != lifeline_.flows().consumed[messages]) {
      note_arrival();
    } else if (!next.ok()) {
      end_if_exhausted();
    }
    return has_ended_ ? Result{verdict_} : next;
  }

  bool cancel(Operation& op) noexcept override {
    if (op.kind == Kind::recv) return cancel_receive(op);
    if (op.kind != Kind::send) return initiator_->cancel(op);
    if (sender_.cancel(op)) return true;
    if (op.blocking) abandon(op);
    return false;
  }

  void abandon(Operation& op) noexcept override {
    if (op.kind != Kind::send) initiator_->forget(op);
    await([&] { return op.kind == Kind::send ? op.done() : !initiator_->is_with_adapter(op); });
  }

  bool relocate(Operation& op, std::span<const Block> copy) noexcept override {
    // The adapter cannot reach the copy, and the processor cannot reach a device's blocks beside it.
    if (op.kind == Kind::send ? sender_.is_with_adapter(op) : op.on_device || initiator_->is_with_adapter(op)) {
      return false;
    }
    op.relocate(copy);
    op.registered = false;
    return true;
  }

  bool progress() noexcept override {
    if (has_ended_) return false;
    guard_reads();
    bool read = driver_->poll();
    read |= reader_.begin_round();
    writer_.begin_round();
    if (rdma_ != nullptr && reader_.may_have(control)) read |= read_control();
    if (receiver_.reads()) read |= receive();
    // Most rounds have nothing else to do.
    const bool has_only_messages =
        streams_[0] == nullptr && streams_[1] == nullptr && (!initiator_ || (initiator_->idle() && target_->idle()));
    if (has_only_messages && sender_.idle() && !receiver_.owes_adverts() && !is_credit_due() && !is_troubled())
      return read;
    return finish_round(read);
  }

  void check_liveness() noexcept override {
    if (has_ended_) return;
    lifeline_.check_liveness();
    driver_->check_liveness();
    if (rdma_ == nullptr) watch_backlog();
    if (verdict_ == Status::ok && lifeline_.verdict() == Status::ok) watch_doubt();
    if (is_troubled()) wind_down();
  }

  void acknowledge(std::uint64_t delivered) noexcept override { lifeline_.acknowledge(delivered); }

  bool arm(os::PollSet& set, bool peeking) noexcept override {
    if (is_troubled() && progress()) return false;
    if (peeking && peek().status != Status::timed_out) return false;
    if (has_ended_) return true;
    const bool wants_messages = receiver_.reads() || peeking;
    if ((wants_messages && reader_.want(messages)) || writer_.has_new_credit() || owes_credit()) return false;
    if (awaits_control() ? reader_.want(control) : rdma_ != nullptr && !reader_.is_unread(control)) return false;
    if (verdict_ == Status::ok) watch_doubt();
    set.wake_by(give_up_);
    lifeline_.arm(set);
    const auto [initiator, target] = streams_;
    const bool reads = wants_messages || awaits_control() || (initiator != nullptr && initiator->reads()) ||
                       (target != nullptr && target->reads() && !reader_.is_shut_out(requests));
    const bool writes = writer_.needs_room() && lifeline_.verdict() == Status::ok && driver_->fault() == Status::ok;
    return driver_->arm(set, reads && !driver_->has_ended(), writes);
  }

  void disarm() noexcept override { driver_->disarm(); }

  bool sleep_in_receive() noexcept override {
    const auto is_idle = [](const RecordStream* stream) { return stream == nullptr || stream->is_idle(); };
    if (is_troubled() || receiver_.idle() || !sender_.idle() || !std::ranges::all_of(streams_, is_idle)) return false;
    if (!reader_.sleep_in_read()) return false;
    reader_.allow_system_calls(false);
    receive();
    return true;
  }

  Status status() noexcept override { return verdict_; }

  Report report() noexcept override {
    if (driver_->traits().is_lossy && !has_ended_) {
      while (progress()) {
      }
      if (receiver_.idle() && !receiver_.peek().ok()) lifeline_.count_lost();
    }
    Report report = lifeline_.report();
    report.writes_lost = verdict_ != Status::ok && initiator_ && initiator_->has_lost_writes(peer_received());
    if (receiver_.is_out_of_memory()) report.reason = no_memory_to_keep_message;
    return report;
  }

  bool flushed() noexcept override { return !initiator_ || verdict_ != Status::ok || initiator_->flushed(); }

  void stop_receiving() noexcept override {
    if (!receiver_.idle() || has_ended_) return;
    lifeline_.stop_receiving();
    receiver_.discard();
  }

  bool drained() noexcept override {
    if (!sender_.idle()) return false;
    const bool owes_messages =
        verdict_ == Status::ok && lifeline_.verdict_on_sends() == Status::ok && sender_.posted() > lifeline_.peer_has();
    if (owes_messages && initiator_ && std::exchange(confirmed_, sender_.posted()) != sender_.posted()) {
      initiator_->note_frames();
    }
    return flushed() && (!owes_messages || driver_->drained(writer_.total() - sender_.end_of_last()));
  }

  void say_goodbye() noexcept override { lifeline_.say_goodbye(); }

  void hang_up() noexcept override {
    lifeline_.hang_up();
    driver_->interrupt();
  }

  void end(Status status) noexcept override {
    if (!std::exchange(has_ended_, true)) {
      driver_->close();
      if (rdma_ != nullptr) rdma_->stop(was_busy_ || receiver_.may_be_written_to() || initiator_->is_busy());
    }
    // The kernel goes on sending what it has, so those sends are not cut short.
    const bool goes_on = verdict_ == Status::ok && driver_->traits().resets && !driver_->traits().copies;
    verdict_ = status;
    sender_.finish_all(status, goes_on ? UINT64_MAX : 0);
    receiver_.finish_all(status);
    if (initiator_) initiator_->finish_all(status);
  }

  bool expose(Region& region, Grant& grant) override {
    if (target_ && has_ended_) throw Error(verdict_, "the connection has ended");
    return target_ && target_->expose(region, grant);
  }

  void withdraw(const Grant& grant) noexcept override {
    const std::size_t word = offsetof(Mailbox, withdrawn) + RdmaGrant::of(grant).slot * sizeof(std::uint64_t);
    if (is_offloaded()) tell_mailbox(word, grant.key);
    target_->withdraw(grant);
    if (verdict_ == Status::ok) target_->notify(writer_);
  }

  std::unique_ptr<PeerMapping> attach(const Grant& grant) override {
    if (!initiator_) throw Error(Status::invalid_argument, "that token is damaged; pass on all of its bytes unchanged");
    RdmaGrant::check(grant);
    if (!has_ended_) initiator_->open();
    return nullptr;
  }

  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override {
    if (initiator_) RdmaGrant::check(grant);
    return nullptr;
  }

  std::unique_ptr<AccessStream> open_access_stream(AccessStream::End end) override {
    driver_->expect_answers();
    return std::make_unique<RecordStream>(end, reader_, writer_, rdma_ == nullptr ? &lifeline_ : nullptr,
                                          streams_.at(static_cast<std::size_t>(end)));
  }

 private:
  [[nodiscard]] bool is_offloaded() const noexcept { return registry_ && registry_->traits().is_offloaded; }
  [[nodiscard]] std::uint64_t peer_received() const noexcept { return lifeline_.report().peer_received.value_or(0); }

  [[gnu::noinline]] bool finish_round(bool read) noexcept {
    send_control();
    bool wrote = initiator_ && verdict_ == Status::ok && initiator_->advance();
    if (!sender_.idle()) wrote |= send();
    for (RecordStream* const stream : streams_) wrote |= stream != nullptr && stream->progress();
    if (awaits_control()) {
      (void)reader_.may_have(control);
      reader_.want(control);
    }
    if (is_troubled()) [[unlikely]] {
      wrote |= wind_down();
      if (verdict_ != Status::ok && read) lifeline_.heard_data();
      if (!read && !receiver_.idle()) wrote |= end_if_exhausted();
    }
    return read || wrote;
  }

  /// A driver that copies also writes while it reads, to return its buffers.
  void guard_reads() noexcept {
    if (!driver_->traits().resets || !driver_->traits().copies) return;
    lifeline_.check_if_due();
    if (lifeline_.verdict() != Status::ok) wind_down();
  }

  bool send() noexcept {
    if (!initiator_) return sender_.advance(0);
    return verdict_ == Status::ok && target_->notify(writer_) && sender_.advance(initiator_->ordered());
  }

  bool receive() noexcept {
    const bool moved = receiver_.advance();
    if (moved) note_arrival();
    return moved;
  }

  void note_arrival() noexcept {
    note_news();
    if (verdict_ != Status::ok) lifeline_.heard_data();
  }

  /// A message may tell the application of a withdrawal.
  void note_news() noexcept {
    if (RecordStream* const stream = streams_[static_cast<std::size_t>(AccessStream::End::initiator)])
      stream->note_news();
  }

  /// Whether messages that have no receive must be set aside: to reach a control frame, or because the peer's sends may
  /// be waiting for this side to read, just as this side's are.
  [[nodiscard]] bool awaits_control() const noexcept {
    if (!initiator_) return (streams_[0] != nullptr || streams_[1] != nullptr) && sender_.awaited_backlog();
    return sender_.awaits_advert() || writer_.needs_credit() || (!is_offloaded() && initiator_->is_busy());
  }

  /// A peer that has a target takes what its kernel has no room for, up to what a socket would have buffered here.
  void watch_backlog() noexcept {
    const std::optional<std::uint64_t> left = sender_.awaited_backlog();
    const bool is_stuck = std::exchange(backlog_at_check_, left) == left && left;
    if (is_stuck && writer_.unconsumed(messages) <= socket_buffer) writer_.announce_requests();
  }

  bool read_control() noexcept {
    bool moved = false;
    for (const FrameHeader* header = nullptr; (header = reader_.front(control)) != nullptr; moved = true) {
      const auto payload = reader_.take_control();
      if (!payload) break;
      if (!hear(*header, *payload)) reader_.mark_garbled();
    }
    return moved;
  }

  /// False if the frame is malformed.
  bool hear(const FrameHeader& header, std::span<const std::byte> payload) noexcept {
    WireReader read(payload);
    if (header.kind == FrameKind::credit && payload.size() == sizeof(FlowCounts::consumed)) {
      for (std::uint64_t& known : lifeline_.peer_flows().consumed) {
        std::uint64_t count = 0;
        read(count);
        known = std::max(known, count);
      }
      return true;
    }
    ++lifeline_.flows().consumed[control];
    if (header.kind == FrameKind::advert) return sender_.hear_advert(header.note, payload);
    std::uint64_t key = 0;
    if (header.kind != FrameKind::withdrawn || header.note >= max_exposures || payload.size() != sizeof key)
      return false;
    read(key);
    registry_->traits().mailbox->withdrawn[header.note].store(htole64(key), std::memory_order_relaxed);
    has_heard_notice_ = true;
    return true;
  }

  [[nodiscard]] bool is_credit_due() noexcept {
    const auto& now = lifeline_.flows().consumed;
    const std::uint64_t bytes =
        now[messages] - told_[messages] + now[requests] - told_[requests] + now[responses] - told_[responses];
    return (bytes >= credit_batch(rdma_ != nullptr) && is_reliable_) ||
           now[control] - told_[control] >= control_batch || has_heard_notice_;
  }
  /// Records are consumed after `progress`, so their credits may be left for the next.
  [[nodiscard]] bool owes_credit() noexcept { return is_credit_due() && !writer_.needs_room() && !is_troubled(); }

  void send_control() noexcept {
    if (rdma_ != nullptr && verdict_ == Status::ok) {
      target_->notify(writer_);
      if (receiver_.owes_adverts()) receiver_.advertise(writer_);
    }
    if (is_credit_due()) return_credits();
  }

  [[gnu::cold]] void return_credits() noexcept {
    std::array<std::byte, sizeof told_> payload{};
    WireWriter write(payload);
    for (const std::uint64_t count : lifeline_.flows().consumed) write(count);
    if (rdma_ == nullptr) lifeline_.tell_now();
    if (rdma_ != nullptr && !writer_.write_control(FrameKind::credit, 0, payload)) return;
    told_ = lifeline_.flows().consumed;
    has_heard_notice_ = false;
  }

  bool cancel_receive(Operation& op) noexcept {
    if (is_offloaded() && Receiver::needs_recall(&op) &&
        tell_mailbox(offsetof(Mailbox, epoch), receiver_.begin_recall())) {
      receiver_.end_recall(initiator_->claimed());
    }
    // If it still needs one, its message is on its way, unless the sender saw the recall too and backed off.
    const bool is_held = rdma_ != nullptr && !(is_offloaded() && verdict_ != Status::ok) && Receiver::needs_recall(&op);
    if (op.done() || is_held) return false;
    const bool is_given_back = receiver_.cancel(op);
    if (receiver_.is_out_of_memory()) fail();
    note_news();
    return is_given_back;
  }

  /// Returns once the peer's adapter has the word. False if the connection ended first.
  bool tell_mailbox(std::size_t offset, std::uint64_t value) noexcept {
    return await([&] { return initiator_->write_mailbox(offset, value); }) &&
           await([&] { return initiator_->confirm(); });
  }

  /// The one wait outside the engine, for what adapters do by themselves: a posted transfer cannot be taken back.
  /// False if the connection ended first, which frees all memory as well.
  template <class Done>
  bool await(Done done) noexcept {
    for (unsigned idle = 0; verdict_ == Status::ok;) {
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

  void watch_doubt() noexcept {
    if (!initiator_ || is_offloaded() || lifeline_.verdict() != Status::ok) return;
    if (!initiator_->is_in_doubt()) give_up_ = os::never;
    if (initiator_->is_in_doubt() && has_waited(doubt_limit)) {
      lifeline_.give_up(
          Status::disconnected,
          "an access overtook the withdrawal of its buffer; withdraw only what the peer has stopped using");
    }
  }

  bool has_waited(Timeout limit) noexcept {
    if (give_up_ == os::never) give_up_ = os::deadline_after(limit);
    return os::Clock::now() >= give_up_;
  }

  [[nodiscard]] bool is_troubled() const noexcept {
    return lifeline_.verdict_on_sends() != Status::ok || driver_->fault() != Status::ok || reader_.is_garbled() ||
           has_ended_;
  }

  bool fail() noexcept {
    hang_up();
    end(Status::failed);
    return true;
  }

  /// The lifeline says how the connection ended. Sends and accesses fail at once, and receives later (R8).
  bool wind_down() noexcept {
    if (reader_.is_garbled() && !has_ended_) return fail();
    if (verdict_ != Status::ok) return false;
    if (driver_->fault() != Status::ok) lifeline_.expect_verdict();
    if (driver_->fault() == Status::failed) lifeline_.give_up(Status::failed);
    const Status verdict = lifeline_.verdict();
    if (verdict == Status::ok) {
      return lifeline_.verdict_on_sends() != Status::ok && sender_.finish_all(Status::closed, peer_received());
    }
    was_busy_ = initiator_ && initiator_->is_busy();
    if (verdict == Status::closed && was_busy_ && is_offloaded() && driver_->fault() == Status::ok &&
        !has_waited(linger))
      return false;
    verdict_ = verdict;
    give_up_ = os::never;
    driver_->lose_peer(verdict);
    sender_.finish_all(verdict, peer_received());
    if (initiator_) initiator_->finish_all(verdict);
    return true;
  }

  /// For when a receive or a peek has just found nothing.
  bool end_if_exhausted() noexcept {
    if (verdict_ == Status::ok) return false;
    const bool may_come = reader_.want(messages) || !(driver_->has_ended() || lifeline_.is_silent());
    if (may_come && !lifeline_.has_received_all()) return false;
    lifeline_.count_lost();
    end(verdict_);
    return true;
  }

  std::unique_ptr<Driver> driver_;
  Rdma* rdma_;
  bool is_reliable_;
  bool has_ended_ = false;
  bool was_busy_ = false;  // With accesses, when the peer ended.
  bool has_heard_notice_ = false;
  Status verdict_ = Status::ok;
  Lifeline lifeline_;
  std::unique_ptr<Registry> registry_;
  FrameReader reader_;
  FrameWriter writer_;
  Sender sender_;
  Receiver receiver_;
  std::array<RecordStream*, 2> streams_{};
  std::unique_ptr<RdmaInitiator> initiator_;
  std::unique_ptr<RdmaTarget> target_;
  std::array<std::uint64_t, 4> told_{};  // What the peer knows to have been consumed.
  std::uint64_t confirmed_ = 0;          // The messages for which `drained` has asked.
  std::uint64_t received_at_look_ = UINT64_MAX;
  std::optional<std::uint64_t> backlog_at_check_;
  os::Time next_look_;
  os::Time next_pause_;
  os::Time give_up_ = os::never;  // On the accesses that are under way.
};

}  // namespace
}  // namespace protocol

std::unique_ptr<Channel> make_channel(std::unique_ptr<Driver> driver, os::Fd lifeline, const Options& options) {
  return std::make_unique<protocol::ProtocolChannel>(std::move(driver), std::move(lifeline), options);
}

}  // namespace hetcomm::detail
