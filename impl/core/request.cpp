#include <utility>

#include <hetcomm/request.hpp>

#include "core/access/window.hpp"
#include "core/request_state.hpp"
#include "core/staging/stage.hpp"
#include "core/validation.hpp"
#include "core/waiting.hpp"

namespace hetcomm {
namespace detail {

RequestState::RequestState(std::shared_ptr<EndpointState> owner, Operation::Kind kind, const Blocks& list)
    : endpoint(std::move(owner)), op(kind, list.list(), false) {
  if (const Objection objection = measure_blocks<true>(op)) throw Error(Status::invalid_argument, objection);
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
}

RequestState::~RequestState() = default;

Request finish_preparing(std::unique_ptr<RequestState> state) {
  if (state->op.kind == Operation::Kind::send && state->total > state->endpoint->capabilities().max_message) {
    throw Error(Status::invalid_argument, "the message is longer than Capabilities::max_message; send it in parts");
  }
  state->endpoint->channel().prepare(state->op);
  return Internals::request(state.release());
}

namespace {

[[gnu::always_inline]] inline Status start(RequestState& state, std::uint64_t size, std::uint32_t note) noexcept {
  EndpointState& endpoint = *state.endpoint;
  AccessOperation& op = state.op;
  const bool sends = op.kind == Operation::Kind::send;
  if (sends) {
    if (size > endpoint.capabilities().max_message) return Status::invalid_argument;
    if (note != 0 && !endpoint.carries_notes()) return Status::unsupported;
  }
  if (state.started()) return Status::busy;
  state.ticket = endpoint.take_ticket();
  if (!state.started()) return Status::busy;
  op.rearm();
  op.size = size;
  op.bytes = 0;
  op.note = sends ? note : 0;
  if (sends) {
    endpoint.channel().start_send(op);
  } else if (op.kind == Operation::Kind::recv) {
    endpoint.channel().start_recv(op);
  } else {
    start_access(op);
  }
  return Status::ok;
}

[[gnu::noinline]] Result wait_and_collect(RequestState& state, Timeout timeout) noexcept {
  if (!wait_until(*state.endpoint, timeout, [&] { return state.op.done(); })) return {Status::timed_out};
  return state.collect();
}

}  // namespace
}  // namespace detail

Request::Request(Request&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

Request& Request::operator=(Request&& other) noexcept {
  Request old(std::move(other));
  std::swap(state_, old.state_);
  return *this;
}

Request::~Request() {
  const std::unique_ptr<detail::RequestState> state(state_);
  if (!state || !state->started()) return;
  cancel();
  detail::Channel& channel = state->endpoint->channel();
  if (!state->op.done()) channel.abandon(state->op);
  state->endpoint->return_ticket();
}

Status Request::start(std::uint32_t note) noexcept {
  if (state_ == nullptr) return Status::invalid_argument;
  return detail::start(*state_, state_->total, note);
}

Status Request::start_prefix(std::size_t bytes, std::uint32_t note) noexcept {
  if (state_ == nullptr || bytes > state_->total || state_->op.kind == detail::Operation::Kind::atomic) {
    return Status::invalid_argument;
  }
  return detail::start(*state_, bytes, note);
}

Result Request::wait(Timeout timeout) noexcept {
  if (state_ == nullptr || !state_->started()) return {Status::invalid_argument};
  detail::RequestState& state = *state_;
  if (!state.op.done()) {
    // In a stream the message is already there, and one poll is much cheaper than getting ready to wait.
    state.endpoint->channel().progress();
    if (!state.op.done()) return detail::wait_and_collect(state, timeout);
  }
  return state.collect();
}

bool Request::cancel() noexcept {
  if (state_ == nullptr || !state_->started()) return false;
  detail::Channel& channel = state_->endpoint->channel();
  detail::Operation& op = state_->op;
  if (op.done() || !channel.cancel(op)) return false;
  op.finish(Status::cancelled, op.bytes);
  return true;
}

}  // namespace hetcomm
