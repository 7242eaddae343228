#include <hetcomm/endpoint.hpp>

#include "endpoint/endpoint_state.hpp"
#include "endpoint/request_state.hpp"
#include "endpoint/validation.hpp"

namespace hetcomm {
namespace {

using detail::EndpointState;
using detail::Operation;

constexpr const char* too_long = "the message is longer than Capabilities::max_message; send it in parts";
constexpr const char* no_notes = "this transport carries no notes; send the number as part of the message";

/// A default-constructed or moved-from endpoint acts as a closed one.
std::shared_ptr<EndpointState> or_closed(const std::shared_ptr<EndpointState>& state) {
  return state ? state : std::make_shared<EndpointState>();
}

/// A blocking send or receive that is wrong, has blocks on a device, or comes after a destroyed receive.
[[gnu::cold, gnu::noinline]] Result transfer_unusually(EndpointState& state, Operation& op, Timeout timeout,
                                                       std::uint32_t note) noexcept {
  const bool sends = op.kind == Operation::Kind::send;
  if (const detail::Objection objection = detail::measure_blocks<true>(op))
    return state.refuse(Status::invalid_argument, objection);
  if (sends && op.size > state.capabilities().max_message) return state.refuse(Status::invalid_argument, too_long);
  if (note != 0 && !state.carries_notes()) return state.refuse(Status::unsupported, no_notes);
  if (op.on_device && !state.try_using_devices()) return {Status::failed};
  op.note = note;
  if (sends) {
    state.channel().start_send(op);
  } else if (state.is_open() && state.returned().intercepts()) {
    state.returned().put_in_order();
    state.returned().start(op);
  } else {
    state.channel().start_recv(op);
  }
  state.complete(op, timeout);
  return op.result();
}

}  // namespace

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  Endpoint old(std::move(other));
  state_.swap(old.state_);
  return *this;
}

Endpoint::~Endpoint() { (void)close(detail::parting_drain); }

Result Endpoint::send(const Blocks& blocks, Timeout timeout, std::uint32_t note) noexcept {
  if (!state_) return {Status::closed};
  Operation op(Operation::Kind::send, blocks.list(), true);
  if (detail::measure_blocks(op) != nullptr || op.size > state_->capabilities().max_message ||
      (note != 0 && !state_->carries_notes())) [[unlikely]] {
    return transfer_unusually(*state_, op, timeout, note);
  }
  op.note = note;
  state_->channel().start_send(op);
  if (!op.done() || op.status != Status::ok) state_->complete(op, timeout);
  return op.result();
}

Result Endpoint::recv(const Blocks& blocks, Timeout timeout) noexcept {
  if (!state_) return {Status::closed};
  Operation op(Operation::Kind::recv, blocks.list(), true);
  if (detail::measure_blocks(op) != nullptr || state_->returned().intercepts()) [[unlikely]] {
    return transfer_unusually(*state_, op, timeout, 0);
  }
  state_->channel().start_recv(op);
  if (!op.done() || op.status != Status::ok) state_->complete(op, timeout);
  return op.result();
}

Request Endpoint::prepare_send(const LastingBlocks& blocks) {
  return finish_preparing(
      std::make_unique<detail::RequestState>(or_closed(state_), Operation::Kind::send, blocks.list()));
}

Request Endpoint::prepare_recv(const LastingBlocks& blocks) {
  return finish_preparing(
      std::make_unique<detail::RequestState>(or_closed(state_), Operation::Kind::recv, blocks.list()));
}

Block Endpoint::claim(LastingBlock own) noexcept {
  // The caller will fill the result as it would `own`, so a device block is never exchanged for host memory.
  return state_ && !detail::Internals::on_device(own.block) ? state_->channel().claim(own.block) : own.block;
}

Remote Endpoint::remote(std::size_t index) { return or_closed(state_)->remote(index); }

Token Endpoint::expose(const Buffer& buffer, Access access) { return or_closed(state_)->expose(buffer, access); }

void Endpoint::withdraw(const Token& token) { or_closed(state_)->withdraw(token); }

Remote Endpoint::attach(const Token& token) { return or_closed(state_)->attach(token); }

Status Endpoint::flush(Timeout timeout) noexcept { return state_ ? state_->flush(timeout) : Status::closed; }

Status Endpoint::close(Timeout timeout) noexcept { return state_ ? state_->close(timeout) : Status::ok; }

void Endpoint::abort() noexcept {
  if (state_) state_->abort();
}

const Capabilities& Endpoint::capabilities() const noexcept {
  static const Capabilities none;
  return state_ ? state_->capabilities() : none;
}

std::string Endpoint::reason() const {
  return state_ ? state_->reason() : "this Endpoint is default-constructed, or was moved from";
}

Stats Endpoint::stats() const noexcept { return state_ ? state_->stats() : Stats(); }

}  // namespace hetcomm
