#pragma once

#include "base/ring.hpp"
#include "protocol/driver.hpp"

namespace hetcomm::detail {

/// A driver whose medium carries packets, in order, into buffers that the receiver has posted. Each `write` is one
/// packet, and needs a credit, which stands for such a buffer. Credits ride on the packets that go the other way.
class PacketDriver : public Driver {
 public:
  /// What a packet holds besides `Traits::max_payload`: its credits and flags, and the protocol's framing.
  static constexpr std::size_t header_size = 2;
  static constexpr std::size_t packet_overhead = header_size + frame_overhead;

  /// Buffers are posted again in batches, and their credits may run ahead of that. Signals need no credit: one that
  /// returns credits returns half a window, so few are ever under way. These buffers beyond the window are for both.
  static constexpr std::size_t repost_batch = 8;
  static constexpr std::size_t spare_slots = repost_batch + 8;

  std::size_t write(std::span<iovec> pieces, bool more) noexcept final;
  std::size_t read(std::span<iovec> pieces) noexcept final;

 protected:
  /// How many packets each side may have unread. At most 128.
  struct Windows {
    std::size_t own;
    std::size_t peer;
    /// Credits also go back when this many bytes have been read, at the end of a message.
    std::uint64_t most_bytes_owed = UINT64_MAX;
  };
  PacketDriver(const Traits& traits, const Windows& windows);

  /// Room for the next packet, or an empty span if there is none now. `send` follows, and says whether that went.
  virtual std::span<std::byte> next_packet(std::size_t size) noexcept = 0;
  virtual bool send(std::size_t size) noexcept = 0;
  /// The buffer in that slot has been read. `repost` posts those that have.
  virtual void release(std::uint32_t slot) noexcept = 0;
  virtual void repost() noexcept = 0;

  /// Call it from `poll` for each packet that has come. Returns the flags of a signal, and otherwise zero.
  std::uint8_t arrive(std::uint32_t slot, std::span<const std::byte> packet) noexcept;
  /// Sends a packet with no bytes. The flags are the driver's own.
  bool signal(std::uint8_t flags) noexcept;
  /// Call it from `poll` too, in case an earlier signal found no room.
  void return_credits() noexcept {
    if (owes_credits_) signal(0);
  }

  [[nodiscard]] bool holds_packets() const noexcept { return !held_.empty(); }
  [[nodiscard]] bool has_credit() const noexcept { return credits_ != 0; }
  /// The packets whose credits have not come back.
  [[nodiscard]] std::size_t uncredited() const noexcept { return windows_.peer - credits_; }
  /// No more packets will come, so the input ends with those that are held.
  void end_arrivals() noexcept { has_last_arrival_ = true; }

 private:
  struct Held {
    std::span<const std::byte> bytes;  // What has not been read.
    std::uint32_t slot = 0;
    bool more = false;
  };

  bool finish_packet(std::span<std::byte> packet, std::uint8_t flags) noexcept;
  void free_slot(std::uint32_t slot) noexcept;

  Windows windows_;
  std::size_t credits_;
  std::size_t owed_ = 0;
  std::uint64_t bytes_owed_ = 0;
  std::size_t released_ = 0;
  bool owes_credits_ = false;
  bool has_last_arrival_ = false;
  Ring<Held> held_;
};

}  // namespace hetcomm::detail
