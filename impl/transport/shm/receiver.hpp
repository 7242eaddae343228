#pragma once

#include <vector>

#include "core/reassembly.hpp"
#include "transport/shm/copy.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// Reads this side's lane into receives. With none started it reads nothing, and messages wait in the lane (R2).
///
/// A request whose memory the peer can map is advertised. A blocking receive is not: nothing could stop a sender
/// that had begun to write into it, and it must have let go of its memory when it times out (R6).
class Receiver {
 public:
  explicit Receiver(Link& link)
      : link_(link), slots_(link.ours->slots.data()), mask_(link.ours.advert_mask), receives_(mask_ + 1) {}

  void start(Operation& op) noexcept {
    if (posted_ - received_ > mask_) [[unlikely]] {
      return op.finish(Status::busy);  // Only abandoned receives can take up more than the depth.
    }
    op.index = posted_++;
    receives_[op.index & mask_] = &op;
    op.cursor = 0;
    if (op.registered) advertise(op);
  }

  bool progress() noexcept {
    if (idle()) return false;
    const Slot& slot = slots_[consumed_ % slot_count];
    const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);  // Pairs with Sender::publish.
    if (!is_stamp_of(stamp, consumed_)) return false;

    Operation& op = front();
    const std::size_t size = stamp >> 32;  // With the kind, which is zero for a message in its slot.
    if (size > inline_limit || size > op.size || op.blocks.size() != 1 || message_.active()) [[unlikely]] {
      return take_any(slot, stamp);
    }
    copy_small(Internals::address(op.blocks.front()), slot.payload.data(), size);
    op.note = slot.note.load(std::memory_order_relaxed);
    ++received_;
    op.finish(Status::ok, size, Route::buffered);
    if (++consumed_ % credit_interval == 0) [[unlikely]] {
      return_credit();
    }
    return true;
  }

  bool cancel(Operation& op) noexcept;
  void abandon(Operation& op) noexcept;
  bool end(Status status) noexcept;

  [[nodiscard]] bool idle() const noexcept { return posted_ == received_; }

 private:
  // Telling the sender of every slot would pull the counter's line back and forth whenever the ring is full.
  static constexpr std::uint64_t credit_interval = slot_count / 4;

  [[nodiscard]] Operation& front() const noexcept { return *receives_[received_ & mask_]; }

  /// `op.cursor` keeps the advert's state, and is zero while there is no advert.
  void advertise(Operation& op) noexcept {
    Advert& advert = link_.ours.advert(op.index);
    std::uint64_t left = op.size;
    SharedPlace* place = advert.places.data();
    for (const Block& block : op.blocks) {
      const Block part = block.first(left);
      (place++)->store(Link::place_of(part));
      left -= part.size();
    }
    advert.count.store(op.blocks.size(), std::memory_order_relaxed);
    op.cursor = Advert::make(op.index, generation_);
    advert.state.store(op.cursor, std::memory_order_release);  // Pairs with Sender::take_advert.
    if (op.size > ring_limit) link_.wake_sender();
  }
  /// False if the sender has taken the advert.
  bool retract(Operation& op) noexcept;
  /// Gives a sender that has taken the advert of `op` a moment to finish.
  void await_sender(const Operation& op) noexcept;

  bool take_any(const Slot& slot, std::uint64_t stamp) noexcept;
  bool take_whole(const Slot& slot, std::span<const std::byte> bytes) noexcept;
  bool take_piece(const Slot& slot, Kind kind, std::span<const std::byte> bytes) noexcept;
  bool take_offer(const Slot& slot, std::span<std::byte> record) noexcept;
  void deliver(std::uint64_t length, const Slot& slot, Route route) noexcept;
  /// Moves past the slot, and its `ring_size` bytes of the ring.
  bool consume(std::size_t ring_size) noexcept;
  void return_credit() noexcept;
  bool reject() noexcept;

  Link& link_;
  Slot* slots_;
  std::uint64_t consumed_ = 0;  // Slots.
  std::uint64_t received_ = 0;  // Messages.
  std::uint64_t posted_ = 0;    // The number of the message that the next receive is for.
  std::size_t mask_;
  std::vector<Operation*> receives_;  // By message number.
  std::uint64_t generation_ = 0;
  Reassembly message_;
  std::uint64_t ring_position_ = 0;
  std::uint64_t ring_returned_ = 0;
  Operation discard_{Operation::Kind::recv, {}, false};  // Stands in for the abandoned receives.
  PeerBlocks source_;
};

}  // namespace hetcomm::detail::shm
