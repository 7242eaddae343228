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

/// Up to this size, copying a frame into one piece costs less than having the kernel walk a list.
inline constexpr std::size_t flat_limit = 4096;

/// The kernel copies with `rep movsb`, which on AMD CPUs is ten times slower between unlike alignments. So from
/// `padded_limit`, zeros before each mark keep the next frame aligned in the stream; and past `flat_limit`, zeros after
/// the header do that for the message's own bytes.
inline constexpr std::size_t alignment = 64;
inline constexpr std::size_t padded_limit = 1024;

constexpr std::size_t header_size(std::uint64_t length) noexcept {
  return length > flat_limit ? alignment : FrameHeader::wire_size;
}

/// What follows a piece of `piece` bytes, the mark included.
constexpr std::size_t trailer_size(std::uint64_t length, std::size_t piece) noexcept {
  return length >= padded_limit ? alignment - (header_size(length) + piece) % alignment : 1;
}

/// For a message of one piece.
constexpr std::size_t frame_size(std::size_t length) noexcept {
  return header_size(length) + length + trailer_size(length, length);
}

/// One `progress` call stops after about this many bytes each way, so that deadlines and other endpoints get a turn.
inline constexpr std::size_t bytes_per_turn = std::size_t{8} << 20;

}  // namespace hetcomm::detail::tcp
