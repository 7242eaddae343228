// What two peers say over a driver.
//
// A frame is a header, a payload, and a trailer whose last byte is a mark. Frames belong to flows. Each flow has a
// window of credits, which bounds what a reader may have to set aside to get at the frames of another.
//
// A message is a `first` frame, and as many `more` as it needs. A sender that gives up fills the current frame with
// zeros and marks it withdrawn, or just begins another message. So it lets go of the application's memory at once, and
// the receiver never delivers the message (R6).
//
// With RDMA there is a second way. Messages are numbered from 0, and message k is for the k-th receive. The receiver
// sends an `advert` of where that lies; the sender writes there, and follows with `written`. A sender that has a long
// message and no advert sends an `offer`, which gets it one.
//
// Where RDMA is offloaded, adverts also go unasked, and are recalled without the sender's processor, by Dekker's
// algorithm on the sender's Mailbox. The sender stores `claimed` and then loads `epoch`; the receiver writes `epoch`
// and then reads `claimed`. At least one of them sees the other. A sender that has claimed posts the whole message at
// once, so the adapters alone will finish it. Elsewhere an offer and an advert are final, so only requests make them.
#pragma once

#include <array>
#include <cstdint>

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "protocol/driver.hpp"
#include "protocol/rdma.hpp"

namespace hetcomm::detail::protocol {

/// Control frames are acted on as they come, and are never set aside.
enum Flow : std::uint8_t { messages, requests, responses, control };

enum class FrameKind : std::uint8_t {
  first,
  more,
  offer,
  written,
  request,   ///< Any part of the records of an initiator's AccessStream.
  response,  ///< The same from a target.
  advert,
  credit,    ///< What has been consumed of each flow. Of `control`, it counts the adverts and notices.
  withdrawn  ///< A notice: the exposure in the slot `note` is withdrawn. Its key is the payload.
};

constexpr Flow flow_of(FrameKind kind) noexcept {
  using enum FrameKind;
  return kind <= written ? messages : kind == request ? requests : kind == response ? responses : control;
}

struct FrameHeader {
  FrameKind kind = FrameKind::first;
  std::uint32_t note = 0;
  std::uint64_t length = 0;    ///< Of the whole message. It travels in 48 bits.
  std::uint32_t size = 0;      ///< Of the payload. It travels in 24 bits.
  std::uint16_t sequence = 0;  ///< Counts the frames of messages, so that a lost one shows.

  static constexpr std::size_t wire_size = 16;

  void write_to(std::span<std::byte> bytes) const noexcept {
    WireWriter{bytes}(size << 8 | static_cast<std::uint32_t>(kind), note, length << 16 | sequence);
  }
  static FrameHeader read_from(std::span<const std::byte> bytes) noexcept {
    FrameHeader header;
    WireReader{bytes}(header.size, header.note, header.length);
    return {static_cast<FrameKind>(header.size & 0xff), header.note, header.length >> 16, header.size >> 8,
            static_cast<std::uint16_t>(header.length)};
  }
};
static_assert(FrameHeader::wire_size + 1 == Driver::frame_overhead);

inline constexpr std::byte mark_good{0xa5};
inline constexpr std::byte mark_withdrawn{0x5a};

/// The sizes of the three parts of a frame.
///
/// The kernel copies with `rep movsb`, which on AMD CPUs is ten times slower between unlike alignments. So where it
/// does the copying, zeros before the mark keep the next frame aligned, and zeros after the header do that for a long
/// payload. A record has a header of its own in front, so there it is the end that is aligned.
struct Layout {
  static constexpr std::size_t alignment = 64;
  static constexpr std::size_t least_padded = 1024;
  /// Up to this size, copying a frame into one piece costs less than having the kernel walk a list.
  static constexpr std::size_t most_flat = 4096;

  Layout() noexcept = default;
  Layout(const FrameHeader& frame, bool is_padded) noexcept : payload(frame.size) {
    const bool is_record = flow_of(frame.kind) != messages;
    if (!is_padded || (payload < least_padded && !is_record)) return;
    if (payload > most_flat) header += (alignment - header - (is_record ? payload : 0)) % alignment;
    trailer = alignment - (header + payload) % alignment;
  }
  [[nodiscard]] std::size_t total() const noexcept { return header + payload + trailer; }

  std::size_t header = FrameHeader::wire_size;
  std::size_t payload = 0;
  std::size_t trailer = 1;
};

/// `move_bytes`, whose loop is kept out of the way of short payloads.
inline void copy_payload(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr auto copy_long = [](auto... arguments) __attribute__((noinline)) { move_bytes(arguments...); };
  size < Layout::least_padded ? void(std::memcpy(to, from, size)) : copy_long(to, from, size);
}

/// How many bytes of a flow may be unconsumed. Without RDMA credits are few and travel on the lifeline, and the window
/// for messages is above what Linux lets a socket buffer by default.
constexpr std::uint64_t window_of(Flow flow, bool has_rdma) noexcept {
  return std::uint64_t{has_rdma ? 2U : flow == messages ? 16U : 8U} << 20;
}

/// Credits are returned when this much has been consumed in all.
constexpr std::uint64_t credit_batch(bool has_rdma) noexcept { return has_rdma ? 512 << 10 : 4 << 20; }
/// The same for adverts and notices. Adverts go unasked only while at most twice as many are unheard, so that they
/// leave the driver room for messages.
inline constexpr std::uint64_t control_batch = 16;

/// One `progress` call stops after about this many bytes each way, so that deadlines and other endpoints get a turn.
inline constexpr std::size_t bytes_per_turn = std::size_t{8} << 20;
/// The same for a request in a short turn, where the kernel does the copying: see channel/turn.hpp. With its framing,
/// it fits two of the kernel's largest packets.
inline constexpr std::size_t bytes_per_short_turn = std::size_t{126} << 10;

/// With no pieces, it asks for the message to be copied.
struct Advert {
  struct Piece {
    RemoteMemory place;
    std::uint64_t size = 0;
  };
  static constexpr std::size_t most_pieces = 64;
  /// Only the receives for this many messages to come are advertised.
  static constexpr std::uint64_t window = 64;
  static constexpr std::size_t size_with(std::size_t pieces) noexcept { return 24 * (1 + pieces); }

  std::uint64_t message = UINT64_MAX;
  std::uint64_t epoch = 0;
  std::uint64_t consumed = 0;  ///< Of the flow of messages, when it was made.
  std::uint32_t count = 0;     ///< It travels as the note.
  std::array<Piece, most_pieces> pieces;

  void fields(auto& io) {
    io(message, epoch, consumed);
    for (Piece& piece : std::span(pieces).first(count)) io(piece.place.address, piece.place.key, piece.size);
  }
};

}  // namespace hetcomm::detail::protocol
