#include "transport/shm/shm_channel.hpp"

#include "os/system.hpp"
#include "transport/shm/ring_stream.hpp"

namespace hetcomm::detail::shm {

namespace {

void fault_in(std::span<std::byte> bytes) {
  if (!os::SharedMemory::fault_in(bytes)) os::throw_error("allocate shared memory");
}

}  // namespace

ShmChannel::ShmChannel(Link link, Delivery delivery)
    : Channel({.polls_per_check = 128, .maps_memory = true}),
      link_(std::move(link)),
      sender_(link_, delivery),
      // With blank lanes, no exposure is in force for the child, and nothing that it does reaches the peer.
      fork_hook_([this] {
        for (const MappedLane* lane : {&link_.ours, &link_.theirs}) lane->memory->mapping().unshare();
      }) {}

void ShmChannel::prepare(Operation& op) {
  if (op.kind == Operation::Kind::send) {
    link_.theirs.fault_in_for(op.size);
    op.registered = op.size > ring_limit && link_.share_for(op, true);
    if (!op.registered && op.stage == nullptr) sender_.expect_in_ring(op.size);
    if (op.registered && op.stage != nullptr) sender_.share_origin(*op.stage);
  } else if (op.kind == Operation::Kind::recv) {
    link_.ours.fault_in_for(op.size);
    receiver_.prepare(op);
  }
  link_.control.read();  // Maps what the peer has prepared so far, so that the first transfer need not.
}

void ShmChannel::prepare_for_real_time() {
  for (MappedLane* lane : {&link_.ours, &link_.theirs}) {
    fault_in(lane->memory->bytes());
    lane->has_slots = lane->has_ring = true;
  }
  receiver_.prepare_for_real_time();
  link_.control.read_or_throw();
  if (link_.control.mapped().empty()) return;
  watch_peer();
  for (const auto& [id, memory] : link_.control.mapped()) (void)sender_.claims().map(memory, memory->bytes());
}

bool ShmChannel::cancel(Operation& op) noexcept {
  return op.kind == Operation::Kind::send ? sender_.cancel(op) : receiver_.cancel(op);
}

bool ShmChannel::relocate(Operation& op, std::span<const Block> copy) noexcept {
  sender_.relocate(op, copy);
  return true;
}

Block ShmChannel::claim(Block own) noexcept try {
  if (!watch_ && link_.ours.is_real_time) return own;  // The peer has listed no buffer.
  if (!watch_) watch_peer();
  return sender_.claim(own);
} catch (const std::exception&) {
  return own;
}

bool ShmChannel::follow_stages() noexcept {
  const bool received = receiver_.follow_pulls(false);
  return sender_.follow_loans() || received;
}

void ShmChannel::check_liveness() noexcept {
  // A peer whose messages keep coming is alive, and the system call would only add to their jitter.
  const bool heard = std::exchange(slots_at_check_, receiver_.slots_consumed()) != receiver_.slots_consumed();
  if (!heard || ++checks_ % 256 == 0) {
    link_.control.check_liveness();
    sender_.claims().forget_freed();
  }
  if (link_.status() != Status::ok) stop_sending();
}

bool ShmChannel::arm(os::PollSet& set, bool peeking) noexcept {
  const auto has_nothing_to_show = [&] { return !peeking || peek().status == Status::timed_out; };
  if (link_.status() != Status::ok) return !progress() && has_nothing_to_show();
  if (std::exchange(was_woken_, false)) link_.control.read();  // One that is missed here is left to the next check.
  link_.control.arm(set);

  // The peer of a side that never sleeps makes no barrier, so it may just have missed this. Its message is then still
  // leaving its CPU, and a recheck finds it.
  if (!link_.ours.may_sleep && link_.ours->is_parked.exchange(1) == 0) {
    recheck_at_ = os::deadline_after(std::chrono::milliseconds(1));
  } else if (recheck_at_ != os::Time() && os::Clock::now() >= recheck_at_) {
    recheck_at_ = {};
  }
  if (recheck_at_ != os::Time()) set.wake_by(recheck_at_);

  // These pair with Link::wake.
  const bool receives = !receiver_.idle() || peeking;
  const bool sends = !sender_.idle();
  if (receives) link_.ours->awaits_message.exchange(1, std::memory_order_acq_rel);
  if (sends) link_.ours->awaits_room.exchange(1, std::memory_order_acq_rel);
  flags_raised_ = int{receives} + int{sends};
  // A flag that is down again means a wake-up, which `progress` may have read along with a buffer.
  return !progress() && has_nothing_to_show() && link_.status() == Status::ok &&
         (!receives || link_.ours->awaits_message != 0) && (!sends || link_.ours->awaits_room != 0);
}

void ShmChannel::disarm() noexcept {
  for (HalfWord* flag : {&link_.ours->awaits_message, &link_.ours->awaits_room}) {
    if (flag->load(std::memory_order_relaxed) != 0 && flag->exchange(0, std::memory_order_acq_rel) != 0)
      --flags_raised_;
  }
  if (std::exchange(flags_raised_, 0) == 0) return;
  was_woken_ = true;
  if (!link_.ours.may_sleep) link_.ours->is_parked.store(0, std::memory_order_relaxed);
}

Report ShmChannel::report() noexcept {
  link_.control.check_liveness();
  Report report{.reason = link_.reason()};
  sender_.count(report);
  report.received = receiver_.messages();
  if (const EndState end_state = link_.theirs->end_state.load();
      end_state == EndState::closing || end_state == EndState::closed) {
    report.peer_received = link_.theirs->messages_received.load(std::memory_order_relaxed);
  }
  report.delivered = std::min(report.sent, link_.theirs->messages_delivered.load(std::memory_order_relaxed));
  report.lost = link_.theirs->messages_dropped.load(std::memory_order_relaxed);
  return report;
}

void ShmChannel::stop_receiving() noexcept {
  if (receiver_.idle()) publish_end(EndState::closing);
}

void ShmChannel::hang_up() noexcept {
  link_.announce_end(EndState::aborted);
  mapped_access_.revoke_all();
}

void ShmChannel::end(Status status) noexcept {
  link_.end(status);
  stop_sending();
  revoke_claims();
  receiver_.end(status);
  mapped_access_.await_all();
}

std::unique_ptr<PeerMapping> ShmChannel::attach(const Grant& grant) {
  if (!link_.same_process) watch_peer();
  return mapped_access_.attach(grant);
}

std::unique_ptr<PeerMapping> ShmChannel::attach_for_devices(const Grant& grant) {
  std::unique_ptr<PeerMapping> mapping = mapped_access_.attach_for_devices(grant);
  if (mapping && !link_.same_process) watch_peer();
  return mapping;
}

std::unique_ptr<AccessStream> ShmChannel::open_access_stream(AccessStream::End end) {
  auto stream = end == AccessStream::End::target ? RingStream::offer(link_.control.open_stream())
                                                 : RingStream::accept(link_.control.take_stream());
  if (link_.ours.is_real_time) fault_in(stream->memory());
  return stream;
}

void ShmChannel::publish_end(EndState end_state) noexcept {
  link_.ours->messages_received.store(receiver_.messages(), std::memory_order_relaxed);
  link_.announce_end(end_state);
}

void ShmChannel::watch_peer() {
  if (watch_) return;
  watch_ = link_.control.watch([this] {
    link_.note_hang_up();
    mapped_access_.revoke_all();
    revoke_claims();
  });
}

void ShmChannel::revoke_claims() noexcept {
  sender_.claims().revoke();
  link_.ours->claims_revoked = 1;
}

bool ShmChannel::stop_sending() noexcept {
  if (!std::exchange(permits_revoked_, true)) mapped_access_.revoke_all();
  return sender_.end(link_.status());
}

bool ShmChannel::wind_down() noexcept {
  if (link_.status() == Status::ok) return sender_.end(Status::closed);
  const bool failed_sends = stop_sending();
  if (receiver_.idle()) return failed_sends;
  // The peer's last messages may have come between the last poll and its end state.
  if (link_.has_ended() || !receiver_.progress()) end(link_.status());
  return true;
}

}  // namespace hetcomm::detail::shm
