// Requests: the public class, and what their endpoint does for them. request_starts.cpp starts them.
#include <algorithm>

#include "endpoint/endpoint_state.hpp"
#include "endpoint/polled_requests.hpp"
#include "endpoint/validation.hpp"
#include "engine/wait.hpp"

namespace hetcomm::detail {

using Kind = Operation::Kind;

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

Request EndpointState::prepare(std::unique_ptr<RequestState> request) {
  Operation& op = request->op;
  if (op.kind == Kind::send && request->total > capabilities_.max_message) {
    throw Error(Status::invalid_argument, message_too_long);
  }
  if (op.kind != Kind::peek && op.overflow == nullptr && connection() != nullptr) {
    if (op.on_device) set(queues_writes, true);
    connection_->top().prepare(op);
  }
  request->start = starter_for(*request);
  if (op.kind == Kind::recv) ++receive_requests_;
  requests_.push_back(request->among_prepared);
  return Internals::request(*request.release());
}

void EndpointState::order_with(RequestState& request, const UserStream* stream) {
  if (request.started()) throw Error(Status::busy, "a started request cannot be given a stream; wait for it first");
  if (request.op.kind == Kind::peek) throw Error(Status::invalid_argument, "a peek cannot be given a stream");
  auto given = std::make_unique<RequestStream>(request.op, stream != nullptr ? stream->open_order() : nullptr);
  if (stream != nullptr && connection() != nullptr) {
    set(queues_writes, true);
    background_.advance_everything();
  }
  request.op.stream = given.get();
  request.stream = std::move(given);
}

[[gnu::always_inline]] inline bool EndpointState::succeeds_at_once(RequestState& request) noexcept {
  BiasedLock::ThreadRecord& me = BiasedLock::own_record();
  if (lock().try_lock_biased(me) && !needs_slow_path() && request.channel != nullptr && request.started()) [[likely]] {
    const Operation& op = request.op;
    if (!op.done()) poll_channel();
    if (op.done() && op.status == Status::ok) {
      request.ticket.store(0, std::memory_order_relaxed);
      BiasedLock::unlock_biased(me);
      return true;
    }
  }
  BiasedLock::unlock_biased(me);
  return false;
}

[[gnu::hot, gnu::noinline]] Result EndpointState::wait_for(RequestState& request, Timeout timeout) noexcept {
  const Guard guard(*this);
  const auto done = [&request] { return request.op.done(); };
  // Another thread may meanwhile move the message to an earlier receive, or a Poller hand the result over.
  while (request.started()) {
    if (needs_slow_path()) catch_up(request);
    if (done()) return collect(request);
    if (!wait_until(*this, timeout, [&] { return done() || is_out_of_order(); })) return {Status::timed_out};
  }
  return refuse(Status::invalid_argument, "a request was waited for that was not started");
}

void EndpointState::catch_up(RequestState& request) noexcept {
  if (is_forked() && !request.op.done()) request.op.finish(Status::failed);
  returned_.put_in_order();
}

[[gnu::hot]] Result EndpointState::collect(RequestState& request) noexcept {
  AccessOperation& op = request.op;
  const bool has_succeeded = conclude(op, request.started_as());
  if (!has_succeeded && op.queue() == 1) op.note = 0;
  if (op.overflow != nullptr) op.overflow->trim(op);
  const Result result = op.result();
  if (!has_succeeded) {  // So that it is not counted.
    op.route = Route::none;
    op.bytes = 0;
  }
  request.ticket.store(0, std::memory_order_relaxed);
  if (request.poller != nullptr) request.poller->note_collection(request);
  return result;
}

bool EndpointState::stop_receive(Operation& op) noexcept {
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
  } else if (!stop_receive(op)) {
    // Only the end of the connection takes that memory back from the sender.
    close_connection(drain_in_destructor);
    give_up(
        "a receive request was destroyed while the sender held it; cancel it first, and if that is refused, wait for "
        "it");
  } else if (connection() != nullptr) {
    returned_.take_from(*request);
    if (blocking_[1].callers == 0 && ordering_.is_idle()) return;
    // A blocking call, or a stream, would go on with a later message. Whoever waits for a request puts things in order
    // first.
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
  detail::PolledRequests* const poller = state->poller;
  detail::PolledRequests::remove(*state);
  if (state->started()) endpoint->take_over(std::move(state));
  if (poller != nullptr) poller->retire_if_unused();
}

Status Request::start_prefix(std::size_t bytes, std::uint32_t note) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr || bytes > state->total || state->op.kind == detail::Kind::atomic || state->overflow)
    return Status::invalid_argument;
  const EndpointState::Guard guard(*state->endpoint);
  return state->endpoint->start(*state, bytes, note);
}

[[gnu::hot]] Result Request::await(Timeout timeout) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr) return {Status::invalid_argument};
  if (state->endpoint->succeeds_at_once(*state)) return state->op.Operation::result();
  return state->endpoint->wait_for(*state, timeout);
}

void Request::order_with(const Stream& stream) {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr) throw Error(Status::invalid_argument, "this Request is default-constructed, or was moved from");
  const EndpointState::Guard guard(*state->endpoint);
  state->endpoint->order_with(*state, detail::Internals::stream(stream));
}

Status start_together(std::span<Request* const> requests) noexcept {
  const auto mark_early = [](const Request* request, bool on) {
    RequestState* const state = request != nullptr ? RequestState::of(*request) : nullptr;
    if (state == nullptr) return;
    const EndpointState::Guard guard(*state->endpoint);
    if (state->stream && !state->started()) state->stream->mark_early(on);
  };
  for (const Request* request : requests) mark_early(request, true);
  Status status = Status::ok;
  for (Request* request : requests) {
    if (status == Status::ok) status = request != nullptr ? request->start() : Status::invalid_argument;
    if (status != Status::ok) mark_early(request, false);
  }
  return status;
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
