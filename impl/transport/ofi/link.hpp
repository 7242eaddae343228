// Packets to and from the peer: their buffers, their order, and the credits that bound them.
#pragma once

#include <vector>

#include "base/wire.hpp"
#include "transport/ip/lifeline.hpp"
#include "transport/ofi/packet.hpp"

namespace hetcomm::detail::ofi {

class Link {
 public:
  /// So much fits the peer's socket buffer unread, and so is neither held back in the provider nor lost by closing.
  static constexpr std::uint64_t safe_backlog = std::uint64_t{64} << 10;

  static Terms terms_for(const Port& port);

  /// Throws Error.
  Link(Port& port, Lifeline& lifeline, const Terms& mine, const Terms& theirs);

  [[nodiscard]] bool reliable() const noexcept { return reliable_; }
  [[nodiscard]] std::size_t max_payload() const noexcept { return max_payload_; }

  /// Has `fill(std::span<std::byte>)` write `size` bytes of payload, and sends them. False if there is no room now.
  template <class Fill>
  bool send(PacketKind kind, std::uint32_t note, std::size_t size, Fill fill) noexcept {
    if ((takes_credit(kind) && credits_ == 0) || muted_ || !has_free_slot()) return false;
    // Data for a socket that is closed resets it, and the peer's last messages may still be waiting there.
    if (is_tcp_) lifeline_.check_if_due();
    if (lifeline_.verdict() != Status::ok) return false;
    fill(std::span(outgoing(posted_) + payload_offset_, size));
    return post(kind, note, size);
  }
  bool signal(PacketKind kind) noexcept {
    return send(kind, 0, 0, [](std::span<std::byte> /*payload*/) {});
  }
  /// Nothing more will be sent: the peer has gone.
  void mute() noexcept { muted_ = true; }

  /// Counts the packets that the provider did not take at once. They need polling until `has_left(posted())`.
  [[nodiscard]] std::uint64_t posted() const noexcept { return posted_; }
  bool has_left(std::uint64_t count) noexcept {
    while (left_ != posted_ && !sends_[left_ % send_slots].pending) ++left_;
    return left_ >= count;
  }
  /// Whether more than `safe_backlog` may still be on its way.
  [[nodiscard]] bool has_backlog() const noexcept {
    return streams_ && bytes_sent_ - bytes_before_[static_cast<std::uint8_t>(credited_)] > safe_backlog;
  }

  /// Whether closing now could lose a packet. Only TCP goes on sending for an endpoint that has been closed.
  [[nodiscard]] bool needs_confirmation() const noexcept {
    return is_tcp_ ? has_backlog() : streams_ && credited_ != sequence_;
  }
  /// Sends a last packet that has a completion, which injected ones lack. True once that has come.
  bool confirm() noexcept;

  /// Goes through what has arrived, in order. Packets that take no credit go to `act`, and the rest are held.
  template <class Act>
  void sort(Act act) noexcept {
    while (!awaited_.empty() && !receives_[awaited_.front()].pending) {
      const std::uint8_t slot = awaited_.pop();
      if (!admit(slot)) continue;
      if (const Packet packet = packet_in(slot); !takes_credit(packet.header.kind)) act(packet);
    }
  }
  [[nodiscard]] bool holds() const noexcept { return !held_.empty(); }
  [[nodiscard]] Packet front() const noexcept { return packet_in(held_.front()); }
  /// Frees the first held packet. Its buffer is posted again later, when no application is waiting for this call.
  void pop(bool ends_message) noexcept;

  /// Posts the freed buffers again, and returns credits if enough are owed.
  void restock() noexcept {
    if (!freed_.empty() || owes_credits_) repost();
  }
  [[nodiscard]] bool can_receive() const noexcept { return !awaited_.empty(); }

  /// The peer broke the protocol. A bad datagram is only dropped.
  [[nodiscard]] bool garbled() const noexcept { return garbled_; }
  void mark_garbled() noexcept { garbled_ = reliable_; }

 private:
  static constexpr std::size_t send_slots = 32;

  /// A queue of the numbers of receive buffers, of which there are fewer than 256.
  class Slots {
   public:
    [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
    [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::uint8_t>(tail_ - head_); }
    [[nodiscard]] std::uint8_t front() const noexcept { return slots_[head_]; }
    void push(std::uint8_t slot) noexcept { slots_[tail_++] = slot; }
    std::uint8_t pop() noexcept { return slots_[head_++]; }

   private:
    std::uint8_t head_ = 0;
    std::uint8_t tail_ = 0;
    std::array<std::uint8_t, 256> slots_{};
  };

  [[nodiscard]] std::byte* outgoing(std::uint64_t count) const noexcept {
    return staging_.data() + count % send_slots * stride_;
  }
  [[nodiscard]] std::byte* incoming(std::size_t slot) const noexcept {
    return staging_.data() + (send_slots + slot) * stride_;
  }
  [[nodiscard]] Packet packet_in(std::uint8_t slot) const noexcept {
    const std::span bytes(incoming(slot), receives_[slot].length);
    return {decode<PacketHeader>(bytes.subspan(payload_offset_ - PacketHeader::wire_size)),
            bytes.subspan(payload_offset_)};
  }
  bool has_free_slot() noexcept { return posted_ - left_ < send_slots || has_left(left_ + 1); }
  bool post(PacketKind kind, std::uint32_t note, std::size_t size) noexcept;
  bool admit(std::uint8_t slot) noexcept;
  void repost() noexcept;

  Port& port_;
  Lifeline& lifeline_;
  bool reliable_;
  bool is_tcp_;
  bool streams_;  // Packets may queue in the provider, whereas shm puts each into the peer's memory.
  bool muted_ = false;
  bool garbled_ = false;
  bool confirming_ = false;
  bool owes_credits_ = false;
  std::uint64_t own_tag_;
  std::uint64_t peer_tag_;
  std::size_t prefix_size_;    // What the provider reserves. A datagram has its tag next, and then comes the header.
  std::size_t unsent_prefix_;  // All of it, if the provider reserves it only in receives.
  std::size_t payload_offset_;
  std::size_t max_payload_;
  std::size_t inject_size_;
  std::size_t stride_;
  std::size_t own_window_;
  std::size_t peer_window_;

  std::size_t credits_;
  std::uint64_t sequence_ = 0;
  std::uint64_t credited_ = 0;  // The packets whose credits have come back.
  std::uint64_t posted_ = 0;
  std::uint64_t left_ = 0;
  std::uint64_t bytes_sent_ = 0;
  std::size_t owed_ = 0;
  std::uint64_t bytes_owed_ = 0;

  Slots awaited_;  // In the order of posting, which is that of matching; completions may come in any.
  Slots held_;
  Slots freed_;
  std::vector<Work> receives_;
  Staging staging_;
  std::array<Work, send_slots> sends_{};
  std::array<std::uint64_t, 256> bytes_before_{};  // `bytes_sent_` when each recent packet was next.
};

}  // namespace hetcomm::detail::ofi
