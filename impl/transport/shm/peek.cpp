// Looking at the next message with no receive. What its sender has taken back is passed over, as a receive would.
#include "channel/report.hpp"
#include "transport/shm/receiver.hpp"

namespace hetcomm::detail::shm {

Result Receiver::peek() noexcept {
  const Status end = link_.status();  // First, since the peer's last messages come before its end.
  while (idle() && !link_.has_ended()) {
    const Cell& cell = cells_[consumed_ % slot_count];
    if (const std::size_t size = cell.size_as(consumed_); size <= Cell::limit) {
      return {.note = cell.note.load(std::memory_order_relaxed), .bytes = size};
    }
    const Slot& slot = slots_[consumed_ % slot_count];
    const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);  // Pairs with Sender::publish.
    if (is_stamp_of(stamp, consumed_)) {
      if (const std::optional<Result> next = peek_at(slot, stamp, end != Status::ok)) return *next;
    } else if (message_.active() && message_.wanted() && pieces_go_on(message_.remaining(), end != Status::ok)) {
      return {.note = message_.note(), .bytes = message_.length()};
    } else {
      return {end != Status::ok ? end : Status::timed_out};
    }
  }
  return {idle() ? link_.status() : Status::timed_out};
}

std::optional<Result> Receiver::peek_at(const Slot& slot, std::uint64_t stamp, bool sender_has_ended) noexcept {
  const Kind kind = kind_of(stamp);
  const std::size_t size = size_of(stamp);
  const Result whole{.note = slot.note.load(std::memory_order_relaxed),
                     .bytes = kind <= Kind::in_ring ? size : slot.message_length()};
  const bool is_offer = kind == Kind::offered || kind == Kind::lent;
  const bool is_sound =
      size <= max_extent && whole.bytes <= max_reliable_message && (!is_offer || (size >= line && whole.bytes != 0));
  if (!is_sound && kind < Kind::ring_offered) {  // The slots of a wide ring have no length.
    reject();
    return std::nullopt;
  }
  if (kind <= Kind::in_ring) return whole;

  if (is_offer) {
    const OfferState state(Extent(ring_, ring_position_, size).start, whole.bytes);
    if (state.phase() != OfferState::Phase::withdrawn) return whole;
    state.has(OfferState::last) ? cut_off() : consume(size);
    link_.wake_sender();
  } else if (kind == Kind::ring_offered || kind == Kind::widened) {
    take_wide_ring(slot, kind);
  } else if (kind == Kind::next_piece && message_.active() && !message_.wanted() && size <= message_.remaining()) {
    message_.skip(size);
    if (message_.remaining() == 0) message_.reset();
    consume(size);
  } else if (kind == Kind::first_piece || kind == Kind::next_piece) {
    const bool is_begun = kind == Kind::first_piece || message_.active();
    if (is_begun && pieces_go_on(kind == Kind::first_piece ? whole.bytes : message_.remaining(), sender_has_ended)) {
      return whole;
    }
    message_.reset();
    consume(size);
  } else {
    reject();
  }
  return std::nullopt;
}

bool Receiver::pieces_go_on(std::uint64_t bytes, bool sender_has_ended) const noexcept {
  std::uint64_t number = consumed_;
  for (; number != consumed_ + slot_count; ++number) {
    if (cells_[number % slot_count].size_as(number) <= Cell::limit) return false;
    const std::uint64_t stamp = slots_[number % slot_count].stamp.load(std::memory_order_relaxed);
    if (!is_stamp_of(stamp, number)) break;
    if (number != consumed_ && kind_of(stamp) != Kind::next_piece) return false;
    if (size_of(stamp) >= bytes) return true;
    bytes -= size_of(stamp);
  }
  return !sender_has_ended && link_.theirs->stream_withdrawn_at.load(std::memory_order_relaxed) != number;
}

}  // namespace hetcomm::detail::shm
