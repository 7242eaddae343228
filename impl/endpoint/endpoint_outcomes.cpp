// How an endpoint's operations and its connection end, and what the application is told of that.
#include "endpoint/endpoint_state.hpp"
#include "endpoint/request_state.hpp"
#include "engine/waiting.hpp"
#include "os/fences.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// A receive that cannot let go of its message yet is asked again this often.
constexpr std::chrono::milliseconds cancel_interval{5};

const char* usual_reason(Status status) noexcept {
  switch (status) {
    case Status::closed:
      return "the peer closed the endpoint";
    case Status::disconnected:
      return "the peer died, aborted the endpoint, closed it before its sends had gone, or was cut off; connect again";
    case Status::failed:
      return "a resource was refused, a device failed to copy, or the peer broke the protocol";
    case Status::truncated:
      return "a message was longer than its receive; Result::bytes tells the room that it needed";
    case Status::invalid_argument:
      return "the peer has withdrawn that buffer, or there is nobody to answer yet";
    case Status::unsupported:
      return "this transport, or Options::require, rules that transfer out; see capabilities()";
    default:
      return nullptr;
  }
}

}  // namespace

void EndpointState::complete(Operation& op, Timeout timeout) noexcept {
  // A progress thread may have met the effects of an `abort` between the start of the call and that of its operation.
  if (op.done()) return interpret(op, UINT64_MAX);
  while (!wait_until(*this, timeout, [&] { return op.done(); })) {
    Channel& current = channel();
    if (op.done()) break;
    if (!current.cancel(op) && !op.done()) {
      timeout = cancel_interval;
      if (op.kind == Kind::recv) continue;
      current.abandon(op);
    }
    if (op.done()) break;
    return op.finish(Status::timed_out, op.bytes);
  }
  interpret(op, 0);
}

void EndpointState::interpret_failure(Operation& op, std::uint64_t ticket) noexcept {
  const bool receives = op.kind == Kind::recv;
  if (receives && returned_.failure() != nullptr && op.status != Status::cancelled &&
      (op.status == Status::failed || (!op.blocking && returned_.is_behind(ticket)))) {
    reason_ = returned_.failure();
    return op.finish(Status::failed);
  }
  if (op.status == Status::closed || op.status == Status::disconnected) {
    // A channel may see the effects of `abort` before the core does, and take them for the peer's doing.
    if (aborted_.load(std::memory_order_relaxed) || ticket < first_ticket_after_abort_) op.status = Status::cancelled;
  }
  if (receives && op.status == Status::failed && op.has_used_a_message()) ++used_up_;
  if (receives && op.status == Status::closed && is_reliable() && used_up_ + channel_->report().lost != 0) {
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
  if (usual == nullptr || channel_ == &ended_) return;
  const char* const particular = status == channel_->status() ? channel_->report().reason : nullptr;
  reason_ = particular != nullptr ? particular : usual;
}

std::string EndpointState::reason() {
  if (Channel& current = channel(); reason_ == nullptr) explain(current.status());
  return reason_ != nullptr ? reason_ : "";
}

Stats EndpointState::stats() noexcept {
  check_liveness(os::Clock::now(), true);
  Stats stats = channel().report();
  returned_.amend(stats);
  stats.received -= std::min(stats.received, used_up_);
  stats.lost += used_up_;
  stats.writes_lost = stats.writes_lost || detached_.has_lost_writes();
  return stats;
}

bool EndpointState::make_room() noexcept {
  if (detached_.is_empty()) return false;
  channel().progress();
  detached_.reap();
  return !is_full();
}

void EndpointState::take_over(std::unique_ptr<RequestState> request) noexcept {
  if (!is_open()) return request->return_ticket();
  Operation& op = request->op;
  if (op.kind != Kind::recv && op.kind != Kind::read) {
    if (detached_.adopt(std::move(request))) return;
    abort();
    return give_up(
        "a request was destroyed while it was sending the application's own memory, which could not be copied; "
        "wait for such a request, or send from Buffer::allocate");
  }
  if (op.kind == Kind::read) {
    if (Channel& current = channel(); !op.done() && !current.cancel(op) && !op.done()) current.abandon(op);
  } else if (!request->stop_receive()) {
    // Only the end of the connection takes that memory back from the sender.
    close(parting_drain);
    give_up(
        "a receive request was destroyed while the sender held it; cancel it first, and if that is refused, wait for "
        "it");
  } else if (is_open()) {
    returned_.take_from(*request);
  }
  request->return_ticket();
}

void EndpointState::give_up(const char* reason) noexcept {
  release();
  ended_.end(Status::failed);
  reason_ = reason;
}

Status EndpointState::take_lost_write() noexcept {
  detached_.reap();
  const Status detached = detached_.take_write_failure();
  const Status status = channel().take_refusal() ? Status::invalid_argument : detached;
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
  if (!channel().flushed() && !wait_until(*this, timeout, [&] { return channel().flushed(); })) {
    return Status::timed_out;
  }
  os::full_fence();  // Stores to mapped memory leave this CPU.
  check_liveness(os::Clock::now());
  const Status status = channel().status();
  if (status == Status::ok) return take_lost_write();
  explain(status);
  return status;
}

Status EndpointState::judge_delivery() noexcept {
  const Status end = channel().status();  // First, since the peer's counts come with its end.
  const Report report = channel().report();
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
  if (is_open()) closed_as_ = close_connection(timeout);
  if (ended_.status() != Status::closed) return ended_.status();
  if (closed_as_) return *closed_as_;
  return detached_.send_failure() != Status::ok || stats().writes_lost ? Status::cancelled
                                                                       : Status::ok;  // It was aborted.
}

bool EndpointState::owes_sends() noexcept {
  for (const RequestState* send = sends_; send != nullptr; send = send->next) {
    if (send->started() && !send->op.done()) return true;
  }
  detached_.reap();
  return detached_.send_failure() != Status::ok && detached_.send_failure() != Status::closed;
}

Status EndpointState::close_connection(Timeout timeout) noexcept {
  (void)stats();  // It takes in the latest news of the peer.
  const bool had_to_wait = !channel().drained();
  const bool drained = !had_to_wait || wait_until(*this, timeout, [&] {
    channel().stop_receiving();
    return channel().drained();
  });
  if (!is_open()) return Status::cancelled;

  const Status end = channel().status();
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
  owes_sends() ? channel().hang_up() : channel().say_goodbye();
  release();
  return status;
}

}  // namespace hetcomm::detail
