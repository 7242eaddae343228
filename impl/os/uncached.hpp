#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace hetcomm::os {

/// Writes whole cache lines to memory without fetching them first, where the CPU can. A later release store publishes
/// them as it would any others.
#ifdef __x86_64__
inline void copy_uncached(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t line = 64;
  const std::size_t first = std::min(size, -std::bit_cast<std::uintptr_t>(to) % line);
  const std::size_t end = size - (size - first) % line;
  std::memcpy(to, from, first);
  // NOLINTBEGIN(portability-simd-intrinsics)
#pragma GCC unroll 4
  for (std::size_t at = first; at < end; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  if (first != end) _mm_sfence();
  // NOLINTEND(portability-simd-intrinsics)
  std::memcpy(to + end, from + end, size - end);
}
#else
inline void copy_uncached(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::memcpy(to, from, size);
}
#endif

}  // namespace hetcomm::os
