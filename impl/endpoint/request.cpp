// Requests: the public class, and what their endpoint does for them.
#include <algorithm>

#include "endpoint/endpoint_state.hpp"
#include "endpoint/polled_requests.hpp"
#include "endpoint/validation.hpp"
#include "engine/wait.hpp"

namespace hetcomm::detail {

using Kind = Operation::Kind;

namespace {

[[gnu::noinline]] Status wake_peer_and_unlock(const shm::ShmChannel& channel) noexcept {
  channel.wake_peer();
  BiasedLock::unlock_biased(BiasedLock::own_record());
  return Status::ok;
}

}  // namespace

RequestState::RequestState(std::shared_ptr<EndpointState> owner, Kind kind, std::span<const Block> list)
    : endpoint(std::move(owner)), op(kind, list, false) {
  if (const Objection objection = measure_blocks<true>(op)) throw Error(Status::invalid_argument, objection);
  if (std::ranges::any_of(list, Internals::is_temporary)) {
    throw Error(Status::invalid_argument,
                "a block was made from a temporary, which is freed before the request uses it; keep that memory in a "
                "variable, or a Buffer");
  }
  total = op.size;
  blocks.assign(op.blocks.begin(), op.blocks.end());
  op.blocks = blocks;
  for (const Block& block : blocks) {
    if (Region* region = Internals::region(block)) regions.push_back(region->shared_from_this());
  }
  if (op.on_device) {
    stage = std::make_unique<Stage>();
    op.stage = stage.get();
  }
  leave_fast_paths();
}

RequestState::~RequestState() { endpoint->forget(*this); }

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

RequestHead::Starter EndpointState::starter_for(const RequestState& request) const noexcept {
  using shm::ShmChannel;
  if (request.op.kind == Kind::recv) {
    return shm_ != nullptr ? start_on_fast_path<ShmChannel, Kind::recv> : start_on_fast_path<Channel, Kind::recv>;
  }
  if (request.op.kind != Kind::send) return start_whole;
  if (shm_ == nullptr) return start_on_fast_path<Channel, Kind::send>;
  return request.total <= shm::inline_limit ? start_short_send : start_on_fast_path<ShmChannel, Kind::send>;
}

Request EndpointState::prepare(std::unique_ptr<RequestState> request) {
  Operation& op = request->op;
  if (op.kind == Kind::send && request->total > capabilities_.max_message) {
    throw Error(Status::invalid_argument, message_too_long);
  }
  request->start = starter_for(*request);
  if (op.kind != Kind::peek && connection() != nullptr) {
    if (op.on_device) set(queues_writes, true);
    connection_->top().prepare(op);
  }
  if (op.kind == Kind::recv) ++receive_requests_;
  requests_.push_back(request->among_prepared);
  return Internals::request(*request.release());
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
  if (lock().try_lock_biased(me) && request.channel != nullptr && !has_detours() && !request.started()) [[likely]] {
    return true;
  }
  BiasedLock::unlock_biased(me);
  return false;
}

// Where the CPU may not move a load ahead of a store, as under many hypervisors, a small message costs what its chain
// of pointers does. So the channel is taken from the request, and not from the endpoint.
template <class Exact, Kind kind>
[[gnu::noinline]] Status EndpointState::start_on_fast_path(RequestHead& head, std::uint32_t note) noexcept {
  constexpr bool sends = kind == Kind::send;
  auto& request = static_cast<RequestState&>(head);
  EndpointState& endpoint = *request.endpoint;
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  if ((sends && note != 0 && !endpoint.carries_notes()) || !endpoint.enter_fast_path(request, me)) [[unlikely]] {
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
  } else if (op.kind != Kind::atomic && !returned_.intercepts()) {  // The inline wait knows nothing of an old value.
    request.channel = op.kind <= Kind::recv ? channel_ : nullptr;
    request.ending.store(&op, std::memory_order_relaxed);
  }
  start(op);
  return Status::ok;
}

[[gnu::always_inline]] inline Result EndpointState::await(RequestState& request, Timeout timeout) noexcept {
  // In a stream the message is already there, and one poll is much cheaper than getting ready to wait.
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  if (lock().try_lock_biased(me) && !has_detours() && request.channel != nullptr && request.started()) [[likely]] {
    const Operation& op = request.op;
    if (!op.done()) poll_channel();
    if (op.done() && op.status == Status::ok) {
      request.ticket.store(0, std::memory_order_relaxed);
      BiasedLock::unlock_biased(me);
      return op.result();
    }
  }
  BiasedLock::unlock_biased(me);
  return wait_for(request, timeout);
}

[[gnu::noinline]] Result EndpointState::wait_for(RequestState& request, Timeout timeout) noexcept {
  const Guard guard(*this);
  const auto done = [&request] { return request.op.done(); };
  // Another thread may meanwhile move the message to an earlier receive, or a Poller hand the result over.
  while (request.started()) {
    if (has_detours()) catch_up(request);
    if (done()) return collect(request);
    if (!wait_until(*this, timeout, done)) return {Status::timed_out};
  }
  return refuse(Status::invalid_argument, "a request was waited for that was not started");
}

void EndpointState::catch_up(RequestState& request) noexcept {
  if (is_forked() && !request.op.done()) request.op.finish(Status::failed);
  returned_.put_in_order();
}

Result EndpointState::collect(RequestState& request) noexcept {
  AccessOperation& op = request.op;
  const bool has_succeeded = conclude(op, request.started_as());
  const Result result = op.result();
  if (!has_succeeded) {  // So that it is not counted.
    op.route = Route::none;
    op.bytes = 0;
  }
  request.ticket.store(0, std::memory_order_relaxed);
  if (request.poller != nullptr) request.poller->note_collection(request);
  return result;
}

bool EndpointState::stop_receive(RequestState& request) noexcept {
  Operation& op = request.op;
  const auto stopped = [&] {
    if (!op.done() && cancel(op)) op.finish(Status::timed_out, op.bytes);
    return op.done();
  };
  if (stopped()) return true;
  // Its message is on the way, unless the sender has only claimed it.
  const Exclusive exclusive(*this);
  const os::Time deadline = os::deadline_after(std::chrono::milliseconds(100) + time_to_move(op.size));
  while (os::Clock::now() < deadline) {
    if (wait_until(*this, std::chrono::milliseconds(5), [&] { return op.done(); }) || stopped()) return true;
  }
  return false;
}

void EndpointState::take_over(std::unique_ptr<RequestState> request) noexcept {
  if (connection() == nullptr) return;
  const Exclusive exclusive(*this);
  Operation& op = request->op;
  if (op.kind == Kind::read || op.kind == Kind::peek) {
    if (!op.done() && !cancel(op) && !op.done()) connection_->top().abandon(op);
  } else if (op.kind != Kind::recv) {
    if (detached_.adopt(std::move(request))) return;
    hang_up();
    give_up(
        "a request was destroyed while it was sending the application's own memory, which could not be copied; "
        "wait for such a request, or send from Buffer::allocate");
  } else if (!stop_receive(*request)) {
    // Only the end of the connection takes that memory back from the sender.
    close_connection(parting_drain);
    give_up(
        "a receive request was destroyed while the sender held it; cancel it first, and if that is refused, wait for "
        "it");
  } else if (connection() != nullptr) {
    returned_.take_from(*request);
    if (!has_sleepers() && peeks_.empty() && turns_[1].callers == 0) return;
    // Somebody is waiting for that message already.
    request.reset();
    returned_.put_in_order();
  }
}

}  // namespace hetcomm::detail

namespace hetcomm {

using detail::EndpointState;
using detail::RequestState;

Request::Request(Request&& other) noexcept : head_(std::exchange(other.head_, nullptr)) {}

Request& Request::operator=(Request&& other) noexcept {
  Request old(std::move(other));
  std::swap(head_, old.head_);
  return *this;
}

Request::~Request() {
  if (head_ == nullptr) return;
  const std::shared_ptr<EndpointState> endpoint = RequestState::of(*this)->endpoint;
  const EndpointState::Guard guard(*endpoint);
  std::unique_ptr<RequestState> state(RequestState::of(*this));
  if (state->poller != nullptr) state->poller->remove(*state);
  if (state->started()) endpoint->take_over(std::move(state));
}

Status Request::start_prefix(std::size_t bytes, std::uint32_t note) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr || bytes > state->total || state->op.kind == detail::Kind::atomic)
    return Status::invalid_argument;
  const EndpointState::Guard guard(*state->endpoint);
  return state->endpoint->start(*state, bytes, note);
}

Result Request::await(Timeout timeout) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr) return {Status::invalid_argument};
  return state->endpoint->await(*state, timeout);
}

bool Request::cancel() noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr) return false;
  EndpointState& endpoint = *state->endpoint;
  const EndpointState::Guard guard(endpoint);
  if (!state->started()) return false;
  endpoint.catch_up(*state);
  detail::Operation& op = state->op;
  if (op.done() || !endpoint.cancel(op)) return false;
  op.finish(Status::cancelled, op.bytes);
  if (state->poller != nullptr) state->poller->note_cancellation(*state);
  return true;
}

}  // namespace hetcomm
