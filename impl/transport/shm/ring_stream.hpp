#pragma once

#include <array>
#include <optional>

#include "base/ring_copy.hpp"
#include "channel/access_stream.hpp"
#include "os/cache_lines.hpp"
#include "os/shared_memory.hpp"

namespace hetcomm::detail {

/// A stream in shared memory. Its socket only wakes a sleeper, and shows that the other end has gone.
///
/// The peer can write anything here at any time. Its counts only ever say whether there is room, every index is this
/// side's own, and a size is read once and then checked.
class RingStream final : public AccessStream {
 public:
  static constexpr std::size_t max_payload = std::size_t{64} << 10;

  /// One cache line, which holds the header, and the payload too if that fits.
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> stamp;  ///< The payload's size above, and below the slot's number, counted from 1.
    std::array<std::byte, 56> bytes;
  };

  struct Ring {
    alignas(os::apart) std::atomic<std::uint64_t> slots_taken;
    std::atomic<std::uint64_t> bytes_taken;
    // Raised before a sleep, and lowered by whoever ends it.
    alignas(os::apart) std::atomic<Interest> reader_sleeps;
    alignas(os::apart) std::atomic<Interest> writer_sleeps;
    alignas(os::apart) std::array<Slot, 512> slots;
    std::array<std::byte, 32 * max_payload> bytes;
  };

  struct Layout {
    std::atomic<std::uint64_t> withdrawals;
    Ring requests;
    Ring responses;
  };

  /// The target makes the rings and sends them over a Unix stream, and then the initiator takes them. Both throw Error.
  static std::unique_ptr<RingStream> offer(os::Fd socket);
  static std::unique_ptr<RingStream> accept(os::Fd socket);

  /// `memory` holds a Layout.
  RingStream(os::Fd socket, std::shared_ptr<os::SharedMemory> memory, End end) noexcept;

  [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_->bytes(); }

  [[nodiscard]] std::size_t chunk_for(std::uint64_t size) const noexcept override;
  bool has_room(std::size_t payload) noexcept override;
  void put(std::span<const std::byte> header, const Payload& payload) noexcept override;
  void push() noexcept override;
  bool next(std::span<std::byte> header) noexcept override;
  std::size_t take(const Payload& payload) noexcept override;
  bool arm(os::PollSet& set, Interest interest) noexcept override;
  void disarm() noexcept override;
  [[nodiscard]] bool holds_back() const noexcept override { return false; }
  std::uint64_t epoch() noexcept override { return withdrawals_->load(); }
  void note_withdrawal() noexcept override { withdrawals_->fetch_add(1); }

 private:
  /// How far one side has come in a ring.
  struct Position {
    std::uint64_t slots = 0;
    std::uint64_t bytes = 0;

    /// Moves past the next record, and returns where its payload is. Both sides work this out, so no offset is sent.
    std::span<std::byte> pass(Ring& ring, std::size_t header, std::size_t payload) noexcept;
  };

  [[nodiscard]] bool fits(std::size_t payload) const noexcept;
  /// The size of the next record's payload, if it has come.
  [[nodiscard]] std::optional<std::size_t> arrival() const noexcept;
  void return_room() noexcept;
  void wake(std::atomic<Interest>& sleeps) const noexcept;

  os::Fd socket_;
  std::shared_ptr<os::SharedMemory> memory_;
  std::atomic<std::uint64_t>* withdrawals_;
  Ring* out_;
  Ring* in_;
  RingWriter writer_;
  Position written_;
  Position freed_;  // What the peer was last seen to have taken.
  Position read_;
  Position returned_;  // What the peer was last told that this side has taken.
  std::span<const std::byte> untaken_;
  std::size_t wanted_room_ = 0;
  os::Time recheck_at_;
  bool lacks_room_ = false;
  bool unpushed_ = false;
};

}  // namespace hetcomm::detail
