#pragma once

#include <vector>

#include "channel/reassembly.hpp"
#include "transport/shm/copy.hpp"
#include "transport/shm/link.hpp"
#include "transport/shm/pull.hpp"

namespace hetcomm::detail::shm {

/// Reads this side's lane into receives. With none started it reads nothing, and messages wait in the lane (R2).
///
/// A request whose memory the peer can map is advertised. A blocking receive is not: nothing could stop a sender
/// that had begun to write into it, and it must have let go of its memory when it times out (R6).
class Receiver {
 public:
  explicit Receiver(Link& link)
      : link_(link),
        slots_(link.ours->slots.data()),
        cells_(link.ours->cells.data()),
        adverts_(link.ours.adverts),
        mask_(link.ours.advert_mask),
        receives_(mask_ + 1),
        ring_(link.ours->ring) {}

  /// Finds out whether `op` can be advertised.
  void prepare(Operation& op);
  /// Throws std::bad_alloc.
  void prepare_for_real_time() { message_.prepare_for_real_time(); }

  [[gnu::always_inline]] void start(Operation& op) noexcept {
    if (!op.registered) return start_simple<false>(op);
    if (is_simple(op)) return start_simple<true>(op);
    start_simple<false>(op);
    advertise(op);
  }

  /// Whether `start_simple<op.registered>` is all that `start` does.
  [[nodiscard]] static bool is_simple(const Operation& op) noexcept {
    return !op.registered || (op.only != nullptr && op.size <= ring_limit);
  }

  template <bool advertised>
  [[gnu::always_inline]] void start_simple(Operation& op) noexcept {
    // What the stores' addresses depend on is loaded before the first of them: see `EndpointState::start_on_fast_path`.
    const std::uint64_t number = posted_;
    Operation*& entry = receives_[number & mask_];
    Advert& advert = adverts_[number & mask_];
    posted_ = number + 1;
    op.number = number;
    entry = &op;
    if constexpr (advertised) {
      advert.only.store({as_receive(op).memory, as_receive(op).offset, op.size});
      open(advert, op, Advert::make(number, generation_, 1));
    }
  }

  [[gnu::always_inline]] bool progress() noexcept {
    if (idle()) return false;
    const Cell& cell = cells_[consumed_ % slot_count];
    if (const std::size_t size = cell.size_as(consumed_); size <= Cell::limit)
      return take_lone_cell(cell, size) || take_cells();
    if (!is_stamp_of(slots_[consumed_ % slot_count].stamp.load(std::memory_order_relaxed), consumed_)) {
      caught_up_ = true;
      // If the next message is in the ring, its first line then crosses together with its slot, and not after it.
      __builtin_prefetch(&ring_[ring_position_ & (ring_.size() - 1)]);
      return false;
    }
    return take_arrivals();
  }

  /// Finishes the receives whose devices have finished copying; with `hurry`, all that are committed.
  bool follow_pulls(bool hurry) noexcept;

  /// As `Channel::peek`. See peek.cpp.
  Result peek() noexcept;

  bool cancel(Operation& op) noexcept;
  bool end(Status status) noexcept;

  [[nodiscard]] bool idle() const noexcept { return posted_ == received_; }

  [[nodiscard]] std::uint64_t messages() const noexcept { return received_; }
  [[nodiscard]] std::uint64_t slots_consumed() const noexcept { return consumed_; }

 private:
  // Telling the sender of every slot would pull the counter's line back and forth whenever the ring is full.
  static constexpr std::uint64_t credit_interval = slot_count / 4;

  [[nodiscard]] Operation& front() const noexcept { return *receives_[received_ & mask_]; }

  void advertise(Operation& op) noexcept;
  /// Publishes an advert whose places are written.
  static void open(Advert& advert, Operation& op, std::uint64_t state) noexcept {
    as_receive(op).advert = state;
    advert.state.store(state, std::memory_order_release);  // Pairs with Sender::take_advert.
  }
  /// False if the sender has taken the advert.
  bool retract(Operation& op) noexcept;
  /// Waits until a sender that has taken the advert of `op` has finished with it, or has had its claim revoked.
  void await_sender(const Operation& op) noexcept;

  /// What the next slot says of its message; or nothing if it holds none, and has been passed over.
  std::optional<Result> peek_at(const Slot& slot, std::uint64_t stamp, bool sender_has_ended) noexcept;
  /// Whether the pieces from the next slot on make up that many bytes, or may yet.
  [[nodiscard]] bool pieces_go_on(std::uint64_t bytes, bool sender_has_ended) const noexcept;

  /// The shortest way, for a message that is being waited for, or the only receive. False if that does not serve.
  [[gnu::always_inline]] bool take_lone_cell(const Cell& cell, std::size_t size) noexcept {
    const std::uint64_t message = received_;
    const std::uint64_t next = consumed_ + 1;
    Operation& op = front();
    std::byte* const place = op.only;
    if ((!caught_up_ && posted_ != message + 1) || size > op.size || place == nullptr || message_.active() ||
        next % credit_interval == 0) {
      return false;
    }
    copy_small(place, cell.payload.data(), size);
    op.note = cell.note.load(std::memory_order_relaxed);
    op.finish(Status::ok, size, Route::buffered);
    received_ = message + 1;
    consumed_ = next;
    caught_up_ = false;
    return true;
  }

  bool take_arrivals() noexcept;
  bool take_cells() noexcept;
  /// How many messages to take at most, once one is known to be there.
  std::uint64_t batch_size() noexcept;
  /// Takes small messages from the next slots or cells, for as long as they are simple. False if the first is not.
  template <class Carrier>
  bool take_run(const Carrier* carrier, std::uint64_t most) noexcept;
  [[gnu::noinline]] bool take_from_ring(std::uint64_t most) noexcept;
  [[gnu::noinline]] bool take_any(const Slot& slot, std::uint64_t stamp) noexcept;
  bool take_whole(const Slot& slot, std::span<const std::byte> bytes) noexcept;
  bool take_piece(const Slot& slot, Kind kind, std::span<const std::byte> bytes) noexcept;
  bool take_wide_ring(const Slot& slot, Kind step) noexcept;
  bool take_offer(const Slot& slot, Kind kind, std::span<std::byte> record) noexcept;
  bool pull(const Slot& slot, Kind kind, std::span<std::byte> record, std::uint64_t length) noexcept;
  /// Sets the pull aside if the next message could begin meanwhile, so that the device is never idle between two.
  bool overtake_pull(const Slot& slot, std::size_t record_size) noexcept;
  [[nodiscard]] bool is_pulling() const noexcept { return pull_slot_ == consumed_ && !idle(); }
  /// Keeps what the first receive has of its message for the next, if it can.
  Detached detach_front() noexcept;
  void deliver(std::uint64_t length, const Slot& slot, Route route) noexcept;
  /// Moves past the slot, and its `ring_size` bytes of the ring.
  bool consume(std::size_t ring_size) noexcept;
  void return_credit() noexcept;
  bool reject() noexcept;
  /// The sender ended before this message had gone, so those behind it must not take its place (R1).
  bool cut_off() noexcept;

  Link& link_;
  Slot* slots_;
  Cell* cells_;
  Advert* adverts_;
  std::uint64_t consumed_ = 0;  // Slots.
  std::uint64_t received_ = 0;  // Messages.
  std::uint64_t posted_ = 0;    // The number of the message that the next receive is for.
  std::size_t mask_;
  std::vector<Operation*> receives_;  // By message number.
  std::uint16_t generation_ = 0;
  bool is_between_turns_ = false;  // Of copying an offer into the first receive.
  bool finishes_offer_ = false;
  bool caught_up_ = true;  // The last poll found nothing.
  Reassembly message_;
  std::span<std::byte> ring_;
  std::uint64_t ring_position_ = 0;
  std::uint64_t ring_returned_ = 0;
  std::shared_ptr<os::SharedMemory> wide_ring_;
  bool ring_was_offered_ = false;
  PeerBlocks source_;

  struct Committed {
    Pull pull;
    Operation* op;
    std::uint32_t note;
    std::uint64_t ring_position;  // Its record is still in use, so the sender gets no credit past this.
  };
  static constexpr std::size_t most_committed = 8;
  Pull pull_;
  std::uint64_t pull_slot_ = UINT64_MAX;  // `pull_` counts only while this is the next slot.
  std::vector<Committed> committed_;
};

}  // namespace hetcomm::detail::shm
