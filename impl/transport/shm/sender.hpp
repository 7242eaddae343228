#pragma once

#include "base/ring_copy.hpp"
#include "os/prefetch.hpp"
#include "transport/shm/claims.hpp"
#include "transport/shm/copy.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// Writes into the peer's lane. A message takes the first of these ways that is open to it:
///
///   in place   It is where `claim` pointed. No copy.
///   pushed     The receive is advertised, and the message is too short to split or cannot be offered, yet not
///              small. One copy.
///   eager      It is small: into a cell, a slot, or the ring.
///   offered    The peer can map it. One copy, by either side or both; the send stays pending until then.
///   streamed   Through the ring in pieces. Two copies, which overlap.
///
/// One that starts on a device, unless it is small, is lent instead: see loans.cpp.
class Sender {
 public:
  Sender(Link& link, Delivery delivery) noexcept
      : link_(link), lane_(*link.theirs.lane), ring_(lane_.ring), reliable_(delivery == Delivery::reliable) {}

  [[gnu::always_inline]] void start(Operation& op) noexcept {
    if (!is_unhindered(op)) [[unlikely]] {
      return start_any(op);
    }
    if (op.size > Slot::limit) return start_in_ring(op);
    send_short(op, op.size, op.note);
    link_.wake_receiver();
  }

  /// Whether a slot is free, and nothing else has to be done first.
  [[nodiscard, gnu::always_inline]] bool is_unhindered(const Operation& op) const noexcept {
    return op.only != nullptr && sent_ < unhindered_until_ &&
           lane_.end_state.load(std::memory_order_relaxed) == EndState::none;
  }

  /// For a send that is unhindered, and fits a slot. The caller wakes the receiver.
  [[gnu::always_inline]] void send_short(Operation& op, std::size_t size, std::uint32_t note) noexcept {
    if (size <= Cell::limit) [[likely]] {
      send_in(lane_.cells, op.only, size, note);
    } else {
      send_in(lane_.slots, op.only, size, note);
    }
    op.finish(Status::ok, size, Route::buffered);
  }

  /// A message of this size may go through the ring. The first long one gets it a wide ring, if one is to be had.
  void expect_in_ring(std::uint64_t size) noexcept;

  bool progress() noexcept { return !idle() && advance(); }
  bool cancel(Operation& op) noexcept;
  /// For an offer to which the receiver has committed itself, so that `cancel` refused it. Finishes it.
  void abandon(Operation& op, Status status) noexcept;
  void relocate(Operation& op, std::span<const Block> copy) noexcept;
  Block claim(Block own) noexcept;
  [[nodiscard]] Claims& claims() noexcept { return claims_; }

  /// Fills in `sent` and `dropped`.
  void count(Stats& stats) const noexcept;

  /// Whether a message like that of `op`, which has a stage, is lent.
  [[nodiscard]] bool lends(const Operation& op) const noexcept;
  bool follow_loans() noexcept;
  /// Whether the peer can be told where all of a message's device memory is; sharing that if need be.
  bool share_origin(const Stage& stage) noexcept;

  /// Finishes all that is pending with `status`, and takes every later send off the fast path.
  bool end(Status status) noexcept;

  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && offers_.empty(); }

 private:
  /// The receiver read each slot on the last lap, so its CPU still has that cache line. A store to it waits for that
  /// CPU, and soon holds up the stores that follow. Prefetching the slot this many messages ahead hides the wait.
  static constexpr std::size_t look_ahead = 16;

  template <class Carrier>
  [[gnu::always_inline]] void send_in(std::array<Carrier, slot_count>& carriers, const std::byte* bytes,
                                      std::size_t size, std::uint32_t note) noexcept {
    const std::uint64_t number = sent_;
    Carrier& carrier = carriers[number % slot_count];
    copy_small(carrier.payload.data(), bytes, size);
    carrier.note.store(note, std::memory_order_relaxed);
    carrier.publish(number, size);
    sent_ = number + 1;
    os::prefetch_for_writing(&carriers[(number + look_ahead) % slot_count]);
  }

  void publish(Kind kind, std::size_t size, std::uint32_t note) noexcept {
    const std::uint64_t number = sent_++;
    Slot& slot = lane_.slots[number % slot_count];
    slot.note.store(note, std::memory_order_relaxed);
    slot.stamp.store(make_stamp(number, kind, size), std::memory_order_release);  // Pairs with the receiver's poll.
    os::prefetch_for_writing(&lane_.slots[(number + look_ahead) % slot_count]);
  }
  void publish_long(Kind kind, std::size_t size, const Operation& op) noexcept;

  /// The number of the next message.
  [[nodiscard]] std::uint64_t messages() const noexcept { return sent_ - extra_slots_; }

  void start_in_ring(Operation& op) noexcept;
  void start_any(Operation& op) noexcept;
  /// Starts a send, and now and then checks whether the peer lives, which a sender that never waits would not learn.
  void start_and_check(Operation& op) noexcept;
  bool advance() noexcept;
  bool send_queued() noexcept;
  void update_fast_path() noexcept;
  /// For a send that only this side can copy.
  [[nodiscard]] std::uint64_t turn_of(const Operation& op) const noexcept;

  // Each takes the first send of the queue as far as there is room, and says whether anything moved.
  bool send_front() noexcept;
  bool send_eager(Operation& op) noexcept;
  bool offer(Operation& op) noexcept;
  bool lend(Operation& op) noexcept;
  bool send_claimed(Operation& op) noexcept;
  bool stream(Operation& op) noexcept;
  void push(Operation& op) noexcept;
  /// Copies a message into the claimed receive. It needs `Claims::hold`.
  Status copy_to_claimed(const Operation& op) noexcept;
  bool finish_front(Route route) noexcept;

  bool has_room(std::size_t ring_size) noexcept;
  void restamp(std::uint64_t first, std::uint64_t end) noexcept;
  std::byte* take_ring(std::size_t size) noexcept;
  void prefetch_ring(std::size_t size) noexcept;

  enum class Widening : std::uint8_t { unsought, to_offer, offered, to_begin, settled };
  [[nodiscard]] bool owes_widening() const noexcept {
    return widening_ == Widening::to_offer || widening_ == Widening::to_begin;
  }
  /// Publishes the step that is owed.
  bool widen() noexcept;
  void read_ring_answer() noexcept;

  /// Reads the places of the peer's advert for `message`, which has that state, into `target_`.
  bool read_advert(std::uint64_t message, std::uint64_t state) noexcept {
    const std::size_t count = Advert::places_in(state);
    return link_.resolve(link_.theirs.places(message, count), count, target_);
  }
  /// The same for one that is open, and takes it if `suits()`.
  template <class Suits>
  bool take_advert(std::uint64_t message, Suits suits, std::uint64_t how = Advert::taken) noexcept;
  bool take_advert(std::uint64_t message) noexcept;
  /// Undoes that, if it was done, so that the peer can cancel its receive again.
  void give_back_advert(std::uint64_t message) noexcept;

  [[nodiscard]] static std::byte* record_of(const Operation& offered) noexcept { return as_send(offered).record; }
  [[nodiscard]] static OfferState state_of(const Operation& offered) noexcept {
    return {record_of(offered), offered.size};
  }
  /// Makes the record of the first send of the queue; and when its places are written, moves it to the offers.
  std::byte* begin_offer(Operation& op, std::size_t record_size) noexcept;
  void publish_offer(Kind kind, std::size_t record_size) noexcept;
  void finish_offer(Operation& op) noexcept;
  bool reap_offers() noexcept;
  bool help_oldest_offer() noexcept;
  /// Copies more of an offer into the relay, if the receiver has asked for that.
  bool relay(Operation& op) noexcept;
  /// For another thread, which reads this one's own memory.
  void await_reader(const Operation& offered) const noexcept;
  bool withdraw(Operation& offered) noexcept;
  void withdraw_stream(const Operation& op) noexcept;
  void bar_adverts_before(std::uint64_t message) noexcept;

  // The device copies a loan into the advertised receive. Each says whether anything moved.
  bool begin_push(Operation& op) noexcept;
  bool end_push(Operation& op) noexcept;
  bool stage_loan(Operation& op) noexcept;
  /// Writes where the receiver's device finds the blocks of a loan. False if it cannot get at all of them.
  bool list_origin(const Operation& op, std::span<Place> places) noexcept;
  void settle_loan(const Operation& op) noexcept;

  Link& link_;
  Lane& lane_;                          // The peer's.
  std::uint64_t sent_ = 0;              // Slots.
  std::uint64_t unhindered_until_ = 1;  // The fast path is open while `sent_` is below this.
  std::uint64_t extra_slots_ = 0;       // Those that did not end a message: pieces, and withdrawn offers.
  std::uint64_t slots_freed_ = 0;
  std::span<std::byte> ring_;
  std::uint64_t ring_position_ = 0;
  std::uint64_t ring_freed_ = 0;
  std::uint64_t ring_prefetched_ = 0;
  std::uint64_t adverts_usable_from_ = 0;  // Earlier messages are left for the receiver to copy.
  bool reliable_;
  bool ended_ = false;
  Widening widening_ = Widening::unsought;
  bool staging_expected_ = false;  // The last loan was staged, so the next is not left to wait for the word.
  OperationQueue queue_;           // Not yet published.
  OperationQueue offers_;

  RingWriter writer_;
  std::shared_ptr<os::SharedMemory> wide_ring_;
  PeerBlocks target_;
  // The whole receive that `claim` pointed into, until the next message goes: as the application sees it, and as it is.
  std::span<std::byte> claimed_;
  std::span<std::byte> claimed_receive_;
  std::size_t claimed_size_ = 0;            // The most that the application was given of it.
  const std::byte* claimed_for_ = nullptr;  // The application's own memory, which it stands for.
  Claims claims_;
  std::uint64_t dropped_ = 0;
  // Reading the clock would slow every send, so liveness checks are spaced by as many slots as lately took a
  // `liveness_interval`.
  std::uint64_t next_check_ = 1;
  std::uint64_t check_stride_ = 1;
  os::Time last_check_;
  os::Time last_stride_;
};

template <class Suits>
bool Sender::take_advert(std::uint64_t message, Suits suits, std::uint64_t how) noexcept {
  if (message < adverts_usable_from_) return false;
  Advert& advert = link_.theirs.advert(message);
  // Pairs with the receiver's store: the places are written, and the application has finished with the memory.
  std::uint64_t state = advert.state.load(std::memory_order_acquire);
  return Advert::is_open_for(state, message) && read_advert(message, state) && suits() &&
         advert.state.compare_exchange_strong(state, (state ^ Advert::open) | how, std::memory_order_acq_rel);
}

}  // namespace hetcomm::detail::shm
