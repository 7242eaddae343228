#include <utility>

#include <hetcomm/remote.hpp>

#include "endpoint/endpoint_state.hpp"
#include "endpoint/remote_state.hpp"
#include "endpoint/validation.hpp"

namespace hetcomm {

static_assert(sizeof(Remote) <= 32);

namespace {

using detail::AccessOperation;
using detail::Objection;
using detail::Window;
using Kind = detail::Operation::Kind;

constexpr Objection unattached = "this Remote is not attached; get one from Endpoint::remote or Endpoint::attach";

/// Points `op`, whose size is known, at `at` in the window.
Objection aim(AccessOperation& op, const Window& window, std::uint64_t at) noexcept {
  op.window = &window;
  op.at = at;
  if (op.kind == Kind::atomic) {
    op.size = sizeof(std::uint64_t);
    if (at % sizeof(std::uint64_t) != 0) return "an atomic needs an offset that is a multiple of 8";
  }
  if (!detail::allows(window.grant.access, detail::needed_for(op.kind))) return "the peer did not grant that Access";
  if (!detail::is_inside(at, op.size, window.grant.size)) return "the access reaches outside the peer's buffer";
  return nullptr;
}

Result run(const detail::RemoteState* window, Kind kind, std::uint64_t at, std::span<const Block> blocks,
           AtomicOp atomic, Timeout timeout) noexcept {
  AccessOperation op(kind, blocks, true);
  op.atomic = atomic;
  if (window == nullptr) return {Status::invalid_argument};
  Objection objection = detail::measure_blocks<true>(op);
  if (objection == nullptr) objection = aim(op, *window, at);
  const detail::Source::Guard guard(*window->endpoint);
  if (objection != nullptr) return window->endpoint->refuse(Status::invalid_argument, objection);
  window->endpoint->run(op, timeout);
  return op.result();
}

bool is_short_and_plain(const Block& block) noexcept {
  return block.size() != 0 && block.size() <= detail::Initiator::longest_short_write &&
         detail::Internals::address(block) != nullptr && detail::Internals::is_plain(block, false);
}

Request prepare(const Remote& remote, const detail::RemoteState* window, Kind kind, std::uint64_t at,
                std::span<const Block> blocks, AtomicOp atomic = {}) {
  if (window == nullptr) throw Error(Status::invalid_argument, unattached);
  const detail::Source::Guard guard(*window->endpoint);
  auto state = std::make_unique<detail::RequestState>(window->endpoint, kind, blocks);
  if (const Objection objection = aim(state->op, *window, at)) throw Error(Status::invalid_argument, objection);
  state->op.atomic = atomic;
  state->total = state->op.size;
  state->remote = remote;
  return window->endpoint->prepare(std::move(state));
}

}  // namespace

Remote detail::Internals::remote(std::unique_ptr<RemoteState> state) noexcept {
  Remote remote;
  remote.size_ = state->grant.size;
  // The inline path trusts the size, so it is opened only where the mapping bears the token out.
  if (const PeerMapping* mapping = state->mapping.get(); mapping != nullptr && mapping->bytes.size() == remote.size_) {
    remote.base_ = mapping->bytes.data();
    remote.rights_ = mapping->rights;
  }
  remote.state_ = state.release();
  return remote;
}

Remote::Remote(const Remote& other) noexcept
    : base_(other.base_), size_(other.size_), rights_(other.rights_), state_(other.state_) {
  if (state_ != nullptr) state_->holders.fetch_add(1, std::memory_order_relaxed);
}

Remote::Remote(Remote&& other) noexcept
    : base_(std::exchange(other.base_, nullptr)),
      size_(std::exchange(other.size_, 0)),
      rights_(std::exchange(other.rights_, &detail::no_rights)),
      state_(std::exchange(other.state_, nullptr)) {}

Remote& Remote::operator=(Remote other) noexcept {
  std::swap(base_, other.base_);
  std::swap(size_, other.size_);
  std::swap(rights_, other.rights_);
  std::swap(state_, other.state_);
  return *this;
}

Remote::~Remote() {
  // Pairs with the other holders' decrements, so that their use of the window comes before its end.
  if (state_ != nullptr && state_->holders.fetch_sub(1, std::memory_order_acq_rel) == 1) delete state_;
}

Result Remote::transfer(Access right, std::uint64_t at, Blocks blocks, Timeout timeout) const noexcept {
  if (const Block& block = blocks.one_; right == Access::write && state_ != nullptr && !state_->mapping &&
                                        is_short_and_plain(block) && detail::is_inside(at, block.size(), size_)) {
    const detail::Source::Guard guard(*state_->endpoint);
    if (state_->endpoint->try_posting(*state_, at, block)) return {.route = Route::buffered, .bytes = block.size()};
  }
  return run(state_, right == Access::write ? Kind::write : Kind::read, at, blocks.list(), {}, timeout);
}

Result Remote::atomic(std::uint64_t at, AtomicOp op, Timeout timeout) const noexcept {
  if (Result result{.route = Route::mapped, .bytes = sizeof(std::uint64_t)};
      detail::is_inside(at, result.bytes, direct().size()) &&
      !state_->endpoint->has(detail::EndpointState::queues_writes) &&
      detail::apply_atomic(base_ + at, op, result.previous)) {
    return result;
  }
  return run(state_, Kind::atomic, at, {}, op, timeout);
}

Request Remote::prepare_write(std::uint64_t at, const LastingBlocks& blocks) const {
  return prepare(*this, state_, Kind::write, at, blocks.list());
}

Request Remote::prepare_read(std::uint64_t at, const LastingBlocks& blocks) const {
  return prepare(*this, state_, Kind::read, at, blocks.list());
}

Request Remote::prepare_atomic(std::uint64_t at, AtomicOp op) const {
  return prepare(*this, state_, Kind::atomic, at, {}, op);
}

std::span<const std::byte> Remote::view() const {
  if (!detail::allows(static_cast<Access>(rights_->load(std::memory_order_relaxed) & 0xff), Access::read)) return {};
  const detail::Source::Guard guard(*state_->endpoint);
  return state_->mapping->view();
}

std::span<std::byte> Remote::direct() const noexcept {
  const auto rights = static_cast<Access>(rights_->load(std::memory_order_relaxed) & 0xff);
  return detail::allows(rights, Access::read_write) ? std::span(base_, size_) : std::span<std::byte>();
}

}  // namespace hetcomm
