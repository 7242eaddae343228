// What a publisher shares with the readers on its host.
//
//   Directory   One. It tells which frame is in which slot. Only the publisher can write to it.
//   Slots       One file, or a handle for each that is on a device. The same.
//   ReaderPage  One for each reader, who says there how far it has read, and which slots it holds.
//
// So all that a reader can write is its own page. The publisher reads each field there once, and then checks it.
#pragma once

#include <atomic>
#include <bit>
#include <span>

#include "memory/region.hpp"
#include "os/cache_lines.hpp"
#include "topic/messages.hpp"

namespace hetcomm::detail::topic {

/// Between the entries, and the short slots, that only the publisher writes.
inline constexpr std::size_t line_pair = 128;

/// The fields are stored with release and loaded with acquire, so whoever has read one of a later frame also sees the
/// tail that has retired the earlier.
struct alignas(line_pair) DirectoryEntry {
  std::atomic<std::uint64_t> stamp;  ///< One more than the sequence. It is stored last.
  std::atomic<std::uint64_t> length;
  std::atomic<std::uint32_t> slot, note;
  std::atomic<std::uint32_t> likely_next_slot;  // Relaxed: it is only prefetched.
};

class Directory {
 public:
  struct Header {
    /// How many frames there have been. It is stored after the stamp: see `ReaderPage::awaits_frame`.
    alignas(os::apart) std::atomic<std::uint64_t> head;
    /// Frames before this one are retired: their slots are reused once no reader holds them. See `ReaderPage::holds`.
    alignas(os::apart) std::atomic<std::uint64_t> tail;
    alignas(os::apart) std::atomic<Status> end;  ///< Stored after the last frame. See `ReaderPage::awaits_frame`.
    /// It is changed before those who sleep on it are woken.
    alignas(os::apart) std::atomic<std::uint32_t> wake_ups;
  };

  /// With room for the handles of that many slots on a device.
  static std::size_t size_for(std::uint32_t slots, std::uint32_t handles) noexcept {
    return sizeof(Header) + entries_for(slots) * sizeof(DirectoryEntry) + handles * sizeof(DeviceHandle);
  }

  Directory(std::byte* memory, std::uint32_t slots) noexcept
      : header_(reinterpret_cast<Header*>(memory)), mask_(entries_for(slots) - 1) {}

  Header* operator->() const noexcept { return header_; }
  [[nodiscard]] DirectoryEntry& entry(std::uint64_t sequence) const noexcept { return entries()[sequence & mask_]; }
  /// It is written before the slot's first frame, and never again.
  [[nodiscard]] DeviceHandle& handle(std::uint32_t slot) const noexcept {
    return reinterpret_cast<DeviceHandle*>(entries() + mask_ + 1)[slot];
  }

 private:
  /// The last frame is kept on top of those that fill the slots.
  static std::size_t entries_for(std::uint32_t slots) noexcept { return std::bit_ceil(slots + 2); }
  [[nodiscard]] DirectoryEntry* entries() const noexcept { return reinterpret_cast<DirectoryEntry*>(header_ + 1); }

  Header* header_;
  std::size_t mask_;
};

struct ReaderPage {
  /// As the cursor of a reader that takes no more, and may still hold samples.
  static constexpr std::uint64_t has_left = UINT64_MAX;

  /// The bits of `awaits_frame`. A futex is the quicker, but shows no death, and cannot join an event loop.
  enum Sleep : std::uint32_t { on_socket = 1, on_futex = 2 };

  static std::size_t size_for(std::uint32_t max_held) noexcept {
    return sizeof(ReaderPage) + max_held * sizeof(std::uint32_t);
  }

  /// The sleeper raises one of these and then looks again for what it awaits. The other side stores that, and then
  /// lowers the flag and wakes the sleeper. All four steps are sequentially consistent, so one sees the other.
  alignas(os::apart) std::atomic<std::uint32_t> awaits_frame;
  alignas(os::apart) std::atomic<std::uint32_t> publisher_awaits_room;
  std::atomic<std::uint32_t> is_evicted;  // Relaxed: it publishes nothing.

  /// The sequence of the next frame that it wants, plus `Terms::topic`, so that garbage is not taken for one.
  /// It is stored after the hold on the frame before, and loaded before the holds.
  alignas(os::apart) std::atomic<std::uint64_t> cursor;
  std::atomic<std::uint32_t> holds_used;  ///< The others have always been zero.

  /// Hazard pointers: each is zero, or one more than a slot. A reader that is not waited for stores one and then loads
  /// the tail, and the publisher stores the tail and then loads them, all with sequential consistency.
  [[nodiscard]] std::atomic<std::uint32_t>& holds(std::uint32_t index) noexcept {
    return reinterpret_cast<std::atomic<std::uint32_t>*>(this + 1)[index];
  }
};

/// One that a reader has taken.
struct Frame {
  std::uint64_t sequence, length;
  std::uint32_t slot, note;
  std::uint32_t hold;  ///< What the reader gives it back by.
};

/// Slots start on a multiple of 4 KiB, whatever the size of a page, or on a pair of cache lines if they are shorter.
constexpr std::size_t slot_stride(std::size_t size) noexcept {
  const std::size_t unit = size >= 4096 ? 4096 : line_pair;
  return (size + unit - 1) / unit * unit;
}

}  // namespace hetcomm::detail::topic
