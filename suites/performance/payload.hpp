// Making and checking payloads, outside the timing, and touching them inside it.
#pragma once

#include <cstdint>
#include <cstring>

#include "performance/stack.hpp"

namespace hetbench {

/// Fills with a pattern that differs from word to word and from key to key.
void fill_pattern(Bytes bytes, std::uint64_t key);

/// Throws, naming the first wrong byte, unless the bytes from `first` on are those of `fill_pattern`.
void check_pattern(ConstBytes bytes, std::uint64_t key, std::size_t first = 0);

/// Mixes `part` into `key`.
constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t part) {
  const std::uint64_t product = (key + part + 1) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

/// Writes every byte, as fast as the C library can. `value` must not be 0xff.
inline void produce(Bytes bytes, std::uint8_t value) { std::memset(bytes.data(), value, bytes.size()); }

/// Reads every byte that `produce` wrote, as fast as the C library can: by looking for one that is not there.
inline void consume(ConstBytes bytes) {
  if (std::memchr(bytes.data(), 0xff, bytes.size()) != nullptr) [[unlikely]] {
    throw std::runtime_error("wrong data: a payload holds a byte that was never sent");
  }
}

/// Reads one byte of each cache line of a payload of any content, which brings all of it to this CPU.
inline void read_through(Bytes bytes) {
  const volatile std::byte* const data = bytes.data();
  for (std::size_t at = 0; at < bytes.size(); at += 64) [[maybe_unused]]
    const std::byte read = data[at];
}

}  // namespace hetbench
