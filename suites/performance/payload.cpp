#include "performance/payload.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace hetbench {
namespace {

/// Calls `visit(offset, piece)` with each successive piece of the first `size` bytes of a pattern.
template <class Visit>
void for_each_piece(std::size_t size, std::uint64_t key, Visit visit) {
  std::array<std::uint64_t, 512> words;
  std::uint64_t word = mix(key, size);
  for (std::size_t offset = 0; offset < size; offset += sizeof words) {
    const std::size_t length = std::min(sizeof words, size - offset);
    for (std::size_t index = 0; index * 8 < length; ++index) words[index] = word += 0x9e3779b97f4a7c15;
    visit(offset, std::as_bytes(std::span(words)).first(length));
  }
}

}  // namespace

void fill_pattern(Bytes bytes, std::uint64_t key) {
  for_each_piece(bytes.size(), key, [&](std::size_t offset, std::span<const std::byte> piece) {
    std::memcpy(bytes.data() + offset, piece.data(), piece.size());
  });
}

void check_pattern(ConstBytes bytes, std::uint64_t key, std::size_t first) {
  for_each_piece(bytes.size(), key, [&](std::size_t offset, std::span<const std::byte> piece) {
    const std::size_t skipped = std::min(piece.size(), first - std::min(first, offset));
    const auto expected = piece.subspan(skipped);
    const std::byte* found = bytes.data() + offset + skipped;
    if (std::memcmp(found, expected.data(), expected.size()) == 0) return;
    const std::byte* wrong = std::mismatch(expected.begin(), expected.end(), found).second;
    throw std::runtime_error("wrong data at byte " + std::to_string(wrong - bytes.data()) + " of " +
                             std::to_string(bytes.size()));
  });
}

}  // namespace hetbench
