#include "protocol/rdma_initiator.hpp"

#include "base/blocks.hpp"
#include "channel/window.hpp"
#include "memory/device.hpp"

namespace hetcomm::detail::protocol {
namespace {

using Kind = Operation::Kind;

constexpr std::size_t most_chunks = 256;
constexpr std::size_t chunk_alignment = 64;

}  // namespace

RdmaInitiator::RdmaInitiator(Registry& registry, const std::uint64_t& messages)
    : registry_(registry),
      rdma_(registry.rdma()),
      traits_(registry.traits()),
      messages_(messages),
      chunks_(most_chunks) {
  if (traits_.is_offloaded) open();
}

void RdmaInitiator::open() {
  if (!registration_) registration_ = rdma_.register_memory(pages_.emplace(traits_.bounce_size).bytes(), Access::write);
}

void RdmaInitiator::queue(AccessOperation& op) noexcept {
  op.state<State>() = {.number = ++started_};
  if (op.kind == Kind::write) last_write_ = started_;
  queue_.push(op);
}

std::uint64_t RdmaInitiator::ordered() noexcept {
  if (!traits_.is_offloaded && !chunks_.empty()) return chunks_.front().number - 1;
  return queue_.empty() ? started_ : queue_.front().state<State>().number - 1;
}

bool RdmaInitiator::is_withdrawn(const Exposure& grant) const noexcept {
  // Relaxed: whoever learns of a withdrawal does so after this word has been written.
  return grant.key <= le64toh(traits_.mailbox->withdrawn[grant.slot].load(std::memory_order_relaxed));
}

Status RdmaInitiator::objection_to(const AccessOperation& op, const RdmaGrant& grant) const noexcept {
  if (is_withdrawn({op.window->grant.key, grant.slot})) return Status::invalid_argument;
  if (op.kind != Kind::atomic) return Status::ok;
  if (!traits_.has_atomics) return Status::unsupported;
  const bool is_valid =
      (grant.misalignment + op.at) % sizeof(std::uint64_t) == 0 && op.atomic.kind <= AtomicOp::Kind::compare_swap;
  return is_valid ? Status::ok : Status::invalid_argument;
}

bool RdmaInitiator::retire_and_post() noexcept {
  bool moved = retire_completed();
  if (queue_.empty()) return moved;
  while (!queue_.empty() && post_next(static_cast<AccessOperation&>(queue_.front()))) moved = true;
  rdma_.submit();
  return moved;
}

std::optional<Rdma::Transfer> RdmaInitiator::bounce(Kind kind, std::size_t size, RemoteMemory remote) noexcept {
  const std::size_t capacity = traits_.bounce_size;
  const std::size_t room = (size + chunk_alignment - 1) / chunk_alignment * chunk_alignment;
  const std::size_t until_wrap = capacity - bounce_end_ % capacity;
  const std::uint64_t begin = bounce_end_ + (room > until_wrap ? until_wrap : 0);
  if (!has_room() || begin + room - bounce_begin_ > capacity) return std::nullopt;
  bounce_end_ = begin + room;
  // A write is over for its caller. Yet some must be awaited, or the room that they take would never come back.
  const bool is_awaited = kind != Kind::write || !traits_.is_offloaded || unawaited_ >= most_chunks / 4 ||
                          bounce_end_ - bounce_awaited_ >= capacity / 4;
  return {
      {kind, registration_.handle.get(), pages_->bytes().subspan(begin % capacity, size), remote, is_awaited, true}};
}

Ticket RdmaInitiator::post(Chunk chunk) noexcept {
  chunk.bounce_end = bounce_end_;
  chunk.ticket = rdma_.post(chunk.transfer);
  unawaited_ = chunk.transfer.is_awaited ? 0 : unawaited_ + 1;
  if (chunk.transfer.is_awaited) {
    last_awaited_ = chunk.ticket;
    bounce_awaited_ = bounce_end_;
  }
  if (chunk.transfer.kind == Kind::write) {
    last_written_ = chunk.ticket;
    is_unconfirmed_ = traits_.is_offloaded;
  }
  return chunks_.push(chunk).ticket;
}

bool RdmaInitiator::post_next(AccessOperation& op) noexcept {
  auto& state = op.state<State>();
  const RdmaGrant grant = RdmaGrant::of(op.window->grant);
  if (const Status objection = objection_to(op, grant); objection != Status::ok || op.size == 0) {
    if (is_with_adapter(op)) return false;
    forget(op);
    op.finish(objection);
    return true;
  }
  // Only an adapter orders the effects of different kinds of access (R5).
  if (!has_room() || (op.kind == Kind::atomic && !traits_.is_offloaded && last_written_ > rdma_.completed()))
    return false;

  // A short write is copied even if it need not be, so that it ends at once.
  const bool is_direct = traits_.is_offloaded && (op.on_device || registry_.reaches(op));
  const RemoteMemory remote = grant.memory + (op.at + state.posted);
  const std::uint64_t left = op.size - state.posted;
  const std::size_t part = std::min<std::uint64_t>({left, traits_.bounce_size / 4, traits_.max_transfer});
  const std::optional<Rdma::Transfer> transfer =
      is_direct ? registry_.transfer(op.kind, op.blocks, state.posted, left, remote)
                : bounce(op.kind, op.kind == Kind::atomic ? sizeof(Rdma::AtomicWords) : part, remote);
  if (!transfer) return false;
  const bool is_copied_write = op.kind == Kind::write && !is_direct;
  if (is_copied_write) gather(op.blocks, state.posted, transfer->local);
  if (op.kind == Kind::atomic) {
    // Without a swap, it is a compare-and-swap on the value last seen, until that is the one found.
    const bool retries = op.atomic.kind == AtomicOp::Kind::swap && !traits_.has_swap;
    new (transfer->local.data())
        Rdma::AtomicWords{0, retries ? AtomicOp::compare_swap(op.previous, op.atomic.value) : op.atomic};
  }
  const Ticket ticket = post(
      {*transfer, is_copied_write ? nullptr : &op, state.number, state.posted, {op.window->grant.key, grant.slot}});
  if (is_direct) state.ticket = ticket;
  state.posted += is_direct ? transfer->local.size() : part;
  if (state.posted < op.size) return true;
  queue_.pop();
  if (is_copied_write && !traits_.is_offloaded && rdma_.room(false) == 0) {
    chunks_[chunks_.size() - 1].op = &op;  // It may not have left, and were it finished, nobody might poll again.
  } else if (is_copied_write) {
    last_ok_write_ = ticket;
    message_after_write_ = messages_;
    op.finish(Status::ok, op.size, Route::buffered);
  }
  return true;
}

bool RdmaInitiator::retire_completed() noexcept {
  bool moved = false;
  for (const Ticket completed = rdma_.completed(); !chunks_.empty() && chunks_.front().ticket <= completed;) {
    retire(chunks_.pop());
    moved = true;
  }
  if (chunks_.empty()) bounce_begin_ = bounce_end_ = bounce_awaited_ = 0;  // Stays in the part that is in the cache.
  return moved;
}

void RdmaInitiator::retire(const Chunk& chunk) noexcept {
  const Rdma::Transfer& transfer = chunk.transfer;
  bounce_begin_ = chunk.bounce_end;
  if (chunk.number == 0 && transfer.kind == Kind::read) WireReader{transfer.local}(claimed_);
  if (chunk.op == nullptr) return;
  AccessOperation& op = *chunk.op;
  if (op.kind == Kind::atomic) {
    const auto& words = *reinterpret_cast<const Rdma::AtomicWords*>(transfer.local.data());
    op.previous = words.previous;
    if (words.op.kind != op.atomic.kind && words.previous != words.op.expected) return queue(op);
  } else if (op.kind == Kind::read && transfer.is_copy) {
    scatter(op.blocks, chunk.offset, transfer.local);
  }
  if (chunk.offset + transfer.local.size() < op.size) return;
  if (op.on_device && op.kind == Kind::read && !flush_adapter_writes(op.blocks)) return op.finish(Status::failed);
  const bool is_direct = op.kind == Kind::atomic ? traits_.is_offloaded : !transfer.is_copy;
  op.finish(Status::ok, op.size, is_direct ? Route::direct : Route::buffered);
}

void RdmaInitiator::forget(Operation& op) noexcept {
  queue_.remove(op);
  for (std::size_t index = 0; index < chunks_.size(); ++index) {
    if (chunks_[index].op == &op) chunks_[index].op = nullptr;
  }
}

bool RdmaInitiator::finish_all(Status status) noexcept {
  const bool any = retire_completed() || !chunks_.empty();
  while (!chunks_.empty()) {
    const Chunk& chunk = chunks_.pop();
    if (chunk.transfer.kind == Kind::read && traits_.reads_outlive_stop) pages_->condemn();
    if (chunk.op != nullptr && chunk.offset + chunk.transfer.local.size() >= chunk.op->size) chunk.op->finish(status);
  }
  last_awaited_ = 0;
  return queue_.finish_all(status) || any;
}

bool RdmaInitiator::has_lost_writes(std::uint64_t peer_received) const noexcept {
  // An adapter's writes are mostly not awaited, but a later message that the peer has received vouches for them too.
  return last_ok_write_ > rdma_.completed() && !(traits_.is_offloaded && peer_received > message_after_write_);
}

// An acknowledgement may leave the peer's adapter before the bytes are in its memory. The answer to a read may not.
bool RdmaInitiator::confirm() noexcept {
  retire_completed();
  if (!is_unconfirmed_) return confirmation_ <= rdma_.completed();
  if (const auto read = bounce(Kind::read, sizeof claimed_, traits_.peer_mailbox + offsetof(Mailbox, claimed))) {
    confirmation_ = post({*read});
    is_unconfirmed_ = false;
  }
  rdma_.submit();
  return false;
}

bool RdmaInitiator::write_mailbox(std::size_t offset, std::uint64_t value) noexcept {
  const std::optional<Rdma::Transfer> write = bounce(Kind::write, sizeof value, traits_.peer_mailbox + offset);
  if (!write) return false;
  WireWriter{write->local}(value);
  post({*write});
  return true;
}

}  // namespace hetcomm::detail::protocol
