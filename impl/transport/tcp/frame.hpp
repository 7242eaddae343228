// A message on a byte stream: a header, then its bytes in pieces, each followed by a mark. An empty message has one
// empty piece. A sender that gives up fills the current piece with zeros and marks it withdrawn, so it lets go of the
// application's memory at once and the receiver never delivers the message (R6).
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace hetcomm::detail::tcp {

struct FrameHeader {
  std::uint64_t length = 0;
  std::uint32_t note = 0;

  static constexpr std::size_t wire_size = 12;
  void fields(auto& io) { io(length, note); }
};

inline constexpr std::byte mark_good{0xa5};
inline constexpr std::byte mark_withdrawn{0x5a};

/// The size of the next piece, when `remaining` bytes of the message are left.
constexpr std::size_t piece_size(std::uint64_t remaining) noexcept {
  return static_cast<std::size_t>(std::min(remaining, std::uint64_t{1} << 20));
}

/// One `progress` call stops after about this many bytes each way, so that deadlines and other endpoints get a turn.
inline constexpr std::size_t bytes_per_turn = std::size_t{8} << 20;

}  // namespace hetcomm::detail::tcp
