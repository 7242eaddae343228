#include <hetcomm/endpoint.hpp>

#include "base/wire.hpp"
#include "endpoint/endpoint_state.hpp"
#include "endpoint/remote_state.hpp"
#include "endpoint/validation.hpp"
#include "os/release_thread.hpp"

namespace hetcomm {
namespace {

using detail::EndpointState;
using detail::Operation;
using Guard = EndpointState::Guard;

/// Makes a set-up call, `use`, under the lock. A default-constructed or moved-from endpoint acts as a closed one.
template <class Use>
auto locked(const std::shared_ptr<EndpointState>& state, Use use) {
  const std::shared_ptr<EndpointState> held = state ? state : std::make_shared<EndpointState>();
  struct Afterwards {
    ~Afterwards() {
      if (is_real_time) detail::LibraryThread::warm_up();
    }
    bool is_real_time;
  } const afterwards{held->traits().is_real_time};
  const Guard guard(*held);
  return use(*held);
}

Request prepare(const std::shared_ptr<EndpointState>& state, Operation::Kind kind, std::span<const Block> blocks) {
  return locked(state, [&](EndpointState& endpoint) {
    return endpoint.prepare(std::make_unique<detail::RequestState>(endpoint.shared(), kind, blocks));
  });
}

Remote attach_to(EndpointState& endpoint, const Token& token) {
  auto remote = std::make_unique<detail::RemoteState>(endpoint.shared(), detail::decode<detail::Grant>(token.bytes));
  detail::Connection& connection = endpoint.open_connection();
  connection.attach(*remote);
  if (connection.access().has_initiator()) endpoint.start_queuing_writes();
  return detail::Internals::remote(std::move(remote));
}

/// A blocking send or receive that is wrong, or has blocks on a device.
[[gnu::cold, gnu::noinline]] Result transfer_unusually(EndpointState& state, Operation& op, Timeout timeout) noexcept {
  const Guard guard(state);
  if (const detail::Objection objection = detail::measure_blocks<true>(op))
    return state.refuse(Status::invalid_argument, objection);
  if (op.kind == Operation::Kind::send && op.size > state.capabilities().max_message) {
    return state.refuse(Status::invalid_argument, detail::message_too_long);
  }
  if (op.note != 0 && !state.carries_notes()) return state.refuse(Status::unsupported, detail::no_notes);
  state.run(op, timeout);
  return op.result();
}

}  // namespace

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  Endpoint old(std::move(other));
  state_.swap(old.state_);
  return *this;
}

Endpoint::~Endpoint() { (void)close(detail::drain_in_destructor); }

Result Endpoint::send(const Blocks& blocks, Timeout timeout, std::uint32_t note) noexcept {
  EndpointState* const state = state_.get();
  if (state == nullptr) return {Status::closed};
  Operation op(Operation::Kind::send, blocks.list(), true);
  op.note = note;
  if (detail::measure_blocks(op) != nullptr || op.size > state->capabilities().max_message ||
      (note != 0 && !state->carries_notes())) [[unlikely]] {
    return transfer_unusually(*state, op, timeout);
  }
  const Guard guard(*state);
  state->run_message<Operation::Kind::send>(op, timeout);
  return op.result();
}

Result Endpoint::recv(const Blocks& blocks, Timeout timeout) noexcept {
  EndpointState* const state = state_.get();
  if (state == nullptr) return {Status::closed};
  Operation op(Operation::Kind::recv, blocks.list(), true);
  if (detail::measure_blocks(op) != nullptr) [[unlikely]] {
    return transfer_unusually(*state, op, timeout);
  }
  const Guard guard(*state);
  state->run_message<Operation::Kind::recv>(op, timeout);
  return op.result();
}

Result Endpoint::recv_whole(Block head, std::vector<std::byte>& rest, Timeout timeout) noexcept {
  if (!state_) return {Status::closed};
  detail::Overflow overflow(head, rest);
  Operation op(Operation::Kind::recv, overflow.head(), true);
  op.overflow = &overflow;
  const Guard guard(*state_);
  const detail::Objection objection = detail::measure_blocks<true>(op);
  if (objection != nullptr || op.on_device) {
    return state_->refuse(Status::invalid_argument, objection != nullptr ? objection : detail::head_on_device);
  }
  state_->run_message<Operation::Kind::recv>(op, timeout);
  overflow.trim(op);
  return op.result();
}

Result Endpoint::peek(Timeout timeout) noexcept {
  if (!state_) return {Status::closed};
  Operation op(Operation::Kind::peek, {}, true);
  const Guard guard(*state_);
  state_->run(op, timeout);
  return op.result();
}

Request Endpoint::prepare_send(const LastingBlocks& blocks) {
  return prepare(state_, Operation::Kind::send, blocks.list());
}
Request Endpoint::prepare_recv(const LastingBlocks& blocks) {
  return prepare(state_, Operation::Kind::recv, blocks.list());
}
Request Endpoint::prepare_recv_whole(LastingBlock head, std::vector<std::byte>& rest) {
  if (detail::Internals::on_device(head.block)) throw Error(Status::invalid_argument, detail::head_on_device);
  return locked(state_, [&](EndpointState& endpoint) {
    auto overflow = std::make_unique<detail::Overflow>(head.block, rest);
    auto request = std::make_unique<detail::RequestState>(endpoint.shared(), Operation::Kind::recv, overflow->head());
    request->op.overflow = overflow.get();
    request->overflow = std::move(overflow);
    return endpoint.prepare(std::move(request));
  });
}

Request Endpoint::prepare_peek() { return prepare(state_, Operation::Kind::peek, {}); }

Block Endpoint::claim(LastingBlock own) noexcept {
  // The caller will fill the result as it would `own`, so a device block is never exchanged for host memory.
  if (!state_ || detail::Internals::on_device(own.block)) return own.block;
  const Guard guard(*state_);
  detail::Connection* const connection = state_->connection();
  if (state_->ordering().has_any({Operation::Kind::send})) return own.block;
  return connection != nullptr ? connection->top().claim(own.block) : own.block;
}

Remote Endpoint::remote(std::size_t index) {
  return locked(state_,
                [&](EndpointState& state) { return attach_to(state, state.open_connection().listed_by_peer(index)); });
}

Remote Endpoint::attach(const Token& token) {
  return locked(state_, [&](EndpointState& state) { return attach_to(state, token); });
}

Token Endpoint::expose(const Buffer& buffer, Access access) {
  return locked(state_, [&](EndpointState& state) {
    detail::Connection& connection = state.open_connection();
    const Token token = connection.expose(buffer, access);
    try {
      state.start_serving();
    } catch (...) {
      connection.withdraw(token);
      throw;
    }
    return token;
  });
}

void Endpoint::withdraw(const Token& token) {
  locked(state_, [&](EndpointState& state) { state.open_connection().withdraw(token); });
}

Status Endpoint::flush(Timeout timeout) noexcept {
  if (!state_) return Status::closed;
  const Guard guard(*state_);
  return state_->flush(timeout);
}

Status Endpoint::close(Timeout timeout) noexcept {
  if (!state_) return Status::ok;
  const os::Time deadline = os::deadline_after(timeout);
  const Status status = state_->close(timeout);
  // The application may go on to reset its device.
  detail::await_releases(std::min(deadline, os::deadline_after(detail::drain_in_destructor)));
  return status;
}

void Endpoint::abort() noexcept {
  if (state_) state_->abort();
}

const Capabilities& Endpoint::capabilities() const noexcept {
  static const Capabilities none;
  return state_ ? state_->capabilities() : none;
}

Peer Endpoint::peer() const { return state_ ? state_->peer() : Peer(); }

std::string Endpoint::reason() const {
  if (!state_) return "this Endpoint is default-constructed, or was moved from";
  const Guard guard(*state_);
  return state_->reason();
}

Stats Endpoint::stats() const noexcept {
  if (!state_) return {};
  const Guard guard(*state_);
  return state_->stats();
}

}  // namespace hetcomm
