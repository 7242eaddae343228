#include "transport/verbs/accessor.hpp"

#include "base/blocks.hpp"
#include "channel/window.hpp"
#include "memory/device.hpp"

namespace hetcomm::detail::verbs {

using Kind = Operation::Kind;

bool Exposed::add(QueuePair& pair, Region& region, Grant& grant) {
  Registration registration;
  if (region.device()) {
    registration = register_device_memory(pair.domain(), region, flags_for(grant.access, pair.port()));
    if (!registration) return false;
  } else if (region.size() != 0) {
    registration =
        register_memory(pair.domain(), {region.address(), region.size()}, flags_for(grant.access, pair.port()));
  }
  const auto place = static_cast<std::uint32_t>(std::ranges::find(places_, false, &Place::taken) - places_.begin());
  if (place == places_.size()) places_.emplace_back();
  const Target target{address_of(region.address()), registration ? registration->rkey : 0, place};
  grant.detail = std::bit_cast<decltype(grant.detail)>(encode(target));
  places_[place] = {true, std::move(registration)};
  return true;
}

void Accessor::queue(AccessOperation& op) noexcept {
  op.cursor = op.index = 0;
  if (stopped_ == &op) stopped_ = nullptr;
  if (!op.registered && op.size > fragment_size) op.registered = link_.registry().covers(op);
  waiting_.push(op);
}

Status Accessor::check(const AccessOperation& op, const Target& target) const noexcept {
  if (target.place >= max_exposures) return Status::invalid_argument;
  // Relaxed: whoever learns of a withdrawal does so after the peer's adapter has confirmed this word.
  const std::uint64_t withdrawn = le64toh(link_.mailbox().withdrawn[target.place].load(std::memory_order_relaxed));
  if (op.window->grant.key <= withdrawn) return Status::invalid_argument;
  if (op.kind != Kind::atomic) return Status::ok;
  if (!link_.has_atomics()) return Status::unsupported;
  const bool valid =
      (target.address + op.at) % sizeof(std::uint64_t) == 0 && op.atomic.kind <= AtomicOp::Kind::compare_swap;
  return valid ? Status::ok : Status::invalid_argument;
}

bool Accessor::post() noexcept {
  bool moved = false;
  for (; !waiting_.empty() && !answers_.full(); moved = true) {
    auto& op = static_cast<AccessOperation&>(waiting_.front());
    const Target target = Target::of(op.window->grant);
    if (const Status status = check(op, target); status != Status::ok || op.size == 0) {
      if (op.index > link_.queues().completed()) break;
      waiting_.pop().finish(status);
    } else if (op.kind == Kind::atomic) {
      if (!link_.queues().can_stage()) break;
      post_atomic(op, target);
    } else if (!post_part(op, target)) {
      break;
    }
  }
  link_.queues().ring();
  return moved;
}

bool Accessor::post_part(AccessOperation& op, const Target& target) noexcept {
  WorkQueues& queues = link_.queues();
  const bool writes = op.kind == Kind::write;
  // A short write is copied even if it need not be, so that it ends at once and goes unsignalled.
  const bool direct = op.registered && (!writes || op.size > fragment_size || op.on_device);
  const std::uint64_t offset = op.cursor;
  std::uint64_t part = std::min<std::uint64_t>(op.size - offset, direct ? link_.longest() : fragment_size);
  if (direct ? queues.room() == 0 : !(writes ? queues.can_copy(part) : queues.can_stage())) return false;

  const bool awaited = direct || !writes;
  queues.add(writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, awaited).wr.rdma = {target.address + op.at + offset,
                                                                                target.key};
  std::span<std::byte> staged;
  if (direct) {
    part = queues.gather(link_.registry(), op.blocks, offset, part);
  } else if (writes) {
    gather(op.blocks, offset, queues.copy(part));
  } else {
    staged = queues.stage(part);
  }
  if (writes) last_write_ = queues.added();
  op.cursor += part;
  const bool last = op.cursor == op.size;
  if (last) waiting_.pop();
  if (awaited) {
    op.index = queues.added();
    answers_.push({op.index, &op, staged, offset, last});
  } else if (last) {
    last_copied_write_ = last_write_;
    op.finish(Status::ok, op.size, Route::buffered);
  }
  return true;
}

void Accessor::post_atomic(AccessOperation& op, const Target& target) noexcept {
  WorkQueues& queues = link_.queues();
  const AtomicOp& atomic = op.atomic;
  const bool adds = atomic.kind == AtomicOp::Kind::add;
  // Verbs has no plain swap. It is a compare-and-swap on the value last seen, until that is the one found.
  const std::uint64_t expected = atomic.kind == AtomicOp::Kind::swap ? op.previous : atomic.expected;
  queues.add(adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, true).wr.atomic = {
      target.address + op.at, adds ? atomic.value : expected, adds ? 0 : atomic.value, target.key};
  op.index = queues.added();
  answers_.push({op.index, &op, queues.stage(sizeof(std::uint64_t)), 0, true});
  waiting_.pop();
}

void Accessor::take(const Answer& answer) noexcept {
  AccessOperation& op = *answer.op;
  if (op.kind == Kind::atomic) {
    const std::uint64_t guess = op.previous;
    std::memcpy(&op.previous, answer.staged.data(), sizeof op.previous);
    if (op.atomic.kind != AtomicOp::Kind::swap || op.previous == guess)
      return op.finish(Status::ok, op.size, Route::direct);
    if (stopped_ != &op) waiting_.push(op);
    return;
  }
  scatter(op.blocks, answer.offset, answer.staged);
  if (answer.last && op.on_device && op.kind == Kind::read && !flush_adapter_writes(op.blocks)) {
    return op.finish(Status::failed);
  }
  if (answer.last) op.finish(Status::ok, op.size, answer.staged.empty() ? Route::direct : Route::buffered);
}

void Accessor::stop(Operation& op) noexcept {
  waiting_.remove(op);
  stopped_ = &op;
}

void Accessor::finish_all(Status status) noexcept {
  while (!answers_.empty()) {
    if (const Answer answer = answers_.pop(); answer.last) answer.op->finish(status);
  }
  waiting_.finish_all(status);
}

}  // namespace hetcomm::detail::verbs
