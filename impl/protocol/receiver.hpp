#pragma once

#include "channel/reassembly.hpp"
#include "channel/turn.hpp"
#include "protocol/frame_reader.hpp"
#include "protocol/frame_writer.hpp"
#include "protocol/memory.hpp"

namespace hetcomm::detail::protocol {

/// Gives messages to receives, in order, and tells the sender where it may write them. frame.hpp describes how.
class Receiver {
 public:
  /// `registry` is null without RDMA.
  Receiver(const Driver& driver, FrameReader& reader, Lifeline& lifeline, Registry* registry,
           Delivery delivery) noexcept;

  void use(const TurnPolicy& policy) noexcept { turns_ = &policy; }
  /// Throws std::bad_alloc.
  void prepare_for_real_time() { message_.prepare_for_real_time(); }

  void queue(Operation& op) noexcept;
  /// Takes frames for as long as they have a receive, or need none. True if anything moved.
  bool advance() noexcept;
  /// As `Channel::peek`, but it knows nothing of the end.
  Result peek() noexcept;
  /// No receive will follow, so `advance` throws all messages away.
  void discard() noexcept {
    discards_ = skips_ = true;
    forget_message();
  }

  /// Sends the adverts that are due, as far as there is room.
  void advertise(FrameWriter& writer) noexcept;
  [[nodiscard]] bool owes_adverts() const noexcept { return are_adverts_due_ && !is_recalling_; }
  /// Whether taking `op` away would disturb a receive that the peer may write to: its own, or one that would move up.
  [[nodiscard]] static bool needs_recall(const Operation* op) noexcept;
  /// A recall voids all adverts. Its caller writes the epoch to the peer's mailbox, and reads `claimed` from there.
  std::uint64_t begin_recall() noexcept;
  void end_recall(std::uint64_t claimed) noexcept;

  /// For a receive that needs no recall. False if it has been finished instead, or cannot let go of its message.
  bool cancel(Operation& op) noexcept;
  /// A message could not be kept for the next receive, so the connection has to end.
  [[nodiscard]] bool is_out_of_memory() const noexcept { return is_out_of_memory_; }
  void finish_all(Status status) noexcept { queue_.finish_all(status); }

  [[nodiscard]] bool idle() const noexcept { return queue_.empty(); }
  [[nodiscard]] bool reads() const noexcept { return !queue_.empty() || discards_; }
  [[nodiscard]] bool may_be_written_to() const noexcept { return needs_recall(queue_.first()); }

 private:
  // A receive of more than this is taken for a sign that a long message is coming.
  static constexpr std::uint64_t long_receive = std::uint64_t{32} << 10;

  struct State {
    bool is_advertised;  // In this epoch.
    bool is_writable;    // By the peer.
    bool is_on_device;   // The peer writes there, past the shadow.
  };

  /// The fast path, for a message that is all here and goes to host memory. False if it is not such a one.
  bool take_whole() noexcept;
  static void scatter_payload(const Operation& op, std::span<const std::byte> bytes) noexcept;
  bool take_frames() noexcept;
  /// Each is false if it has to wait.
  bool take_frame(const FrameHeader& header) noexcept;
  bool begin_frame(const FrameHeader& header) noexcept;
  bool take_payload(std::uint64_t left_of_turn) noexcept;
  [[nodiscard]] std::uint64_t left_of_turn() const noexcept;
  void end_frame(const FrameHeader& header, bool is_good) noexcept;

  /// Whether the frame that begins at this position is of a message that its sender is known to have taken back.
  [[nodiscard]] bool is_withdrawn(std::uint64_t position) const noexcept;
  [[nodiscard]] bool admits(std::size_t bytes) const noexcept;
  Operation& take_receive() noexcept;
  void forget_message() noexcept;
  [[nodiscard]] bool is_advertised_unasked(const Operation& op) const noexcept;
  void list_places(Operation& op, Advert& advert) noexcept;

  FrameReader& reader_;
  Lifeline& lifeline_;
  Registry* registry_;
  std::uint64_t& number_;  // Of the next message.
  std::uint64_t max_message_;
  std::size_t most_pieces_;
  Route route_;
  bool is_lossy_;
  bool discards_ = false;
  bool is_out_of_memory_ = false;
  OperationQueue queue_;

  const TurnPolicy* turns_ = &long_turns;
  std::uint64_t start_of_turn_ = 0;  // A position.
  bool is_in_frame_ = false;
  bool skips_ = false;  // The rest of the last message that was begun is thrown away.
  std::uint16_t sequence_ = 0;
  std::uint64_t begun_at_ = 0;  // The position of the last frame.
  Reassembly message_;
  Result announced_;  // What its first frame, or an offer, said.

  bool has_offer_ = false;
  bool owes_answer_ = false;
  bool was_recalled_ = false;  // The advert that answered the offer was recalled.
  bool are_adverts_due_ = false;
  bool is_recalling_ = false;
  std::uint64_t epoch_ = 0;
};

// A system call leaves little of this code in the CPU's caches, and has the returns after it mispredicted. So a short
// message runs little code, in few functions.
[[gnu::always_inline]] inline bool Receiver::advance() noexcept {
  bool moved = false;
  while (reader_.may_have(messages, !queue_.empty() && queue_.front().size > long_receive)) {
    if (!take_whole()) return take_frames() || moved;
    if (queue_.empty()) return true;
    moved = true;
  }
  reader_.want(messages);
  return moved;
}

[[gnu::always_inline]] inline bool Receiver::take_whole() noexcept {
  if (queue_.empty() || message_.active() || queue_.front().stage != nullptr) return false;
  FrameHeader header;
  const std::byte* const bytes = reader_.take_message(sequence_, header);
  if (bytes == nullptr) return false;
  ++sequence_;
  Operation& op = take_receive();
  op.make_room(header.size);
  const std::size_t size = std::min<std::uint64_t>(header.size, op.size);
  op.only != nullptr ? copy_payload(op.only, bytes, size) : scatter_payload(op, {bytes, size});
  op.deliver(header.length, header.note, route_);
  return true;
}

inline Operation& Receiver::take_receive() noexcept {
  // Somebody may be waiting for this one, and another read would most likely find nothing.
  reader_.allow_system_calls(false);
  has_offer_ = owes_answer_ = was_recalled_ = false;
  queue_.front().number = number_++;
  return queue_.pop();
}

}  // namespace hetcomm::detail::protocol
