// Copying long runs into and out of a shared ring, where most lines are in the other CPU's cache. A loop of loads and
// stores waits for them one after another.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>

#include "base/blocks.hpp"
#include "os/prefetch.hpp"

namespace hetcomm::detail {

/// Calls `fetch(offset)` well before it copies that cache line.
inline void copy_fetching(std::byte* to, const std::byte* from, std::size_t size, auto fetch) noexcept {
  constexpr std::size_t step = 64;
  constexpr std::size_t lead = 32 * step;
  for (std::size_t first = 0; first < std::min(lead, size); first += step) fetch(first);
  std::size_t at = 0;
  for (; at + step <= size; at += step) {
    if (at + lead < size) fetch(at + lead);
    std::memcpy(to + at, from + at, step);
  }
  if (at != size) std::memcpy(to + at, from + at, size - at);
}

inline void copy_from_ring(std::byte* to, const std::byte* ring, std::size_t size) noexcept {
  copy_fetching(to, ring, size, [=](std::size_t at) { __builtin_prefetch(ring + at); });
}

inline void copy_to_ring(std::byte* ring, const std::byte* from, std::size_t size) noexcept {
  copy_fetching(ring, from, size, [=](std::size_t at) { os::prefetch_for_writing(ring + at); });
}

/// Finds the fastest of three ways to fill a ring. Which that is depends on the processor, on whether the reader has
/// let go of the last lap, and on whether the two share a cache. Threads move, so the start of every lap tries all
/// three.
class CopyTrials {
 public:
  static constexpr std::size_t trial_bytes = std::size_t{16} << 10;

  enum Way : std::uint8_t {
    fetching,  ///< `copy_to_ring`.
    plain,     ///< `memcpy`, which on some processors overwrites whole lines without fetching them.
    uncached   ///< Round the caches, which is up to seven times as fast between CPUs that share none.
  };

  /// The way that the write at `place` in the ring is to try, if any. Each write asks once.
  std::optional<Way> trial_at(std::size_t place) noexcept;
  void record(Way way, float nanoseconds_per_byte) noexcept { costs_[way] = nanoseconds_per_byte; }
  [[nodiscard]] Way fastest_for(std::size_t size) const noexcept;

 private:
  std::array<float, 3> costs_{};
  std::optional<Way> last_trial_;  // Of the last write.
};

/// Fills a ring in the way that its trials have found fastest.
class RingWriter {
 public:
  /// Fills `to`, which starts a cache line in the ring at `ring`, from the blocks at `offset`.
  void write(const std::byte* ring, std::span<std::byte> to, std::span<const Block> blocks,
             std::uint64_t offset) noexcept {
    to.size() <= longest_without_choice ? gather<copy_to_ring>(blocks, offset, to)
                                        : write_long(static_cast<std::size_t>(to.data() - ring), to, blocks, offset);
  }

 private:
  static constexpr std::size_t longest_without_choice = 2048;

  void write_long(std::size_t place, std::span<std::byte> to, std::span<const Block> blocks,
                  std::uint64_t offset) noexcept;

  CopyTrials trials_;
};

}  // namespace hetcomm::detail
