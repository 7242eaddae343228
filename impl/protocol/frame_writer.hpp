#pragma once

#include "base/byte_queue.hpp"
#include "protocol/frame.hpp"
#include "protocol/lifeline.hpp"

namespace hetcomm::detail::protocol {

/// Writes the frames of all flows to a driver, one at a time, as far as the credits allow. Whoever has begun a frame
/// comes back with the rest in each round. It keeps only the whole short frames that it is asked to hold.
class FrameWriter {
 public:
  /// `bytes`, and then the `size` bytes at `offset` in the blocks.
  struct Payload {
    std::span<const std::byte> bytes{};
    AccessStream::Payload rest{};
  };
  struct Written {
    std::size_t payload = 0;
    bool is_complete = false;
  };

  /// Throws std::bad_alloc.
  FrameWriter(Driver& driver, Lifeline& lifeline, Delivery delivery);

  void fault_in() noexcept { held_.fault_in(); }

  void begin_round() noexcept { needs_room_ = needs_credit_ = false; }

  /// Goes on with the flow's frame, or begins one with as much of the payload as a frame holds.
  Written write(FrameHeader header, const Payload& payload) noexcept;
  /// The same by a shorter way, for a frame that can be flat and has nothing to wait for. Empty if it is not such a
  /// one.
  std::optional<Written> write_short(FrameHeader header, std::span<const std::byte> payload,
                                     bool corks = false) noexcept;
  /// Keeps such a frame until `push`, or until another is written. False, and nothing has happened, if it cannot.
  bool hold(FrameHeader header, std::span<const std::byte> payload) noexcept;
  [[nodiscard]] bool holds_enough() const noexcept { return held_.size() >= most_held; }
  /// Sends what is held here or by the driver. False if there was no room for all.
  bool push() noexcept;
  /// Writes all of a control frame, or nothing.
  bool write_control(FrameKind kind, std::uint32_t note, std::span<const std::byte> payload) noexcept;
  /// Lets go of the flow's frame. If a part has been written, the rest follows as zeros before any other frame.
  void withdraw(Flow flow) noexcept;

  /// Whether a part of a frame of that flow has been written, and the rest is expected.
  [[nodiscard]] bool has_begun(Flow flow) const noexcept { return owner_ == flow && done_ != 0 && !is_withdrawn_; }
  /// Whether only the driver could refuse a frame of that flow with no payload. If so, it has the next turn.
  bool reserve(Flow flow) noexcept;
  /// How much of that flow has been begun, and how much of that the peer is not known to have consumed.
  [[nodiscard]] std::uint64_t position(Flow flow) const noexcept { return positions_[flow]; }
  [[nodiscard]] std::uint64_t unconsumed(Flow flow) const noexcept { return positions_[flow] - consumed_[flow]; }
  /// The bytes that have been written or held.
  [[nodiscard]] std::uint64_t total() const noexcept { return total_; }
  /// How many of those would outlast this process, and how many have left it.
  [[nodiscard]] std::uint64_t safe() noexcept { return total_ - std::min(total_, held_.size() + driver_.backlog()); }
  [[nodiscard]] std::uint64_t handed_over() const noexcept { return total_ - held_.size() - driver_.unsent(); }

  /// Has the peer's target read past all messages that have been begun.
  void announce_requests() noexcept;

  /// What somebody lacked in this round.
  [[nodiscard]] bool needs_room() const noexcept { return needs_room_; }
  [[nodiscard]] bool needs_credit() const noexcept { return needs_credit_; }
  [[nodiscard]] bool has_new_credit() const noexcept { return needs_credit_ && credit_seen_ != consumed_; }
  /// For a flow that stops at the end of its turn.
  void pause() noexcept { needs_room_ = true; }

 private:
  // With one more frame, it is still one segment on loopback, or for an adapter that cuts segments itself.
  static constexpr std::size_t most_held = std::size_t{56} << 10;
  static constexpr std::size_t longest_flat = Layout::most_flat + Layout::alignment;

  /// Fills in the header of a flat frame, and returns its size; or zero if it is no such frame, or would have to wait.
  std::size_t admit_flat(FrameHeader& header, std::size_t payload) noexcept;
  static void lay_out(std::span<std::byte> frame, const FrameHeader& header, const std::byte* payload) noexcept;
  /// False if there was no room for all.
  bool write_held() noexcept;
  bool may_write(Flow flow) noexcept {
    // Reading the exact time would add 1% to the latency of a message.
    if (driver_.traits().resets) lifeline_.check_if_due(flow == messages ? os::rough_now() : os::Clock::now());
    if (flow == requests) announce_requests();
    const Status verdict = flow == messages ? lifeline_.verdict_on_sends() : lifeline_.verdict();
    return verdict == Status::ok && driver_.fault() == Status::ok;
  }
  bool take_turn(Flow flow) noexcept;
  [[nodiscard]] bool fits(Flow flow, std::size_t size) const noexcept {
    return positions_[flow] + size <= consumed_[flow] + window_of(flow, has_rdma_) || !is_reliable_;
  }
  void note_begun(Flow flow, std::size_t size) noexcept {
    positions_[flow] += size;
    if (flow == messages) ++sequence_;
  }
  bool has_credit(Flow flow, std::size_t size) noexcept;
  /// Hands the driver what follows the first `done` bytes of a frame. Returns how much it took.
  std::size_t put(const FrameHeader& header, const Layout& layout, std::size_t done, const Payload& payload) noexcept;
  Written resume(const Payload& payload) noexcept { return count(put(header_, layout_, done_, payload)); }
  /// The driver has taken that many more bytes of the owner's frame.
  Written count(std::size_t bytes) noexcept;
  /// For a frame of which the driver took only a part by the short way.
  Written begin_late(FrameHeader header, std::size_t taken) noexcept;

  Driver& driver_;
  Lifeline& lifeline_;
  const std::array<std::uint64_t, 4>& consumed_;  // By the peer.
  std::size_t most_flat_;
  bool has_rdma_;
  bool is_reliable_;
  bool needs_room_ = false;
  bool needs_credit_ = false;
  bool is_contended_ = false;  // Another flow is waiting for the owner's frame to end.
  bool is_withdrawn_ = false;
  std::optional<Flow> owner_;    // It has the driver until its frame is complete.
  std::optional<Flow> yielder_;  // It has had its turn while another was waiting.
  FrameHeader header_;
  Layout layout_;
  std::size_t done_ = 0;
  std::uint16_t sequence_ = 0;
  std::uint64_t total_ = 0;
  std::array<std::uint64_t, 4> positions_{};
  std::array<std::uint64_t, 4> credit_seen_{};
  ByteQueue held_;
};

// A system call leaves little of this code in the CPU's caches, so a short frame runs as little as it can.
[[gnu::always_inline]] inline std::size_t FrameWriter::admit_flat(FrameHeader& header, std::size_t payload) noexcept {
  if (payload > std::min(most_flat_, Layout::most_flat) || owner_ || yielder_) return 0;
  const Flow flow = flow_of(header.kind);
  header.size = static_cast<std::uint32_t>(payload);
  header.sequence = sequence_;
  const std::size_t size = Layout(header, !driver_.traits().copies).total();
  return may_write(flow) && fits(flow, size) ? size : 0;
}

[[gnu::always_inline]] inline void FrameWriter::lay_out(std::span<std::byte> frame, const FrameHeader& header,
                                                        const std::byte* payload) noexcept {
  if (frame.size() >= Layout::alignment) std::memset(frame.last(Layout::alignment).data(), 0, Layout::alignment);
  header.write_to(frame);
  copy_payload(&frame[FrameHeader::wire_size], payload, header.size);
  frame.back() = mark_good;
}

[[gnu::always_inline]] inline std::optional<FrameWriter::Written> FrameWriter::write_short(
    FrameHeader header, std::span<const std::byte> payload, bool corks) noexcept {
  const std::size_t size = held_.empty() ? admit_flat(header, payload.size()) : 0;
  if (size == 0) return std::nullopt;
  alignas(Layout::alignment) std::array<std::byte, longest_flat> frame;
  lay_out({frame.data(), size}, header, payload.data());
  iovec piece{frame.data(), size};
  const std::size_t taken = corks ? driver_.write_corked({&piece, 1}) : driver_.write({&piece, 1}, false);
  total_ += taken;
  if (taken != size) [[unlikely]] {
    return begin_late(header, taken);
  }
  note_begun(flow_of(header.kind), size);
  return {{payload.size(), true}};
}

[[gnu::always_inline]] inline bool FrameWriter::hold(FrameHeader header, std::span<const std::byte> payload) noexcept {
  const std::size_t size = holds_enough() ? 0 : admit_flat(header, payload.size());
  if (size == 0) return false;
  (void)held_.room(size);
  lay_out(held_.grow(size), header, payload.data());
  total_ += size;
  note_begun(flow_of(header.kind), size);
  return true;
}

}  // namespace hetcomm::detail::protocol
