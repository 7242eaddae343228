// What two endpoints on one host share. A Lane is the shared memory for one direction of their messages. Each side
// creates the one on which it receives.
//
// Every message takes a slot, which is one cache line and holds a short message itself. Longer ones lie in the ring. An
// advert tells the sender where a started receive's memory is, so that it can copy the message straight there. An offer
// is the reverse: it tells the receiver where the message is.
//
// The peer can write anything here at any time, so every field is read once, atomically, and then checked.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "access/exposures.hpp"
#include "os/cache_lines.hpp"

namespace hetcomm::detail::shm {

using Word = std::atomic<std::uint64_t>;
using HalfWord = std::atomic<std::uint32_t>;
static_assert(Word::is_always_lock_free, "a lock would not be shared between processes");

inline constexpr std::size_t line = 64;
using os::apart;

inline constexpr std::size_t slot_count = 256;
inline constexpr std::size_t ring_bytes = std::size_t{256} << 10;
/// Writing to lines that the reader still has in its own cache is several times slower than to those it has let go. So
/// a sender of long messages may bring a ring that is larger than that cache.
inline constexpr std::size_t wide_ring_bytes = std::size_t{2} << 20;

/// A message up to this size travels in its slot, or its cell.
inline constexpr std::size_t inline_limit = 48;
/// Up to this size, messages lie side by side in the ring.
inline constexpr std::size_t dense_limit = 256;
/// Up to this size, the lane's own ring is as fast as a wide one.
inline constexpr std::size_t narrow_limit = std::size_t{1} << 10;
/// Up to this size, a send goes straight into the ring that there is, with no choice of how to copy.
inline constexpr std::size_t quick_limit = std::size_t{2} << 10;
/// Up to this size, two copies through the ring cost less than an offer, or one copy into a receive whose lines the
/// reader still holds.
inline constexpr std::size_t ring_limit = std::size_t{8} << 10;
/// From this size, both sides share the copy.
inline constexpr std::size_t shared_copy_limit = std::size_t{32} << 10;
/// What neither side can map goes through the ring in pieces of this size, so that the two copies overlap.
inline constexpr std::size_t piece_bytes = std::size_t{16} << 10;

/// See channel/turn.hpp.
inline constexpr std::size_t short_turn = std::size_t{256} << 10;
/// An offer whose memory the receiver could not map goes round an area of this size.
inline constexpr std::size_t relay_bytes = 2 * piece_bytes;

enum class Kind : std::uint8_t {
  in_slot,      ///< The message is the payload.
  in_ring,      ///< The message is the next `size` bytes of the ring.
  first_piece,  ///< So is its start. Any kind but `next_piece` after this means that the sender withdrew it.
  next_piece,
  pushed,    ///< The sender has copied it into the advertised receive.
  in_place,  ///< The sender built it there.
  offered,   ///< The ring holds an OfferState, then the places that the message is in.
  /// The same for a message on a device. The first place is the window that it can be staged through, once that holds
  /// something. Any others are its own blocks, with `Place::on_device` where they are.
  lent,
  ring_offered,  ///< No message. `length` is the id of a shared wide ring, and `Lane::ring_answer` is awaited.
  widened,       ///< No message. From here on, that is the ring.
};

/// `number` counts slots from zero. The count that is stored is one more, so that zeroed memory holds no message.
constexpr std::uint64_t make_stamp(std::uint64_t number, Kind kind, std::size_t size) noexcept {
  return static_cast<std::uint32_t>(number + 1) | std::uint64_t{size} << 32 | static_cast<std::uint64_t>(kind) << 56;
}
constexpr bool is_stamp_of(std::uint64_t stamp, std::uint64_t number) noexcept {
  return static_cast<std::uint32_t>(stamp) == static_cast<std::uint32_t>(number + 1);
}
constexpr Kind kind_of(std::uint64_t stamp) noexcept { return static_cast<Kind>(stamp >> 56); }
constexpr std::size_t size_of(std::uint64_t stamp) noexcept { return stamp >> 32 & 0xffffff; }

/// One cache line, which the receiver only reads: no other line crosses for a small message.
struct alignas(line) Slot {
  static constexpr std::size_t limit = inline_limit;

  /// Says that message `number` is in the payload. The store pairs with the load in `size_as`, or of the whole stamp.
  void publish(std::uint64_t number, std::size_t size) noexcept {
    stamp.store(make_stamp(number, Kind::in_slot, size), std::memory_order_release);
  }
  /// More than `limit`, unless message `number` is in the payload.
  [[nodiscard]] std::size_t size_as(std::uint64_t number) const noexcept {
    return std::rotr(stamp.load(std::memory_order_acquire) ^ make_stamp(number, Kind::in_slot, 0), 32);
  }

  [[nodiscard]] std::uint64_t message_length() const noexcept {
    return std::atomic_ref(const_cast<std::uint64_t&>(length)).load(std::memory_order_relaxed);
  }

  Word stamp;
  HalfWord note;
  std::uint32_t unused;
  union {
    std::array<std::byte, limit> payload;
    std::uint64_t length;  ///< Of the whole message, for the kinds from `first_piece` on.
  };
};
static_assert(sizeof(Slot) == line);

/// Stands in for the slot of the same number when the message is one word, so that four cross in a cache line.
struct alignas(16) Cell {
  static constexpr std::size_t limit = 8;

  void publish(std::uint64_t number, std::size_t size) noexcept {
    stamp.store(static_cast<std::uint32_t>((number + 1) << 4 | size), std::memory_order_release);
  }
  [[nodiscard]] std::size_t size_as(std::uint64_t number) const noexcept {
    return stamp.load(std::memory_order_acquire) ^ static_cast<std::uint32_t>((number + 1) << 4);
  }

  HalfWord stamp;
  HalfWord note;
  std::array<std::byte, limit> payload;
};

/// A stamp holds only the low bits of its number, and one that is never overwritten would come true again. So the
/// sender brings every slot and cell up to date once in this many.
inline constexpr std::uint64_t restamp_interval = 1 << 20;

/// The most that one slot takes from the ring.
inline constexpr std::size_t max_extent = std::size_t{64} << 10;

/// Where the next `size` bytes lie in a ring. Both sides work this out, so no offset has to be sent or trusted.
struct Extent {
  /// Follows a message of middling size, or the reader's prefetcher would take lines that the writer is about to fill.
  static constexpr std::size_t gap = 1024;

  /// The size of the ring is a power of two.
  constexpr Extent(std::span<std::byte> ring, std::uint64_t position, std::size_t size) noexcept {
    const std::size_t lines = (size + line - 1) / line * line + (size > dense_limit && size <= ring_limit ? gap : 0);
    const std::size_t mask = ring.size() - 1;
    if ((position & mask) + lines > ring.size()) position += ring.size() - (position & mask);
    start = ring.data() + (position & mask);
    end = position + lines;
  }
  std::byte* start;
  std::uint64_t end;  ///< The position of the next.
};

/// Bytes of one side's memory that the other can reach. Memory 0 is the address space that two threads share.
struct Place {
  /// In the size of a lent block: `memory` names device memory.
  static constexpr std::uint64_t on_device = std::uint64_t{1} << 63;

  std::uint64_t memory = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct SharedPlace {
  Word memory, offset, size;  // Relaxed: a stamp, an advert's state or a permit publishes them.

  void store(const Place& place) noexcept {
    memory.store(place.memory, std::memory_order_relaxed);
    offset.store(place.offset, std::memory_order_relaxed);
    size.store(place.size, std::memory_order_relaxed);
  }
  /// For a thread's own memory that is being read meanwhile. Pairs with `load`, and so publishes the bytes there.
  void move_to(std::uint64_t address) noexcept { offset.store(address, std::memory_order_release); }
  [[nodiscard]] Place load() const noexcept {
    return {memory.load(std::memory_order_relaxed), offset.load(std::memory_order_acquire),
            size.load(std::memory_order_relaxed)};
  }
};

/// Where a started receive is, so that the sender can copy into it. The sender reads the places, then takes the advert
/// by changing `state`; the receiver takes it back the same way, and only one of them can win.
struct Advert {
  static constexpr std::size_t max_places = 24;
  /// `claimed` goes with `taken`, if the sender's application has been given the memory.
  enum : std::uint64_t { open = 1, taken = 2, claimed = 128 };

  /// `generation` tells two postings for one message apart, so that taking one vouches for the places just read.
  static constexpr std::uint64_t make(std::uint64_t message, std::uint16_t generation, std::size_t places) noexcept {
    return message << 24 | std::uint64_t{generation} << 8 | places << 2 | open;
  }
  static constexpr bool is_open_for(std::uint64_t state, std::uint64_t message) noexcept {
    return (state ^ message << 24) >> 24 == 0 && (state & open) != 0;
  }
  static constexpr std::size_t places_in(std::uint64_t state) noexcept {
    return std::min<std::size_t>(state >> 2 & 31, max_places);
  }

  Word state;
  SharedPlace only;  ///< If there is one place. Several are in a PlaceList, which keeps the adverts dense.
};
using PlaceList = std::array<SharedPlace, Advert::max_places>;

/// The state of an exposed buffer, in one word that the inline path of Remote reads.
struct Permit {
  enum : std::uint64_t {
    rights = 0xff,
    one_access = 1 << 8,  ///< Accesses under way to memory that its owner may free once it is withdrawn.
    accesses = 0xff00,
    one_attachment = 1 << 16,  ///< While there are any, the permit is not reused.
    attachments = 0xffff0000,
  };
  static constexpr int key_shift = 32;
  /// As the offset of `place`, this says that its memory is on a device.
  static constexpr std::uint64_t on_device = UINT64_MAX;

  Word state;
  SharedPlace place;
};

enum class EndState : std::uint32_t {
  none,
  closing,  ///< The owner receives no more, and may still be sending.
  closed,
  aborted,
  died,  ///< Written by the peer, which has seen that.
};

enum class RingAnswer : std::uint32_t { none, mapped, refused };

struct Lane {
  // How much the owner has finished with. The sender looks only when it seems to have run out.
  alignas(apart) Word slots_consumed;
  Word ring_consumed;
  std::atomic<RingAnswer> ring_answer;  // Relaxed: it publishes nothing.
  // Raised by the owner before it sleeps, and lowered by the peer that then wakes it.
  alignas(apart) HalfWord awaits_message;
  alignas(apart) HalfWord awaits_room;
  alignas(apart) std::atomic<EndState> end_state;
  Word messages_received;   // Relaxed: the end state publishes it.
  HalfWord claims_revoked;  // The owner's application can no longer write to what it has claimed.
  // An owner that was set up never to sleep does so for now, in a Poller. Relaxed: see `ShmChannel::arm`.
  HalfWord is_parked;

  // The peer seldom reads these. Relaxed: they publish nothing.
  alignas(apart) Word messages_dropped;  // By the owner, as an unreliable sender.
  Word messages_delivered;               // To the owner's application.
  Word stream_withdrawn_at;              // The slot at which the owner last gave up a message in pieces.

  alignas(4096) std::array<Slot, slot_count> slots;
  std::array<Cell, slot_count> cells;
  std::array<std::byte, ring_bytes> ring;
  std::array<Permit, max_exposures> permits;
  alignas(4096) std::array<std::byte, relay_bytes> relay;
  // The adverts follow, one for each receive that the owner can have started, and then as many place lists.
};

}  // namespace hetcomm::detail::shm
