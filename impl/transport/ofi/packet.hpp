// What two libfabric ports say to each other.
//
// A provider cannot take back a send or a receive, and may end the connection over a message that is too long. So
// messages travel as packets between buffers of the transport's own, and R3 and R6 come from this protocol.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "transport/ofi/port.hpp"

namespace hetcomm::detail::ofi {

enum class PacketKind : std::uint8_t {
  // These wait their turn for a receive, and each takes a credit.
  whole,      ///< A message.
  first,      ///< The length of a longer message, and its start.
  more,       ///< Its next part.
  withdrawn,  ///< Its sender has taken it back.
  offer,      ///< The sizes of the blocks of a message that could go straight into the receive.
  sent,       ///< Those blocks were the sender's until the provider had finished with them.
  // These are acted on as they arrive.
  credit,  ///< Only the header.
  take,    ///< Accepts an offer, with the sizes of the pieces in which to send it.
  refuse,  ///< Asks for packets instead.
  ping,    ///< Asks for a pong, which shows that all before it has arrived.
  pong,
  nudge,   ///< One-sided accesses are coming, which a target cannot tell otherwise.
  revoke,  ///< The exposure in the slot `note`, whose key follows, is withdrawn.
};

constexpr bool takes_credit(PacketKind kind) noexcept { return kind < PacketKind::credit; }

struct PacketHeader {
  PacketKind kind = PacketKind::whole;
  std::uint8_t credits = 0;    ///< Buffers that the sender of this packet has posted again.
  std::uint16_t sequence = 0;  ///< Counts the packets that take a credit, so that a lost datagram shows.
  std::uint32_t note = 0;

  static constexpr std::size_t wire_size = 8;
  void fields(auto& io) { io(kind, credits, sequence, note); }
};

struct Packet {
  PacketHeader header;
  std::span<const std::byte> payload;
};

/// What each side offers in the handshake.
struct Terms {
  std::uint64_t tag = 0;          ///< Random. Only packets that carry it are received, which keeps strangers out.
  std::uint16_t packet_size = 0;  ///< The largest, with its header.
  std::uint8_t window = 0;        ///< How many credits the peer starts with.
  std::array<char, 13> provider{};
  PortName name{};

  static constexpr std::size_t wire_size = 64;
  void fields(auto& io) { io(tag, packet_size, window, provider, name); }
};

}  // namespace hetcomm::detail::ofi
