// What a publisher and a subscriber say to each other, on an ordinary endpoint.
//
//   Subscriber                Publisher
//   Hello       ---------->
//               <----------   Terms        On this host, the files of layout.hpp come beside them. That is all.
//               <----------   Frames       Reliably, each is a FrameHeader and its bytes. Otherwise, many Pieces.
//   Count       ---------->                With `Keep::newest`: an empty message, whose note counts the frames
//   received.
//               <----------   End          Reliably, an empty message. Otherwise Terms, until a Hello says goodbye.
//
// To a multicast group the publisher repeats its Terms as a heartbeat, and each member answers with a Hello.
#pragma once

#include <optional>

#include <hetcomm/topic.hpp>

#include "base/wire.hpp"

namespace hetcomm::detail::topic {

inline constexpr std::uint32_t most_slots = 4096, most_subscribers = 1024, most_held = 64;
/// With the spare ones.
inline constexpr std::uint32_t max_all_slots = 1 << 16;
inline constexpr std::uint64_t max_frame = std::uint64_t{1} << 40;

/// With its headers, a datagram fits an MTU of 1,500 on IPv6, and in most tunnels.
inline constexpr std::size_t max_datagram = 1400;

/// The first field of each record names its kind and the version of this protocol.
template <class Record>
std::optional<Record> decode_tagged(std::span<const std::byte> bytes) noexcept {
  if (bytes.size() < Record::wire_size) return std::nullopt;
  const auto record = decode<Record>(bytes);
  return record.tag == Record().tag ? std::optional(record) : std::nullopt;
}

struct Hello {
  using Kind = std::array<char, 24>;
  static Kind kind_of(const Memory& memory) noexcept {
    Kind kind{};
    memory.kind.copy(kind.data(), kind.size());
    return kind;
  }

  std::array<char, 4> tag{'h', 't', 'H', '1'};
  Keep keep = Keep::all;
  std::uint8_t from_last = 0;
  std::uint8_t is_goodbye = 0;
  std::uint64_t member = 0;  ///< Tells the members of a group apart.
  Kind in_place{};           ///< The kind of slots that it would read in place, or zeros.

  static constexpr std::size_t wire_size = 40;
  void fields(auto& io) { io(tag, keep, from_last, is_goodbye, member, in_place); }
};

struct Terms {
  enum class Verdict : std::uint8_t { copied, in_place, too_many, no_spare_slots, failure, ended };

  std::array<char, 4> tag{'h', 't', 'T', '1'};
  Verdict verdict = Verdict::copied;
  std::uint8_t is_waited_for = 0;
  std::uint16_t max_subscribers = 0;
  std::uint64_t topic = 0;  ///< Random, for each Publisher.
  std::uint64_t next = 0;   ///< The sequence of the first frame to come.
  std::uint64_t size = 0;
  std::uint32_t slots = 0;
  std::uint32_t all_slots = 0;
  std::uint32_t max_held = 0;

  [[nodiscard]] bool is_sane() const noexcept {
    return size - 1 < max_frame && slots - 1 < most_slots && all_slots >= slots && all_slots <= max_all_slots &&
           max_held - 1 < most_slots;
  }

  static constexpr std::size_t wire_size = 44;
  void fields(auto& io) {
    io(tag, verdict, is_waited_for, max_subscribers, topic, next, size, slots, all_slots, max_held);
  }
};

/// It ends a cache line, so that the frame behind it is aligned in the kernel as it is in its slot.
struct alignas(64) FrameHeader {
  std::array<std::byte, 56> unused;
  std::array<std::byte, 8> sequence;
};

struct Piece {
  std::array<char, 4> tag{'h', 't', 'P', '1'};
  std::uint32_t note = 0;
  std::uint64_t topic = 0;
  std::uint64_t sequence = 0;
  std::uint64_t length = 0;  ///< Of the frame.
  std::uint32_t index = 0;
  std::uint32_t stride = 0;  ///< The length of each piece but the last.

  static constexpr std::size_t wire_size = 40;
  void fields(auto& io) { io(tag, note, topic, sequence, length, index, stride); }
};

}  // namespace hetcomm::detail::topic
