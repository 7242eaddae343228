#include <utility>

#include <hetcomm/request.hpp>

#include "channel/window.hpp"
#include "endpoint/request_state.hpp"
#include "channel/stage.hpp"
#include "endpoint/validation.hpp"
#include "engine/waiting.hpp"

namespace hetcomm {
namespace detail {

RequestState::RequestState(std::shared_ptr<EndpointState> owner, Operation::Kind kind, std::span<const Block> list)
    : endpoint(std::move(owner)), op(kind, list, false) {
  if (const Objection objection = measure_blocks<true>(op)) throw Error(Status::invalid_argument, objection);
  if (std::ranges::any_of(list, Internals::is_temporary)) {
    throw Error(Status::invalid_argument,
                "a block was made from a temporary, which is freed before the request uses it; keep that memory in a "
                "variable, or a Buffer");
  }
  start = [](RequestHead& head, std::uint32_t note) noexcept {
    auto& state = static_cast<RequestState&>(head);
    return state.start_any(state.total, note);
  };
  // The inline wait knows nothing of an atomic's old value, so it is kept from seeing one end.
  ending = kind == Operation::Kind::atomic ? &never : &op;
  total = op.size;
  blocks.assign(op.blocks.begin(), op.blocks.end());
  op.blocks = blocks;
  for (const Block& block : blocks) {
    if (Region* region = Internals::region(block)) regions.push_back(region->shared_from_this());
  }
  if (op.on_device) {
    endpoint->use_devices();
    stage = std::make_unique<Stage>();
    op.stage = stage.get();
  }
  if (kind == Operation::Kind::recv && endpoint->is_open()) join(endpoint->returned().receives());
  if (kind == Operation::Kind::send && endpoint->is_open()) join(endpoint->sends());
}

RequestState::~RequestState() {
  if (link == nullptr) return;
  *link = next;
  if (next != nullptr) next->link = link;
}

void RequestState::join(RequestState*& first) noexcept {
  link = &first;
  next = std::exchange(first, this);
  if (next != nullptr) next->link = &next;
}

bool RequestState::stop_receive() noexcept {
  const auto stopped = [this] {
    Channel& current = endpoint->channel();
    if (!op.done() && current.cancel(op)) op.finish(Status::timed_out, op.bytes);
    return op.done();
  };
  if (stopped()) return true;
  // Its message is on the way, unless the sender has only claimed it.
  const os::Time deadline = os::deadline_after(std::chrono::milliseconds(100) + time_to_move(op.size));
  while (os::Clock::now() < deadline) {
    if (wait_until(*endpoint, std::chrono::milliseconds(5), [this] { return op.done(); }) || stopped()) return true;
  }
  return false;
}

Request finish_preparing(std::unique_ptr<RequestState> state) {
  if (state->op.kind == Operation::Kind::send && state->total > state->endpoint->capabilities().max_message) {
    throw Error(Status::invalid_argument, "the message is longer than Capabilities::max_message; send it in parts");
  }
  state->endpoint->channel().prepare(state->op);
  std::uint64_t& ticket_limit = state->endpoint->ticket_limit();
  return Internals::request(*state.release(), ticket_limit);
}

Status RequestState::start_any(std::uint64_t size, std::uint32_t note) noexcept {
  const bool sends = op.kind == Operation::Kind::send;
  if (sends && note != 0 && !endpoint->carries_notes()) return Status::unsupported;
  if (started()) return endpoint->refuse(Status::busy, "a request was started twice; wait for it in between").status;
  if (endpoint->is_full() && !endpoint->make_room()) {
    return endpoint->refuse(Status::busy, "Options::depth requests are under way; wait for one, or raise it").status;
  }
  ReturnedMessages& returned = endpoint->returned();
  const bool is_intercepted = op.kind == Operation::Kind::recv && returned.intercepts();
  if (is_intercepted) returned.put_in_order();
  rearm(size, sends ? note : 0);
  if (is_intercepted) {
    returned.start(op);
    return Status::ok;
  }
  if (!sends && op.kind != Operation::Kind::recv) {
    start_access(op);
    return Status::ok;
  }
  if (Channel* const current = &endpoint->channel(); std::exchange(channel, current) != current) {
    start = channel->starter(op.kind);
    if (start == nullptr) start = starter_through<Channel>(op.kind);
  }
  sends ? channel->start_send(op) : channel->start_recv(op);
  return Status::ok;
}

}  // namespace detail

using detail::RequestState;

Request::Request(Request&& other) noexcept
    : head_(std::exchange(other.head_, nullptr)), ticket_limit_(other.ticket_limit_) {}

Request& Request::operator=(Request&& other) noexcept {
  Request old(std::move(other));
  std::swap(head_, old.head_);
  std::swap(ticket_limit_, old.ticket_limit_);
  return *this;
}

Request::~Request() {
  std::unique_ptr<RequestState> state(RequestState::of(*this));
  if (!state || !state->started()) return;
  const std::shared_ptr<detail::EndpointState> endpoint = state->endpoint;
  endpoint->take_over(std::move(state));
}

Status Request::start_prefix(std::size_t bytes, std::uint32_t note) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr || bytes > state->total || state->op.kind == detail::Operation::Kind::atomic) {
    return Status::invalid_argument;
  }
  return state->start_any(bytes, note);
}

Result Request::await(Timeout timeout) noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr) return {Status::invalid_argument};
  if (!state->started())
    return state->endpoint->refuse(Status::invalid_argument, "a request was waited for that was not started");
  state->catch_up();
  const auto done = [state] { return state->op.done(); };
  if (done()) return state->collect();
  // In a stream the message is already there, and one poll is much cheaper than getting ready to wait.
  state->endpoint->channel().progress();
  if (!done() && !wait_until(*state->endpoint, timeout, done)) return {Status::timed_out};
  return state->collect();
}

bool Request::cancel() noexcept {
  RequestState* const state = RequestState::of(*this);
  if (state == nullptr || !state->started()) return false;
  state->catch_up();
  detail::Channel& channel = state->endpoint->channel();
  detail::Operation& op = state->op;
  if (op.done() || !channel.cancel(op)) return false;
  op.finish(Status::cancelled, op.bytes);
  return true;
}

}  // namespace hetcomm
