#include "transport/shm/shm_channel.hpp"

#include "endpoint/request_state.hpp"
#include "transport/shm/gates.hpp"
#include "transport/shm/receiver.hpp"
#include "transport/shm/sender.hpp"

namespace hetcomm::detail::shm {
namespace {

class ShmChannel final : public Channel {
 public:
  ShmChannel(Link link, Delivery delivery) : link_(std::move(link)), sender_(link_, delivery) {}

  void prepare(Region& region) override { link_.control.share(region); }

  void prepare(Operation& op) override {
    if (op.kind == Operation::Kind::send) {
      link_.theirs.fault_in_for(op.size);
      op.registered = op.size > ring_limit && link_.share(op.blocks, true);
      if (!op.registered && op.stage == nullptr) sender_.expect_in_ring(op.size);
      if (op.registered && op.stage != nullptr) sender_.share_origin(*op.stage);
    } else if (op.kind == Operation::Kind::recv) {
      link_.ours.fault_in_for(op.size);
      receiver_.prepare(op);
    }
    link_.control.read();  // Maps what the peer has prepared so far, so that the first transfer need not.
  }

  [[nodiscard]] RequestHead::Starter starter(Operation::Kind kind) const noexcept override {
    return starter_through<ShmChannel>(kind);
  }

  [[gnu::always_inline]] void start_send(Operation& op) noexcept override { sender_.start(op); }

  [[gnu::always_inline]] void start_recv(Operation& op) noexcept override {
    if (link_.has_ended()) [[unlikely]] {
      return op.finish(link_.status());
    }
    receiver_.start(op);
  }

  bool cancel(Operation& op) noexcept override {
    return op.kind == Operation::Kind::send ? sender_.cancel(op) : receiver_.cancel(op);
  }
  void abandon(Operation& op) noexcept override { sender_.abandon(op, Status::cancelled); }
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override {
    sender_.relocate(op, copy);
    return true;
  }

  [[nodiscard]] bool maps_memory() const noexcept override { return true; }
  bool may_bypass(Operation& op) noexcept override { return sender_.lends(op); }
  bool follow_stages() noexcept override {
    const bool received = receiver_.follow_pulls(false);
    return sender_.follow_loans() || received;
  }

  Block claim(Block own) noexcept override try {
    if (!watch_) watch_peer();
    return sender_.claim(own);
  } catch (const std::exception&) {
    return own;
  }

  bool progress() noexcept override {
    const bool received = receiver_.progress();
    if (sender_.progress() || received) return true;
    return link_.status_of_sends() != Status::ok && wind_down();
  }

  [[nodiscard]] unsigned polls_per_check() const noexcept override { return 128; }

  void check_liveness() noexcept override {
    // A peer whose messages keep coming is alive, and the system call would only add to their jitter.
    const bool heard = std::exchange(slots_at_tending_, receiver_.slots_consumed()) != receiver_.slots_consumed();
    if (!heard || ++tendings_ % 256 == 0) {
      link_.control.check_liveness();
      sender_.claims().forget_freed();
    }
    if (link_.status() != Status::ok) stop_sending();
  }

  bool arm(os::PollSet& set) noexcept override {
    if (link_.status() != Status::ok) return !progress();
    if (std::exchange(was_woken_, false)) link_.control.read();  // One that is missed here is left to `check_liveness`.
    link_.control.arm(set);
    // These pair with Link::wake.
    const bool receives = !receiver_.idle();
    const bool sends = !sender_.idle();
    if (receives) link_.ours->awaits_message.exchange(1, std::memory_order_acq_rel);
    if (sends) link_.ours->awaits_room.exchange(1, std::memory_order_acq_rel);
    flags_raised_ = int{receives} + int{sends};
    // A flag that is down again means a wake-up, which `progress` may have read along with a buffer.
    return !progress() && link_.status() == Status::ok && (!receives || link_.ours->awaits_message != 0) &&
           (!sends || link_.ours->awaits_room != 0);
  }

  void disarm() noexcept override {
    for (HalfWord* flag : {&link_.ours->awaits_message, &link_.ours->awaits_room}) {
      if (flag->load(std::memory_order_relaxed) != 0 && flag->exchange(0, std::memory_order_acq_rel) != 0)
        --flags_raised_;
    }
    was_woken_ |= std::exchange(flags_raised_, 0) != 0;
  }

  Status status() noexcept override { return link_.status(); }

  Report report() noexcept override {
    link_.control.check_liveness();
    Report report{.reason = link_.reason()};
    sender_.count(report);
    report.received = receiver_.messages();
    if (const Farewell farewell = link_.theirs->farewell.load();
        farewell == Farewell::closing || farewell == Farewell::closed) {
      report.peer_received = link_.theirs->messages_received.load(std::memory_order_relaxed);
    }
    report.lost = link_.theirs->messages_dropped.load(std::memory_order_relaxed);
    return report;
  }

  void stop_receiving() noexcept override {
    if (receiver_.idle()) say(Farewell::closing);
  }
  bool drained() noexcept override { return sender_.idle(); }
  void say_goodbye() noexcept override { say(Farewell::closed); }

  void hang_up() noexcept override {
    link_.bid_farewell(Farewell::aborted);
    gates_.shut_all();
  }

  void end(Status status) noexcept override {
    link_.end(status);
    stop_sending();
    revoke_claims();
    receiver_.end(status);
    gates_.await_all();
  }

  bool expose(Region& region, Grant& grant) override { return gates_.expose(region, grant); }
  void withdraw(const Grant& grant) noexcept override { gates_.withdraw(grant); }
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override {
    if (!link_.same_process) watch_peer();
    return gates_.attach(grant);
  }
  bool expose_to_devices(Region& region, Grant& grant) override { return gates_.expose_to_devices(region, grant); }
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override {
    std::unique_ptr<PeerMapping> mapping = gates_.attach_for_devices(grant);
    if (mapping && !link_.same_process) watch_peer();
    return mapping;
  }
  os::Fd take_answering_stream() override { return link_.control.open_stream(); }
  os::Fd take_asking_stream() override { return link_.control.take_stream(); }

 private:
  void say(Farewell farewell) noexcept {
    link_.ours->messages_received.store(receiver_.messages(), std::memory_order_relaxed);
    link_.bid_farewell(farewell);
  }

  /// Loads and stores in the peer's memory make no call that could notice its end. Throws Error.
  void watch_peer() {
    if (watch_) return;
    watch_ = link_.control.watch([this] {
      link_.note_hang_up();
      gates_.shut_all();
      revoke_claims();
    });
  }

  void revoke_claims() noexcept {
    sender_.claims().revoke();
    link_.ours->claims_revoked = 1;
  }

  bool stop_sending() noexcept {
    if (!std::exchange(gates_shut_, true)) gates_.shut_all();
    return sender_.end(link_.status());
  }

  /// Sends fail at once, and receives when no complete message is left (R8).
  [[gnu::noinline]] bool wind_down() noexcept {
    if (link_.status() == Status::ok) return sender_.end(Status::closed);
    const bool failed_sends = stop_sending();
    if (receiver_.idle()) return failed_sends;
    // The peer's last messages may have come between the last poll and its farewell.
    if (link_.has_ended() || !receiver_.progress()) end(link_.status());
    return true;
  }

  Link link_;
  Sender sender_;
  Receiver receiver_{link_};
  Gates gates_{link_};
  bool gates_shut_ = false;
  bool was_woken_ = false;
  int flags_raised_ = 0;
  std::uint64_t slots_at_tending_ = 0;
  unsigned tendings_ = 0;
  std::unique_ptr<os::HangUpWatch> watch_;
  // With blank lanes, every gate is shut for the child, and nothing that it does reaches the peer.
  os::ForkHook fork_hook_{[this] {
    for (const MappedLane* lane : {&link_.ours, &link_.theirs}) lane->memory->mapping().unshare();
  }};
};

}  // namespace

std::unique_ptr<Channel> make_channel(Link link, Delivery delivery) {
  return std::make_unique<ShmChannel>(std::move(link), delivery);
}

}  // namespace hetcomm::detail::shm
