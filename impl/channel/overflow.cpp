#include "channel/overflow.hpp"

#include <algorithm>

#include "channel/operation.hpp"

namespace hetcomm::detail {

void Overflow::enlarge(Operation& op, std::uint64_t length) noexcept try {
  if (has_failed_) return;
  rest_.resize(length - std::min<std::uint64_t>(length, blocks_[0].size()));
  blocks_[1] = rest_;
  op.blocks = blocks_;
  op.only = nullptr;
  op.size = length;
} catch (const std::exception&) {
  has_failed_ = true;
}

void Overflow::trim(const Operation& op) noexcept {
  has_failed_ = false;
  // A caller that polls for a long message would otherwise have its room zeroed again for each call.
  if (op.status == Status::timed_out || op.status == Status::cancelled) return;
  const std::uint64_t received = std::min(op.bytes, op.size);
  rest_.resize(received - std::min<std::uint64_t>(received, blocks_[0].size()));
}

}  // namespace hetcomm::detail
