// How an endpoint's operations and its connection end, and what the application is told of that.
#include <numeric>

#include "endpoint/endpoint_state.hpp"
#include "engine/wait.hpp"
#include "os/fences.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

/// For a request, or a blocking call that has yet to return: whether it has a message that the endpoint's counts lack.
bool is_uncounted(const Operation& op) noexcept {
  return op.kind <= Kind::recv && op.done() && (op.status == Status::ok || op.status == Status::truncated);
}

const char* usual_reason(Status status) noexcept {
  switch (status) {
    case Status::closed:
      return "the peer closed the endpoint";
    case Status::disconnected:
      return "the peer died, aborted the endpoint, closed it before its sends had gone, or was cut off; connect again";
    case Status::failed:
      return "a resource was refused, a device failed to copy, or the peer broke the protocol";
    case Status::truncated:
      return "a message was longer than its receive; the result tells its length";
    case Status::invalid_argument:
      return "the peer has withdrawn that buffer, or there is nobody to answer yet";
    case Status::unsupported:
      return "this transport, or Options::require, rules that transfer out; see capabilities()";
    default:
      return nullptr;
  }
}

}  // namespace

void EndpointState::forget(RequestState& request) noexcept {
  const bool receives = request.op.kind == Kind::recv;
  if (is_uncounted(request.op) && !(receives && request.started())) counts_[request.op.queue()].add(request.op);
  if (receives && request.among_prepared.is_linked()) --receive_requests_;
  depth_.release(request);
}

void EndpointState::acknowledge() noexcept {
  const RouteCounts counted = counts_[1].messages();
  std::uint64_t handed_over = std::reduce(counted.counts.begin(), counted.counts.end());
  std::uint64_t first_waiting = returned_.first_waiting();
  for (const RequestState& request : requests_) {
    if (request.op.kind != Kind::recv || !is_uncounted(request.op) || request.op.route == Route::none) continue;
    if (request.started()) {
      first_waiting = std::min(first_waiting, request.op.number);
    } else {
      ++handed_over;
    }
  }
  const std::uint64_t delivered = std::min(handed_over, first_waiting);
  if (delivered > acknowledged_) channel_->acknowledge(acknowledged_ = delivered);
}

void EndpointState::interpret_failure(Operation& op, std::uint64_t ticket) noexcept {
  const bool receives = op.queue() == 1;
  const bool is_behind = returned_.is_behind(!op.blocking ? ticket : ticket == 0 ? blocking_[1].started_after + 1 : 0);
  if (receives && returned_.failure() != nullptr && op.status != Status::cancelled &&
      (op.status == Status::failed || is_behind)) {
    reason_ = returned_.failure();
    return op.finish(Status::failed);
  }
  if (op.status == Status::closed || op.status == Status::disconnected) {
    // A channel may see the effects of `abort` before the endpoint does, and take them for the peer's doing.
    if (has(aborted) || ticket < first_ticket_after_abort_) op.status = Status::cancelled;
  }
  if (receives && op.status == Status::failed && op.has_used_a_message()) ++used_up_;
  if (receives && op.status == Status::closed && is_reliable() && used_up_ + report().lost != 0) {
    op.status = Status::disconnected;
    reason_ =
        "the peer closed the endpoint, but some of its messages are missing (see stats().lost); let it close with a "
        "longer timeout";
    return;
  }
  explain(op.status);
}

void EndpointState::explain(Status status) noexcept {
  const char* const usual = usual_reason(status);
  if (usual == nullptr || has(ended)) return;
  const char* const particular = status == channel_->status() ? report().reason : nullptr;
  reason_ = particular != nullptr ? particular : usual;
}

std::string EndpointState::reason() {
  if (const Status now = status(); reason_ == nullptr) explain(now);
  return reason_ != nullptr ? reason_ : "";
}

Stats EndpointState::stats() noexcept {
  check(os::Clock::now(), true);
  const Report known = report();
  Stats stats = known;
  returned_.amend(stats);
  stats.received -= std::min(stats.received, used_up_);
  stats.lost += used_up_;
  stats.writes_lost = stats.writes_lost || detached_.has_lost_writes();

  std::array<MessageCounts, 2> counts = counts_;
  for (const RequestState& request : requests_) {
    if (is_uncounted(request.op) && !is_forked()) counts[request.op.queue()].add(request.op);
  }
  for (const BlockingCalls& calls : blocking_) {
    if (calls.running != nullptr && !is_forked() && is_uncounted(*calls.running))
      counts[calls.running->queue()].add(*calls.running);
  }
  stats.bytes_sent = counts[0].bytes();
  stats.bytes_received = counts[1].bytes();
  stats.sent_by_route = counts[0].messages();
  stats.sent_by_route.counts[static_cast<std::size_t>(Route::none)] = stats.dropped;
  stats.sent_by_route.counts[static_cast<std::size_t>(Route::buffered)] -= known.dropped_late;
  stats.received_by_route = counts[1].messages();
  return stats;
}

void EndpointState::give_up(const char* reason) noexcept {
  release();
  end_ = Status::failed;
  reason_ = reason;
}

Status EndpointState::take_lost_write() noexcept {
  detached_.reap();
  const Status detached = detached_.take_write_failure();
  const Status status = connection_->access().take_refusal() ? Status::invalid_argument : detached;
  if (status == Status::invalid_argument) {
    reason_ =
        "an earlier write was lost: the peer withdrew its buffer before the write took effect; flush before letting "
        "the peer withdraw";
  } else if (status != Status::ok) {
    reason_ = "an earlier write was lost: it failed after its request had been destroyed";
  }
  return status;
}

Status EndpointState::flush(Timeout timeout) noexcept {
  const auto flushed = [this] {
    return connection() == nullptr ||
           (!ordering_.has_any({Kind::write, Kind::read, Kind::atomic}) && connection_->top().flushed());
  };
  if (!flushed() && !wait_until(*this, timeout, flushed)) return Status::timed_out;
  os::full_fence();  // Stores to mapped memory leave this CPU.
  check(os::Clock::now(), false);
  const Status status = this->status();
  if (status == Status::ok) return take_lost_write();
  explain(status);
  return status;
}

Status EndpointState::judge_delivery() noexcept {
  const Status end = channel_->status();  // First, since the peer's counts come with its end.
  const Report report = this->report();
  if (const Status lost = take_lost_write(); lost != Status::ok) return lost;
  if (end != Status::ok && report.writes_lost) {
    reason_ = "an earlier write may be lost: the peer ended before confirming it; flush before letting the peer close";
    return end;
  }
  const bool is_short =
      report.peer_received ? *report.peer_received < report.sent : end != Status::ok && report.sent != 0;
  if (detached_.send_failure() != Status::ok) {
    reason_ = "a message was lost: its send failed after its request had been destroyed";
    return detached_.send_failure();
  }
  if (!is_short || !is_reliable()) return Status::ok;
  reason_ = report.peer_received ? "the peer closed before it had received every message; let it receive until `closed`"
                                 : "the peer died or was cut off, and is not known to have received every message";
  return end != Status::ok ? end : Status::closed;
}

Status EndpointState::close(Timeout timeout) noexcept {
  std::unique_ptr<LibraryThread> thread;  // Its end may wait for the thread, which may be waiting for the lock.
  const Guard guard(*this);
  if (is_forked()) return end_;
  if (connection() != nullptr) close_connection(timeout);
  thread = background_.stop();
  if (end_ != Status::closed) return end_;
  if (closed_as_) return *closed_as_;
  // It was aborted.
  return detached_.send_failure() != Status::ok || stats().writes_lost ? Status::cancelled : Status::ok;
}

bool EndpointState::owes_sends() noexcept {
  for (const RequestState& request : requests_) {
    if (request.op.kind == Kind::send && request.started() && !request.op.done()) return true;
  }
  detached_.reap();
  return detached_.send_failure() != Status::ok && detached_.send_failure() != Status::closed;
}

void EndpointState::close_connection(Timeout timeout) noexcept {
  check(os::Clock::now(), true);
  const auto is_drained = [this] {
    return connection() == nullptr ||
           (!ordering_.has_any({Kind::send, Kind::write, Kind::read, Kind::atomic}) && connection_->top().drained());
  };
  const bool had_to_wait = !is_drained();
  const bool drained = !had_to_wait || wait_until(*this, timeout, [&] {
    if (connection() != nullptr && !ordering_.has_any({Kind::recv})) channel_->stop_receiving();
    return is_drained();
  });
  if (connection() == nullptr) {  // Another thread has aborted it, or closed it first.
    closed_as_ = closed_as_.value_or(Status::cancelled);
    return;
  }

  acknowledge();
  const Status end = channel_->status();
  reason_ = "this side closed the endpoint";
  explain(end);
  Status status = Status::timed_out;
  if (drained) {
    status = judge_delivery();
    if (status == Status::ok && had_to_wait && end != Status::closed) status = end;
  } else {
    reason_ =
        "close ran out of time before the peer had taken everything; a connection is closed only once, so give the "
        "first call longer";
  }
  // A send that is cut short must not look like a clean end, since its result may never be read.
  owes_sends() ? channel_->hang_up() : channel_->say_goodbye();
  release();
  closed_as_ = status;
}

}  // namespace hetcomm::detail
