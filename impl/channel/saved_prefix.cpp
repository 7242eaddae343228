#include "channel/saved_prefix.hpp"

#include <new>

#include "channel/copier.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Up to this length a second copy costs little, and timeouts are kept exactly.
constexpr std::uint64_t longest_cheap_message = std::uint64_t{32} << 20;
// Covers a sender that has lost its CPU for a few time slices. It is spent once for each message.
constexpr auto overrun_allowance = 50ms;
// With no memory, a message that does not move for this long ends the endpoint.
constexpr auto stall_limit = 500ms;

}  // namespace

Detached SavedPrefix::decide(const Operation& op, std::uint64_t arrived, std::uint64_t length) noexcept {
  const os::Time now = os::Clock::now();
  const bool is_cheap = length <= longest_cheap_message && (storage_.empty() || arrived <= storage_.size());
  if (op.blocking && !is_cheap && length <= op.size && keeps_pace(arrived, now)) {
    return Detached::not_now;
  }
  if (reserve(arrived, length)) {
    arrived_when_moved_ = UINT64_MAX;
    return Detached::yes;
  }
  if (std::exchange(arrived_when_moved_, arrived) != arrived) moved_at_ = now;
  return op.blocking && now - moved_at_ >= stall_limit ? Detached::hopeless : Detached::not_now;
}

bool SavedPrefix::keeps_pace(std::uint64_t arrived, os::Time now) noexcept {
  if (overrun_since_ == os::never) {
    overrun_since_ = now;
    arrived_before_overrun_ = arrived;
  }
  const auto earned = time_to_move(arrived - arrived_before_overrun_);
  is_slow_ = is_slow_ || now - overrun_since_ > overrun_allowance + earned;
  return !is_slow_;
}

bool SavedPrefix::reserve(std::uint64_t size, std::uint64_t length) noexcept try {
  for (std::uint64_t room = storage_.size() + chunks_.size() * chunk_size; room < size; room += chunk_size) {
    chunks_.push_back(std::make_unique_for_overwrite<std::byte[]>(std::min<std::uint64_t>(chunk_size, length - room)));
  }
  return true;
} catch (const std::bad_alloc&) {
  // The application needs the rest more.
  chunks_.resize((size_ - std::min<std::uint64_t>(size_, storage_.size()) + chunk_size - 1) / chunk_size);
  return false;
}

bool SavedPrefix::copy_to(std::span<const Block> blocks, std::uint64_t limit) const noexcept {
  return for_each_part(0, std::min(size_, limit), [&](std::uint64_t offset, std::span<const std::byte> part) {
    return scatter_now(blocks, offset, part);
  });
}

}  // namespace hetcomm::detail
