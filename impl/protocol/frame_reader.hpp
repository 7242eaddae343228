#pragma once

#include <optional>

#include "base/blocks.hpp"
#include "base/byte_queue.hpp"
#include "protocol/frame.hpp"
#include "protocol/lifeline.hpp"

namespace hetcomm::detail::protocol {

/// Hands the frames that a driver brings to the consumers of their flows. It reads only for a consumer that asks, so
/// the driver holds the sender back (R2), and a long payload goes straight to its place.
///
/// Consumers take turns, in rounds. A frame that has stood in another's way for a whole round is set aside.
class FrameReader {
 public:
  /// It counts `FlowCounts::consumed`.
  FrameReader(Driver& driver, Lifeline& lifeline);

  /// Makes room to set the frames of `flow` aside, which stays untouched until they are. Throws std::bad_alloc.
  void open(Flow flow);

  /// Touches that room, and all its other storage.
  void fault_in() noexcept;

  /// True if it set anything aside.
  bool begin_round() noexcept {
    const bool is_stalled = blocked_until_ != 0 && !has_turn_;
    const std::uint64_t until = std::exchange(blocked_until_, 0);
    has_turn_ = is_dry_ = false;
    return is_stalled && set_aside(until);
  }
  /// For the rest of the round.
  void allow_system_calls(bool allowed) noexcept { is_dry_ = !allowed && !copies_; }

  /// Whether `front` could find anything. Between frames it reads, and `expects_long` spares a copy of a long payload.
  [[gnu::always_inline]] bool may_have(Flow flow, bool expects_long = false) noexcept {
    if (owner_left_ != 0 || has_aside(flow)) return owner_ == flow || has_aside(flow);
    if (ahead_.size() < FrameHeader::wire_size && !is_dry_) read_ahead(expects_long);
    return !ahead_.empty() && flow_of(static_cast<FrameKind>(ahead_.data()[0])) == flow;
  }
  /// No bytes are here of any message, nor of a frame in front of one.
  [[nodiscard]] bool is_empty() const noexcept { return owner_left_ == 0 && ahead_.empty() && !has_aside(messages); }
  /// The short way past the rest: takes the next frame if it is a whole message with that sequence, all here and good.
  /// Its payload stays readable until the next call.
  const std::byte* take_message(std::uint16_t sequence, FrameHeader& header) noexcept {
    if (owner_left_ != 0 || is_garbled_ || has_aside(messages) || ahead_.size() <= FrameHeader::wire_size)
      return nullptr;
    header = FrameHeader::read_from(ahead_.data());
    if (header.kind != FrameKind::first || header.size > Layout::most_flat || header.size != header.length ||
        header.sequence != sequence)
      return nullptr;
    const std::size_t size = Layout(header, !copies_).total();
    if (size > ahead_.size() || ahead_.data()[size - 1] != mark_good) return nullptr;
    counts_.consumed[messages] += size;
    last_was_long_ = false;
    return ahead_.take(size).data() + FrameHeader::wire_size;
  }

  /// The header of the flow's current frame, if that has come and no frame has been refused.
  const FrameHeader* front(Flow flow) noexcept;
  [[nodiscard]] std::size_t payload_left(Flow flow) const noexcept { return flows_[flow].left.payload; }

  /// Takes the payload of the current control frame, if all of it is here.
  std::optional<std::span<const std::byte>> take_control() noexcept;
  /// The next bytes of the current frame's payload, as far as they have been read ahead.
  [[nodiscard]] std::span<const std::byte> payload_ahead(Flow flow) const noexcept {
    const Layout& left = flows_[flow].left;
    return ahead_.data().first(left.header != 0 || has_aside(flow) ? 0 : std::min(left.payload, ahead_.size()));
  }
  /// Takes the first `size` of those, or returns null if there are fewer.
  const std::byte* take_exactly(Flow flow, std::size_t size) noexcept {
    if (payload_ahead(flow).size() < size) return nullptr;
    flows_[flow].left.payload -= size;
    owner_left_ -= size;
    counts_.consumed[flow] += size;
    has_turn_ = true;
    return ahead_.take(size).data();
  }
  /// Takes up to `most` bytes of its payload. They stay readable until the next call.
  std::span<const std::byte> take(Flow flow, std::size_t most) noexcept;
  /// Whether its next bytes are still with the driver. If so, `read_payload` can put `size` of them in the pieces.
  [[nodiscard]] bool is_unread(Flow flow) noexcept { return buffered(flow).empty(); }
  std::size_t read_payload(Flow flow, Pieces& pieces, std::size_t size) noexcept;
  /// Once the payload has been taken: ends the frame and returns its mark, if that has come.
  std::optional<std::byte> take_mark(Flow flow) noexcept;

  /// For a consumer that needs more than it has found. True if another round may bring that with no new bytes.
  bool want(Flow flow) noexcept { return (owner_left_ != 0 || !ahead_.empty() || has_aside(flow)) && insist(flow); }

  /// A frame is in the way of that flow, and nothing of the flow can be behind it.
  [[nodiscard]] bool is_shut_out(Flow flow) const noexcept {
    return owner_left_ != 0 && owner_position() >= reach_of(flow);
  }

  /// Reads ahead as far as there is room, though no consumer has asked.
  void fill() noexcept;

  /// Between frames, if the next is likely to be short: sleeps in the read of it, and says true.
  bool sleep_in_read() noexcept;

  [[nodiscard]] bool is_garbled() const noexcept { return is_garbled_; }
  void mark_garbled() noexcept { is_garbled_ = true; }

 private:
  // Reading ahead saves system calls on short frames, and costs a copy on long ones.
  // A frame of 32 KiB just fits.
  static constexpr std::size_t long_read_ahead = (std::size_t{32} << 10) + 2 * Layout::alignment;
  static constexpr std::size_t short_read_ahead = 2048;

  struct Incoming {
    FrameHeader header;
    Layout left;  // What has yet to be taken of the current frame.
    bool is_in_frame = false;
    std::optional<ByteQueue> aside;  // Older than anything of the flow in `ahead_`.
  };

  /// Finds out whose frame the driver's next bytes are. False if its header has not come.
  bool find_owner() noexcept;
  [[nodiscard]] bool has_aside(Flow flow) const noexcept { return flows_[flow].aside && !flows_[flow].aside->empty(); }
  std::span<const std::byte> buffered(Flow flow) noexcept;
  /// The same, after reading if there were none.
  std::span<const std::byte> fetch(Flow flow) noexcept;
  void consume(Flow flow, std::size_t count) noexcept;
  /// Reads `size` bytes of the owner's frame into the pieces, and up to `most_ahead` more. Returns the first count.
  std::size_t read(std::span<iovec> pieces, std::size_t size) noexcept;
  std::size_t read_direct(Pieces& pieces, std::size_t size) noexcept;
  void read_ahead(bool expects_long) noexcept;
  bool insist(Flow flow) noexcept;
  /// The position of the next bytes of the owner's flow that are not set aside, and up to which `flow` may be behind.
  [[nodiscard]] std::uint64_t owner_position() const noexcept;
  [[nodiscard]] std::uint64_t reach_of(Flow flow) const noexcept;
  bool set_aside(std::uint64_t until) noexcept;

  Driver& driver_;
  FlowCounts& counts_;
  const FlowCounts& peer_counts_;
  std::size_t read_ahead_from_memory_;
  bool copies_;
  bool has_rdma_;
  bool is_garbled_ = false;  // For good: a frame that was refused is still the current one.
  bool is_dry_ = false;      // A read in this round has found nothing.
  bool has_turn_ = false;    // The owner's consumer is at work, or has not had the chance yet.
  bool last_was_long_ = false;
  std::uint64_t blocked_until_ = 0;  // Up to this position, the owner's frames are in the way of another flow.
  Flow owner_ = messages;
  std::size_t owner_left_ = 0;  // The bytes of its frame that are in `ahead_`, or still with the driver.
  ByteQueue ahead_;
  std::array<Incoming, 4> flows_;
};

[[gnu::always_inline]] inline std::size_t FrameReader::read(std::span<iovec> pieces, std::size_t size) noexcept {
  const std::size_t count = is_dry_ || is_garbled_ ? 0 : driver_.read(pieces);
  is_dry_ = count == 0;
  has_turn_ = true;
  ahead_.grow(count - std::min(count, size));
  owner_left_ -= std::min(count, size);
  return std::min(count, size);
}

[[gnu::always_inline]] inline void FrameReader::read_ahead(bool expects_long) noexcept {
  // Within a frame, it is for a payload that cannot go straight to its place.
  const bool is_short = owner_left_ <= short_read_ahead && (copies_ || expects_long || last_was_long_);
  const std::size_t most = !is_short ? long_read_ahead : copies_ ? read_ahead_from_memory_ : short_read_ahead;
  iovec piece{ahead_.room(most).data(), most};
  read({&piece, 1}, 0);
}

}  // namespace hetcomm::detail::protocol
