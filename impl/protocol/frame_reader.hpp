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
  /// It counts `counts.consumed`.
  FrameReader(Driver& driver, FlowCounts& counts);

  /// Makes room to set the frames of `flow` aside, which stays untouched until they are. Throws std::bad_alloc.
  void open(Flow flow);

  /// True if it set anything aside.
  bool begin_round() noexcept {
    const bool is_stalled = is_blocked_ && !has_turn_;
    is_blocked_ = has_turn_ = is_dry_ = false;
    return is_stalled && set_aside();
  }
  /// For the rest of the round.
  void allow_system_calls(bool allowed) noexcept { is_dry_ = !allowed && !copies_; }

  /// The header of the flow's current frame, if that has come. `expects_long` spares a copy of a long payload.
  const FrameHeader* front(Flow flow, bool expects_long = false) noexcept;
  [[nodiscard]] std::size_t payload_left(Flow flow) const noexcept { return flows_[flow].left.payload; }

  /// Takes the rest of the current frame, if all of it is here and it is good.
  std::optional<std::span<const std::byte>> take_whole(Flow flow) noexcept;
  /// Takes up to `most` bytes of its payload. They stay readable until the next call.
  std::span<const std::byte> take(Flow flow, std::size_t most) noexcept;
  /// The same for exactly `size` bytes that have been read ahead; or null. It is the short way for short records.
  const std::byte* take_at_once(Flow flow, std::size_t size) noexcept {
    Incoming& incoming = flows_[flow];
    if (owner_ != flow || !incoming.is_in_frame || incoming.left.header != 0 || incoming.left.payload < size ||
        ahead_.size() < size || has_aside(flow)) {
      return nullptr;
    }
    counts_.consumed[flow] += size;
    incoming.left.payload -= size;
    owner_left_ -= size;
    has_turn_ = true;
    return ahead_.take(size).data();
  }
  /// Whether its next bytes are still with the driver. If so, `read_payload` can put `size` of them in the pieces.
  [[nodiscard]] bool is_unread(Flow flow) noexcept { return buffered(flow).empty(); }
  std::size_t read_payload(Flow flow, Pieces& pieces, std::size_t size) noexcept;
  /// Once the payload has been taken: ends the frame and returns its mark, if that has come.
  std::optional<std::byte> take_mark(Flow flow) noexcept;

  /// For a consumer that needs more than it has found. True if another round may bring that with no new bytes.
  bool want(Flow flow) noexcept;

  /// Between frames, if the next is likely to be short: sleeps in the read of it, and says true.
  bool sleep_in_read() noexcept;

  [[nodiscard]] bool is_garbled() const noexcept { return is_garbled_; }
  void mark_garbled() noexcept { is_garbled_ = true; }

 private:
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
  /// The same, after reading up to `most` bytes if there were none.
  std::span<const std::byte> fetch(Flow flow, std::size_t most) noexcept;
  void consume(Flow flow, std::size_t count) noexcept;
  /// Reads `size` bytes of the owner's frame into the pieces, and up to `most_ahead` more. Returns the first count.
  std::size_t read(std::span<iovec> pieces, std::size_t size) noexcept;
  std::size_t read_direct(Pieces& pieces, std::size_t size) noexcept;
  bool set_aside() noexcept;

  Driver& driver_;
  FlowCounts& counts_;
  bool copies_;
  bool has_rdma_;
  bool is_garbled_ = false;
  bool is_dry_ = false;      // A read in this round has found nothing.
  bool is_blocked_ = false;  // The owner's frame is in the way of another flow.
  bool has_turn_ = false;    // The owner's consumer is at work, or has not had the chance yet.
  bool last_was_long_ = false;
  Flow owner_ = messages;
  std::size_t owner_left_ = 0;  // The bytes of its frame that are in `ahead_`, or still with the driver.
  ByteQueue ahead_;
  std::array<Incoming, 4> flows_;
};

}  // namespace hetcomm::detail::protocol
