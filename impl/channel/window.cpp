#include "channel/window.hpp"

#include "base/blocks.hpp"

namespace hetcomm::detail {

void access_mapped(AccessOperation& op, Channel& channel) noexcept {
  PeerMapping& mapping = *op.window->mapping;
  if (!mapping.enter(needed_for(op.kind))) {
    const Status status = channel.status();
    return op.finish(status == Status::ok ? Status::invalid_argument : status);
  }
  bool valid = is_inside(op.at, op.size, mapping.bytes.size());
  if (valid) {
    const auto target = mapping.bytes.subspan(op.at, op.size);
    if (op.kind == Operation::Kind::write) {
      gather(op.blocks, 0, target);
    } else if (op.kind == Operation::Kind::read) {
      scatter(op.blocks, 0, target);
    } else {
      valid = apply_atomic(target.data(), op.atomic, op.previous);
    }
  }
  mapping.leave();
  valid ? op.finish(Status::ok, op.size, Route::mapped) : op.finish(Status::invalid_argument);
}

bool apply_atomic(std::byte* address, const AtomicOp& op, std::uint64_t& previous) noexcept {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(std::uint64_t) != 0) return false;
  // Sequentially consistent: it publishes earlier writes to whoever reads the word with acquire (R5).
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(address));
  switch (op.kind) {
    case AtomicOp::Kind::add:
      previous = word.fetch_add(op.value);
      return true;
    case AtomicOp::Kind::swap:
      previous = word.exchange(op.value);
      return true;
    case AtomicOp::Kind::compare_swap:
      previous = op.expected;
      word.compare_exchange_strong(previous, op.value);
      return true;
  }
  return false;
}

}  // namespace hetcomm::detail
