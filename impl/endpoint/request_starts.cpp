// Starting a request. One that is started again, by the thread that has the lock's bias, takes a short way.
#include "endpoint/endpoint_state.hpp"
#include "endpoint/polled_requests.hpp"
#include "endpoint/validation.hpp"

namespace hetcomm::detail {

using Kind = Operation::Kind;

namespace {

[[gnu::noinline]] Status wake_peer_and_unlock(const shm::ShmChannel& channel) noexcept {
  channel.wake_peer();
  BiasedLock::unlock_biased(BiasedLock::own_record());
  return Status::ok;
}

}  // namespace

bool DepthLimit::admit(RequestState& request) noexcept {
  if (request.among_counted.is_linked()) return true;
  // Those that are passed over go to the back, so the next search begins with the ones that have run longest.
  for (std::uint32_t left = depth_; free_ == 0 && left != 0; --left) {
    RequestState& other = *counted_.first();
    other.started() ? counted_.push_back(other.among_counted) : release(other);
  }
  if (free_ == 0) return false;
  --free_;
  counted_.push_back(request.among_counted);
  return true;
}

void DepthLimit::release(RequestState& request) noexcept {
  if (!request.among_counted.is_linked()) return;
  request.among_counted.leave();
  request.channel = nullptr;
  ++free_;
}

// The caller has counted the request's last message. That is left until now, because the inline wait could not do it.
[[gnu::always_inline]] inline void EndpointState::rearm(RequestState& request, std::uint64_t size,
                                                        std::uint32_t note) noexcept {
  Operation& op = request.op;
  request.ticket.store(++tickets_, std::memory_order_relaxed);
  op.rearm();
  op.size = size;
  op.bytes = 0;
  op.note = note;
}

[[gnu::always_inline]] inline bool EndpointState::enter_fast_path(RequestState& request,
                                                                  BiasedLock::ThreadRecord& me) noexcept {
  return lock().try_lock_biased(me) && request.channel != nullptr && !needs_slow_path() && !request.started();
}

// Where the CPU may not move a load ahead of a store, as under many hypervisors, a small message costs what its chain
// of pointers does. So the channel is taken from the request, and not from the endpoint.
template <class Exact, Kind kind>
[[gnu::hot, gnu::noinline]] Status EndpointState::start_on_fast_path(RequestHead& head, std::uint32_t note) noexcept {
  constexpr bool sends = kind == Kind::send;
  auto& request = static_cast<RequestState&>(head);
  EndpointState& endpoint = *request.endpoint;
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  if ((sends && note != 0 && !endpoint.carries_notes()) || !endpoint.enter_fast_path(request, me)) [[unlikely]] {
    BiasedLock::unlock_biased(me);
    return start_whole(head, note);
  }
  auto* const channel = static_cast<Exact*>(request.channel);
  endpoint.counts_[sends ? 0 : 1].add(request.op);
  endpoint.rearm(request, request.total, sends ? note : 0);
  sends ? channel->start_send(request.op) : channel->start_recv(request.op);
  BiasedLock::unlock_biased(me);
  return Status::ok;
}

// The message leaves before any of the bookkeeping is done.
Status EndpointState::start_short_send(RequestHead& head, std::uint32_t note) noexcept {
  auto& request = static_cast<RequestState&>(head);
  EndpointState& endpoint = *request.endpoint;
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  if (!endpoint.enter_fast_path(request, me)) [[unlikely]] {
    BiasedLock::unlock_biased(me);
    return start_whole(head, note);
  }
  auto& channel = static_cast<shm::ShmChannel&>(*request.channel);
  Operation& op = request.op;
  const std::size_t size = request.total;
  // The last message has yet to be counted, which is simple if it was like this one.
  if (!channel.takes_at_once(op, size) || op.route != Route::buffered || op.bytes != size) [[unlikely]] {
    BiasedLock::unlock_biased(me);
    return start_on_fast_path<shm::ShmChannel, Kind::send>(head, note);
  }
  const bool wakes = channel.send_at_once(op, size, note);
  op.note = note;
  request.ticket.store(++endpoint.tickets_, std::memory_order_relaxed);
  endpoint.counts_[0].add(Route::buffered, size);
  if (wakes) [[unlikely]] {
    return wake_peer_and_unlock(channel);
  }
  BiasedLock::unlock_biased(me);
  return Status::ok;
}

template <bool advertised>
Status EndpointState::start_simple_receive(RequestHead& head, std::uint32_t /*note*/) noexcept {
  auto& request = static_cast<RequestState&>(head);
  EndpointState& endpoint = *request.endpoint;
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  Operation& op = request.op;
  if (!endpoint.enter_fast_path(request, me) || op.route != Route::buffered ||
      static_cast<shm::ShmChannel*>(request.channel)->has_ended()) [[unlikely]] {
    BiasedLock::unlock_biased(me);
    return start_on_fast_path<shm::ShmChannel, Kind::recv>(head, 0);
  }
  auto& channel = static_cast<shm::ShmChannel&>(*request.channel);
  endpoint.counts_[1].add(Route::buffered, op.bytes);
  request.ticket.store(++endpoint.tickets_, std::memory_order_relaxed);
  op.rearm();
  op.bytes = 0;
  channel.start_simple_recv<advertised>(op);
  BiasedLock::unlock_biased(me);
  return Status::ok;
}

Status EndpointState::start_whole(RequestHead& head, std::uint32_t note) noexcept {
  auto& request = static_cast<RequestState&>(head);
  const Guard guard(*request.endpoint);
  return request.endpoint->start(request, request.total, note);
}

Status EndpointState::start(RequestState& request, std::uint64_t size, std::uint32_t note) noexcept {
  Operation& op = request.op;
  const bool sends = op.kind == Kind::send;
  if (sends && note != 0 && !carries_notes_) return refuse(Status::unsupported, no_notes).status;
  if (request.started()) return refuse(Status::busy, "a request was started twice; wait for it in between").status;
  if (!depth_.admit(request)) {
    // One whose owner has destroyed it may have ended since.
    if (!detached_.is_empty()) poll();
    detached_.reap();
    if (!depth_.admit(request)) {
      return refuse(Status::busy, "Options::depth requests are under way; wait for one, or raise it").status;
    }
  }
  if (op.queue() == 1) returned_.put_in_order();
  if (op.kind <= Kind::recv) counts_[op.queue()].add(op);
  rearm(request, size, sends ? note : 0);

  if (request.poller != nullptr) {
    request.poller->note_start(request);
  } else if (op.kind != Kind::atomic && op.overflow == nullptr && !returned_.intercepts()) {
    // The inline wait knows nothing of an old value, or of a vector to trim.
    request.channel = op.kind <= Kind::recv && size == request.total ? channel_ : nullptr;
    request.ending.store(&op, std::memory_order_relaxed);
  }
  if (request.stream && connection() != nullptr && !ordering_.hold(*request.stream)) {
    op.finish(Status::failed);
  } else {
    start(op);
  }
  return Status::ok;
}

RequestHead::Starter EndpointState::starter_for(const RequestState& request) const noexcept {
  using shm::ShmChannel;
  if (request.op.kind == Kind::recv) {
    if (shm_ == nullptr) return start_on_fast_path<Channel, Kind::recv>;
    if (!shm::Receiver::is_simple(request.op)) return start_on_fast_path<ShmChannel, Kind::recv>;
    return request.op.registered ? start_simple_receive<true> : start_simple_receive<false>;
  }
  if (request.op.kind != Kind::send) return start_whole;
  if (shm_ == nullptr) return start_on_fast_path<Channel, Kind::send>;
  return request.total <= shm::inline_limit ? start_short_send : start_on_fast_path<ShmChannel, Kind::send>;
}

}  // namespace hetcomm::detail
