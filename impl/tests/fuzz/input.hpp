#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <source_location>
#include <span>

namespace hetcomm::fuzz {

/// Hands out a fuzzer's bytes, and zeros once they have run out.
class Input {
 public:
  Input(const std::uint8_t* data, std::size_t size) : rest_(std::as_bytes(std::span(data, size))) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::size_t size() const { return rest_.size(); }

  std::span<const std::byte> bytes(std::size_t most) {
    const auto taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class T>
  T value() {
    T result{};
    const auto taken = bytes(sizeof(T));
    std::ranges::copy(taken, reinterpret_cast<std::byte*>(&result));
    return result;
  }

 private:
  std::span<const std::byte> rest_;
};

inline void check(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "fuzz: the check at %s:%u failed\n", where.file_name(), where.line());
  std::abort();
}

}  // namespace hetcomm::fuzz
