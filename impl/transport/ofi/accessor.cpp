#include "transport/ofi/accessor.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "access/exposures.hpp"
#include "base/blocks.hpp"
#include "channel/window.hpp"

namespace hetcomm::detail::ofi {
namespace {

using Kind = Operation::Kind;

constexpr std::size_t staging_size = std::size_t{1} << 20;
constexpr std::size_t largest_chunk = staging_size / 4;
constexpr std::size_t most_chunks = 64;
constexpr std::size_t chunk_alignment = 64;

struct AtomicWords {
  std::uint64_t value;
  std::uint64_t expected;
  std::uint64_t previous;
};

}  // namespace

Accessor::Accessor(Port& port, bool has_atomics) : port_(port), has_atomics_(has_atomics), revoked_(max_exposures) {}

void Accessor::attach(const Grant& grant) {
  const Target target = Target::of(grant);
  if (target.checksum != Target::checksum_of(grant) || target.slot >= max_exposures) {
    throw Error(Status::invalid_argument, "that token is damaged; pass on all of its bytes unchanged");
  }
  if (staging_) return;
  chunks_.resize(most_chunks);
  staging_.emplace(port_, staging_size);
}

bool Accessor::revoke(const Packet& notice) noexcept {
  if (notice.header.note >= max_exposures || notice.payload.size() != sizeof(Grant::key)) return false;
  WireReader{notice.payload}(revoked_[notice.header.note]);
  return true;
}

bool Accessor::is_in_doubt() const noexcept {
  return retired_ != posted_ && chunk(retired_).grant_key <= revoked_[chunk(retired_).slot];
}

void Accessor::start(AccessOperation& op) noexcept {
  op.index = ++started_;
  op.cursor = 0;
  if (op.kind == Kind::write) last_write_ = started_;
  queue_.push(op);
  advance();
}

bool Accessor::retire_completed() noexcept {
  bool moved = false;
  for (; retired_ != posted_ && !chunk(retired_).work.pending; moved = true) retire(chunk(retired_++));
  if (retired_ == posted_) staging_begin_ = staging_end_ = 0;  // Stays in the part that is in the cache.
  return moved;
}

bool Accessor::advance() noexcept {
  bool moved = retire_completed();
  while (!queue_.empty() && post_next(static_cast<AccessOperation&>(queue_.front()))) moved = true;
  return moved;
}

Status Accessor::objection_to(const AccessOperation& op, const Target& target) const noexcept {
  if (op.window->grant.key <= revoked_[target.slot]) return Status::invalid_argument;
  if (op.kind != Kind::atomic) return Status::ok;
  if (!has_atomics_) return Status::unsupported;
  return target.misalignment == 0 ? Status::ok : Status::invalid_argument;
}

bool Accessor::post_next(AccessOperation& op) noexcept {
  const Grant& grant = op.window->grant;
  const Target target = Target::of(grant);
  if (const Status objection = objection_to(op, target); objection != Status::ok || op.size == 0) {
    abandon(op);
    op.finish(objection);
    return true;
  }
  // Providers order neither the effects of different kinds of access nor, for most sizes, their bytes (R5).
  if (op.kind == Kind::atomic && retired_ < posted_writes_end_) return false;

  const std::size_t size =
      std::min({op.size - op.cursor, largest_chunk, port_.provider().info().ep_attr->max_msg_size});
  const std::size_t room = (size + chunk_alignment - 1) / chunk_alignment * chunk_alignment;
  const std::size_t until_wrap = staging_size - staging_end_ % staging_size;
  const std::uint64_t begin = staging_end_ + (room > until_wrap ? until_wrap : 0);
  if (posted_ - retired_ == chunks_.size() || begin + room - staging_begin_ > staging_size) return false;

  Chunk& next = chunk(posted_);
  next = {.op = op.kind == Kind::write ? nullptr : &op,
          .kind = op.kind,
          .number = op.index,
          .offset = op.cursor,
          .bytes = {staging_->data() + begin % staging_size, size},
          .staging_end = begin + room,
          .grant_key = grant.key,
          .slot = target.slot};
  if (op.kind == Kind::write) gather(op.blocks, op.cursor, next.bytes);
  if (!port_.transmit(next.work, [&] { return post(next, op, target); })) return false;
  ++posted_;
  staging_end_ = next.staging_end;
  op.cursor += size;
  if (op.kind == Kind::write) posted_writes_end_ = posted_;
  if (op.cursor < op.size) return true;
  queue_.pop();
  if (op.kind == Kind::write) {
    last_ok_write_ = op.index;
    op.finish(Status::ok, op.size, Route::buffered);
  }
  return true;
}

ssize_t Accessor::post(Chunk& next, const AccessOperation& op, const Target& target) noexcept {
  fid_ep* const endpoint = port_.endpoint();
  void* local = staging_->descriptor();
  const std::uint64_t address = target.base + op.at + op.cursor;
  if (op.kind == Kind::read) {
    return ::fi_read(endpoint, next.bytes.data(), next.bytes.size(), local, port_.peer(), address, target.key,
                     &next.work);
  }
  if (op.kind == Kind::write) {
    const iovec from{next.bytes.data(), next.bytes.size()};
    const fi_rma_iov to{address, next.bytes.size(), target.key};
    const fi_msg_rma write{&from, &local, 1, port_.peer(), &to, 1, &next.work, 0};
    // By default a write completes once it has left, which would tell `flush` nothing.
    return ::fi_writemsg(endpoint, &write, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  }
  static_assert(sizeof(AtomicWords) <= chunk_alignment);
  auto& [value, expected, previous] = *new (next.bytes.data()) AtomicWords{op.atomic.value, op.atomic.expected, 0};
  if (op.atomic.kind == AtomicOp::Kind::compare_swap) {
    return ::fi_compare_atomic(endpoint, &value, 1, local, &expected, local, &previous, local, port_.peer(), address,
                               target.key, FI_UINT64, FI_CSWAP, &next.work);
  }
  return ::fi_fetch_atomic(endpoint, &value, 1, local, &previous, local, port_.peer(), address, target.key, FI_UINT64,
                           op.atomic.kind == AtomicOp::Kind::add ? FI_SUM : FI_ATOMIC_WRITE, &next.work);
}

void Accessor::retire(const Chunk& done) noexcept {
  staging_begin_ = done.staging_end;
  AccessOperation* const op = done.op;
  if (op == nullptr) return;
  if (done.kind == Kind::read) {
    scatter(op->blocks, done.offset, done.bytes);
  } else {
    op->previous = reinterpret_cast<const AtomicWords*>(done.bytes.data())->previous;
  }
  if (done.offset + done.bytes.size() == op->size) op->finish(Status::ok, op->size, Route::buffered);
}

void Accessor::abandon(Operation& op) noexcept {
  queue_.remove(op);
  for (std::uint64_t each = retired_; each != posted_; ++each) {
    if (chunk(each).op == &op) chunk(each).op = nullptr;
  }
}

bool Accessor::finish_all(Status status) noexcept {
  if (idle()) return false;
  bool was_reading = false;
  for (; retired_ != posted_; ++retired_) {
    const Chunk& each = chunk(retired_);
    was_reading |= each.kind == Kind::read;
    has_lost_writes_ |= each.kind == Kind::write && each.work.pending && each.number <= last_ok_write_;
    if (each.op != nullptr && each.offset + each.bytes.size() == each.op->size) each.op->finish(status);
  }
  // On shm it is the target that carries a read out, whenever it next runs.
  if (was_reading && port_.provider().is_shm()) staging_->condemn();
  queue_.finish_all(status);
  return true;
}

}  // namespace hetcomm::detail::ofi
