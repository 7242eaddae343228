// What two hetcomm peers say on a reliable connection.
//
// Messages are numbered from 0, and message k is for the k-th receive. Each takes one of two ways:
//
//   Copied   As one `whole` frame, or as `first` and `more` frames, through the receiver's slots. A sender takes back
//            a message that is partly sent by beginning another.
//   Written  The receiver sends an `advert` of where receive k lies. The sender writes there by RDMA, and follows with
//            `written`. One that has a long message and no advert says `waiting`, which gets it one.
//
// An advert is taken back without the sender's processor, by Dekker's algorithm on the sender's mailbox. The sender
// stores `claimed` and then loads `epoch`; the receiver writes `epoch` and then reads `claimed`. At least one of them
// sees the other. A sender that has claimed posts the whole message at once, so the adapters alone will finish it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "access/exposures.hpp"

namespace hetcomm::detail::verbs {

/// The most bytes of a message in one frame.
inline constexpr std::uint32_t fragment_size = 8192;

/// Each frame needs a credit, which stands for a receive that the peer has posted. Data frames hold their slots until
/// the application takes them, so control frames have credits of their own, and can always get through.
inline constexpr std::uint8_t data_credits = 64;
inline constexpr std::uint8_t control_credits = 32;
/// A `credit` frame needs none. It returns at least half of one kind, so no more than four are ever under way.
inline constexpr std::uint32_t receive_slots = data_credits + control_credits + 4;

struct Header {
  enum class Kind : std::uint8_t { whole, first, more, written, advert, waiting, credit };

  Kind kind = Kind::whole;
  std::uint8_t data_returned = 0;
  std::uint8_t control_returned = 0;
  std::uint8_t pieces = 0;  ///< Of an advert.
  std::uint32_t note = 0;

  static constexpr std::size_t wire_size = 8;
  void fields(auto& io) { io(kind, data_returned, control_returned, pieces, note); }
};

constexpr bool is_data(Header::Kind kind) noexcept { return kind <= Header::Kind::written; }

/// Follows the header: the message's length in `first` and `written`, and its number in `waiting`.
using Count = std::uint64_t;

inline constexpr std::uint32_t slot_size = Header::wire_size + sizeof(Count) + fragment_size;

/// Only the receives for this many messages to come are advertised.
inline constexpr std::uint64_t advert_window = 64;

/// With no pieces, it asks for the message to be copied.
struct Advert {
  struct Piece {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint32_t key = 0;
  };
  static constexpr std::size_t most_pieces = 16;

  std::uint64_t message = UINT64_MAX;
  std::uint64_t epoch = 0;
  std::uint8_t count = 0;  ///< Travels in the header.
  std::array<Piece, most_pieces> pieces{};

  [[nodiscard]] std::size_t size() const noexcept { return 16 + std::size_t{20} * count; }
  void fields(auto& io) {
    io(message, epoch);
    for (Piece& piece : std::span(pieces).first(count)) io(piece.address, piece.size, piece.key);
  }
};

/// Little-endian words that the peer reads and writes by RDMA.
struct Mailbox {
  std::atomic<std::uint64_t> claimed;            ///< One past the last message that this side has chosen to write.
  alignas(64) std::atomic<std::uint64_t> epoch;  ///< The peer's adverts of earlier epochs are void.
  /// The key of the last exposure that the peer has withdrawn from each place. An access that the peer's adapter
  /// refused would end the connection, so it has to be refused here.
  alignas(64) std::array<std::atomic<std::uint64_t>, max_exposures> withdrawn;
};

}  // namespace hetcomm::detail::verbs
