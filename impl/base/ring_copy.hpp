// Copying long runs into and out of a shared ring, where most lines are in the other CPU's cache. `memcpy` waits for
// them one after another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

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

/// Fills a ring in the faster of two ways. Where the reader has let go of the last lap, or shares a cache with the
/// writer, that is through the caches; otherwise going round them is up to seven times as fast. Threads move, so the
/// start of every lap is written and timed in both ways.
class RingWriter {
 public:
  static constexpr std::size_t trial_bytes = std::size_t{16} << 10;

  /// Fills `to`, which starts a cache line in the ring at `ring`, from the blocks at `offset`.
  void write(const std::byte* ring, std::span<std::byte> to, std::span<const Block> blocks,
             std::uint64_t offset) noexcept {
    to.size() < shortest_choice ? gather<copy_to_ring>(blocks, offset, to)
                                : write_long(static_cast<std::size_t>(to.data() - ring), to, blocks, offset);
  }

 private:
  static constexpr std::size_t shortest_choice = 4096;

  void write_long(std::size_t place, std::span<std::byte> to, std::span<const Block> blocks,
                  std::uint64_t offset) noexcept;

  // Nanoseconds for a byte, in the last trial.
  float through_caches_ = 0;
  float round_caches_ = 0;
  bool round_trial_due_ = false;
};

}  // namespace hetcomm::detail
