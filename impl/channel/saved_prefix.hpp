#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "channel/operation.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// The start of a message, kept for the next receive when the one that it came into is taken back (R6).
/// It grows in chunks, so it is never copied to grow, and never much longer than what has arrived.
class SavedPrefix {
 public:
  enum class Verdict : std::uint8_t {
    save,    ///< There is room for all that has arrived.
    go_on,   ///< The receive must stay for now.
    give_up  ///< There is no memory, and nothing more arrives.
  };

  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

  /// Decides for a receive that is to be taken back, when `arrived` of the message's `length` bytes have come.
  /// A blocking one stays while a long message comes as fast as it could be saved, since that spares a copy of it.
  Verdict decide(const Operation& op, std::uint64_t arrived, std::uint64_t length) noexcept;

  /// Makes room for `size` bytes in all. False if there is no memory.
  [[nodiscard]] bool reserve(std::uint64_t size, std::uint64_t length) noexcept;

  /// Grows to `size`, which is reserved, by calling `fill(offset, bytes)` for each new part. False if any call says so.
  template <class Fill>
  bool extend(std::uint64_t size, Fill fill) noexcept {
    return for_each_part(std::exchange(size_, size), size, fill);
  }

  /// Copies as much as `limit` allows into the start of the blocks. False if a device fails to copy.
  [[nodiscard]] bool copy_to(std::span<const Block> blocks, std::uint64_t limit) const noexcept;

 private:
  static constexpr std::size_t chunk_size = std::size_t{1} << 20;

  template <class Visit>
  bool for_each_part(std::uint64_t from, std::uint64_t to, Visit visit) const noexcept {
    while (from < to) {
      const std::size_t offset = from % chunk_size;
      const std::span part(chunks_[from / chunk_size].get() + offset,
                           std::min<std::uint64_t>(chunk_size - offset, to - from));
      if (!visit(from, part)) return false;
      from += part.size();
    }
    return true;
  }
  bool keeps_pace(std::uint64_t arrived, os::Time now) noexcept;

  std::vector<std::unique_ptr<std::byte[]>> chunks_;
  std::uint64_t size_ = 0;

  // When a blocking receive was first kept past its timeout, and how much had arrived by then.
  os::Time overrun_since_ = os::never;
  std::uint64_t arrived_before_overrun_ = 0;
  bool is_slow_ = false;
  // When more was last seen to have arrived, while there was no memory.
  os::Time moved_at_;
  std::uint64_t arrived_when_moved_ = UINT64_MAX;
};

}  // namespace hetcomm::detail
