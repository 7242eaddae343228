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

/// How an attempt ends to take a receive back from the message that is coming into it.
enum class Detached : std::uint8_t {
  yes,        ///< The message is kept for the next receive.
  not_now,    ///< Nothing has changed: the receive must stay for now.
  truncated,  ///< The caller takes the receive off its queue, and calls `Reassembly::disown`.
  hopeless    ///< There is no memory, and nothing more arrives. The caller ends the connection as `failed`.
};

/// The start of a message, kept for the next receive when the one that it came into is taken back (R6).
/// It grows in chunks, so it is never copied to grow, and never much longer than what has arrived.
class SavedPrefix {
 public:
  SavedPrefix() noexcept = default;
  /// For a real-time endpoint: its first chunks are in `storage`, and it allocates more only to keep a message whole.
  explicit SavedPrefix(std::span<std::byte> storage) noexcept : storage_(storage) {}
  static constexpr std::size_t real_time_storage = std::size_t{2} << 20;

  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  /// A device has failed to give back bytes that it had.
  [[nodiscard]] bool is_spoiled() const noexcept { return is_spoiled_; }

  /// Saves from a receive that is to be taken back, when `arrived` of the message's `length` bytes have come.
  /// A blocking one stays while a long message comes as fast as it could be saved, since that spares a copy of it.
  template <class Fill>
  Detached save(const Operation& op, std::uint64_t arrived, std::uint64_t length, Fill fill) noexcept {
    const Detached outcome = decide(op, arrived, length);
    if (outcome == Detached::yes) extend(arrived, fill);
    return outcome;
  }

  /// Makes room for `size` bytes in all. False if there is no memory.
  [[nodiscard]] bool reserve(std::uint64_t size, std::uint64_t length) noexcept;

  /// Grows to `size`, which is reserved, by calling `fill(offset, bytes)` for each new part. One that fails spoils it.
  template <class Fill>
  void extend(std::uint64_t size, Fill fill) noexcept {
    is_spoiled_ |= !for_each_part(std::exchange(size_, size), size, fill);
  }

  /// Copies as much as `limit` allows into the start of the blocks. False if a device fails to copy.
  [[nodiscard]] bool copy_to(std::span<const Block> blocks, std::uint64_t limit) const noexcept;

 private:
  static constexpr std::size_t chunk_size = std::size_t{1} << 20;
  static_assert(real_time_storage % chunk_size == 0);

  template <class Visit>
  bool for_each_part(std::uint64_t from, std::uint64_t to, Visit visit) const noexcept {
    while (from < to) {
      const std::size_t offset = from % chunk_size;
      std::byte* const start =
          from < storage_.size() ? &storage_[from] : chunks_[(from - storage_.size()) / chunk_size].get() + offset;
      const std::span part(start, std::min<std::uint64_t>(chunk_size - offset, to - from));
      if (!visit(from, part)) return false;
      from += part.size();
    }
    return true;
  }
  Detached decide(const Operation& op, std::uint64_t arrived, std::uint64_t length) noexcept;
  bool keeps_pace(std::uint64_t arrived, os::Time now) noexcept;

  std::span<std::byte> storage_;
  std::vector<std::unique_ptr<std::byte[]>> chunks_;  // Those that follow it.
  std::uint64_t size_ = 0;
  bool is_spoiled_ = false;

  // When a blocking receive was first kept past its timeout, and how much had arrived by then.
  os::Time overrun_since_ = os::never;
  std::uint64_t arrived_before_overrun_ = 0;
  bool is_slow_ = false;
  // When more was last seen to have arrived, while there was no memory.
  os::Time moved_at_;
  std::uint64_t arrived_when_moved_ = UINT64_MAX;
};

}  // namespace hetcomm::detail
