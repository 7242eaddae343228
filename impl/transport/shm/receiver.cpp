#include "transport/shm/receiver.hpp"

#include <thread>

#include "base/ring_copy.hpp"
#include "channel/report.hpp"
#include "channel/stage.hpp"

namespace hetcomm::detail::shm {
namespace {

// A sender takes an advert just before it copies, and lets go of a claim when it is told to. Only one that is stopped
// takes longer than this.
constexpr auto sender_patience = std::chrono::seconds(1);

}  // namespace

void Receiver::prepare(Operation& op) {
  if (op.stage != nullptr) committed_.reserve(most_committed);
  // A thread's own memory is not advertised: its owner may free it while the sender holds the advert.
  // Nor is a device's shadow, since a device does better to copy from the sender's memory itself.
  op.registered =
      op.stage == nullptr && op.size != 0 && op.blocks.size() <= Advert::max_places && link_.share_for(op, false);
  if (op.registered && op.only != nullptr) {
    const Place place = Link::place_of(op.blocks.front());
    as_receive(op).memory = place.memory;
    as_receive(op).offset = place.offset;
  }
}

void Receiver::advertise(Operation& op) noexcept {
  std::uint64_t left = op.size;
  SharedPlace* place = link_.ours.places(op.number, op.blocks.size());
  for (const Block& block : op.blocks) {
    const Block part = block.first(left);
    (place++)->store(Link::place_of(part));
    left -= part.size();
  }
  open(link_.ours.advert(op.number), op, Advert::make(op.number, generation_, op.blocks.size()));
  if (op.size > ring_limit) link_.wake_sender();
}

std::uint64_t Receiver::batch_size() noexcept {
  // A message that was waited for is handed over before the next line is looked at, which would be a cache miss.
  // One that was already there is likely one of many, and taking them together lets their misses overlap.
  if (std::exchange(caught_up_, false)) return 1;
  return std::min(posted_ - received_, credit_interval - consumed_ % credit_interval);
}

template <class Carrier>
[[gnu::always_inline]] inline bool Receiver::take_run(const Carrier* carrier, std::uint64_t most) noexcept {
  Operation* const* const receives = receives_.data();
  const std::uint64_t first = consumed_;
  const std::uint64_t message = received_;
  const std::uint64_t mask = mask_;
  Operation* next = receives[message & mask];
  std::byte* next_place = next->only;
  std::uint64_t count = 0;
  for (; count != most; ++count, ++carrier) {
    Operation& op = *next;
    std::byte* const place = next_place;
    const std::size_t size = carrier->size_as(first + count);
    if (size > Carrier::limit || size > op.size || place == nullptr) break;
    if (count + 1 != most) {  // Ahead of the stores: see `EndpointState::start_on_fast_path`.
      next = receives[(message + count + 1) & mask];
      next_place = next->only;
    }
    copy_small(place, carrier->payload.data(), size);
    op.note = carrier->note.load(std::memory_order_relaxed);
    op.finish(Status::ok, size, Route::buffered);
  }
  if (count == 0) return false;
  received_ = message + count;
  consumed_ = first + count;
  if (consumed_ % credit_interval == 0) return_credit();
  return true;
}

bool Receiver::take_cells() noexcept {
  const Cell& cell = cells_[consumed_ % slot_count];
  if (!message_.active() && take_run(&cell, batch_size())) [[likely]] {
    return true;
  }
  const std::size_t size = cell.size_as(consumed_);
  if (size > Cell::limit) return reject();
  Slot slot{.note = cell.note.load(std::memory_order_relaxed)};
  std::ranges::copy(cell.payload, slot.payload.begin());
  return take_any(slot, make_stamp(consumed_, Kind::in_slot, size));
}

bool Receiver::take_arrivals() noexcept {
  const Slot& slot = slots_[consumed_ % slot_count];
  const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);  // Pairs with Sender::publish.
  const std::uint64_t most = batch_size();
  if (!message_.active() && (kind_of(stamp) == Kind::in_ring ? take_from_ring(most) : take_run(&slot, most))) {
    return true;
  }
  return take_any(slot, stamp);
}

bool Receiver::take_from_ring(std::uint64_t most) noexcept {
  for (std::uint64_t count = 0; count != most; ++count) {
    const Slot& slot = slots_[consumed_ % slot_count];
    const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);
    const Operation& op = front();
    const std::size_t size = size_of(stamp);
    if (!is_stamp_of(stamp, consumed_) || kind_of(stamp) != Kind::in_ring || size <= inline_limit ||
        size > std::min<std::uint64_t>(op.size, ring_limit) || op.only == nullptr) {
      return count != 0;
    }
    const std::byte* const bytes = Extent(ring_, ring_position_, size).start;
    size <= dense_limit ? copy_short(op.only, bytes, size) : copy_from_ring(op.only, bytes, size);
    deliver(size, slot, Route::buffered);
    consume(size);
  }
  return true;
}

bool Receiver::take_any(const Slot& slot, std::uint64_t stamp) noexcept {
  const Kind kind = kind_of(stamp);
  const std::size_t size = size_of(stamp);
  if (size > (kind == Kind::in_slot ? inline_limit : max_extent)) return reject();
  if (kind != Kind::next_piece && message_.active()) message_.reset();
  if (Stage* const stage = front().stage;
      stage != nullptr && kind <= Kind::next_piece && size != 0 && !stage->admits()) {
    return true;
  }

  if (kind == Kind::in_slot) return take_whole(slot, std::span(slot.payload).first(size)) && consume(0);
  const std::span bytes(Extent(ring_, ring_position_, size).start, size);
  switch (kind) {
    case Kind::in_ring:
      return take_whole(slot, bytes) && consume(size);
    case Kind::first_piece:
    case Kind::next_piece:
      return take_piece(slot, kind, bytes) && consume(size);
    case Kind::pushed:
    case Kind::in_place:
      if (as_receive(front()).advert == 0) return reject();
      deliver(slot.message_length(), slot, kind == Kind::pushed ? Route::mapped : Route::in_place);
      return consume(0);
    case Kind::offered:
    case Kind::lent:
      return take_offer(slot, kind, bytes);
    case Kind::ring_offered:
    case Kind::widened:
      return take_wide_ring(slot, kind);
    default:
      return reject();
  }
}

bool Receiver::take_whole(const Slot& slot, std::span<const std::byte> bytes) noexcept {
  Operation& op = front();
  op.make_room(bytes.size());
  scatter(op.blocks, 0, bytes.first(std::min<std::uint64_t>(bytes.size(), op.size)));
  deliver(bytes.size(), slot, Route::buffered);
  return true;
}

bool Receiver::take_piece(const Slot& slot, Kind kind, std::span<const std::byte> bytes) noexcept {
  if (kind == Kind::first_piece) message_.begin(slot.message_length(), slot.note.load(std::memory_order_relaxed));
  if (!message_.active() || bytes.size() > message_.remaining()) return reject();
  Operation& op = front();
  if (message_.wanted()) op.make_room(message_.length());
  if (op.stage == nullptr && message_.direct_room(op) >= bytes.size()) {
    scatter<copy_from_ring>(op.blocks, message_.received(), bytes);
    message_.advance(op, bytes.size());
  } else {
    message_.append(op, bytes);
  }
  if (message_.remaining() != 0) return true;
  if (message_.wanted()) {
    ++received_;
    message_.deliver(op, Route::buffered);
  }
  message_.reset();
  return true;
}

bool Receiver::take_wide_ring(const Slot& slot, Kind step) noexcept {
  // Each step comes at most once, since pulls may still be reading their records in the ring.
  if (ring_.size() == wide_ring_bytes) return reject();
  if (step == Kind::widened) {
    if (!wide_ring_) return reject();
    ring_ = wide_ring_->bytes().first(wide_ring_bytes);
  } else {
    if (std::exchange(ring_was_offered_, true)) return reject();
    wide_ring_ = link_.control.find_or_read(slot.message_length());
    if (wide_ring_ && wide_ring_->bytes().size() < wide_ring_bytes) wide_ring_ = nullptr;
    link_.ours->ring_answer.store(wide_ring_ ? RingAnswer::mapped : RingAnswer::refused, std::memory_order_relaxed);
  }
  consume(0);
  progress();  // A poll must find the message behind it.
  return true;
}

bool Receiver::take_offer(const Slot& slot, Kind kind, std::span<std::byte> record) noexcept {
  const std::uint64_t length = slot.message_length();
  const std::size_t count = OfferState::places_in(record.size());
  const std::size_t most = kind == Kind::lent ? max_blocks + 1 : max_blocks;
  if (record.size() < line || count == 0 || count > most || length == 0 || length > max_reliable_message) {
    return reject();
  }

  Operation& op = front();
  op.make_room(length);
  if (kind == Kind::lent || op.stage != nullptr || (is_pulling() && pull_.is_relayed()))
    return pull(slot, kind, record, length);
  OfferState state(record.data(), length);
  const bool starts_again = link_.peer_died() && state.phase() == OfferState::Phase::open;
  if (starts_again) state.forget_sender();
  const std::uint64_t turn = starts_again || finishes_offer_ ? UINT64_MAX : link_.turn_for(op, length);
  bool copied = false;
  // A receive may be taken back between calls, so a copy that the move has stopped goes on in this one.
  for (bool has_moved = state.has(OfferState::moved); state.has_work(); has_moved = true) {
    if (link_.resolve(OfferState::places(record.data()), count, source_) && source_.size >= length) {
      copied |= state.copy(OfferState::Role::receiver, op.blocks, source_.list, op.size, turn, has_moved);
    } else if (state.has_work()) {  // Otherwise the sender has finished with the buffer, and freed it.
      return link_.control.has_missed_memory() ? pull(slot, kind, record, length) : reject();
    }
    if (has_moved || !state.has(OfferState::moved)) break;
  }
  const OfferState::Phase phase = state.phase();
  is_between_turns_ = phase == OfferState::Phase::open && (copied || is_between_turns_);
  if (phase == OfferState::Phase::open) {
    if (copied) link_.wake_sender();
    return copied;
  }
  if (phase == OfferState::Phase::withdrawn && state.has(OfferState::last)) return cut_off();
  if (phase == OfferState::Phase::finished) deliver(length, slot, Route::mapped);
  consume(record.size());
  link_.wake_sender();
  return true;
}

bool Receiver::pull(const Slot& slot, Kind kind, std::span<std::byte> record, std::uint64_t length) noexcept {
  if (std::exchange(pull_slot_, consumed_) != consumed_) pull_ = Pull(link_, kind, record, length);
  // Once the peer has gone, a poll that finds nothing to do ends the connection, so none may find the device busy.
  const Pull::Step step = pull_.advance(front(), link_.status() != Status::ok);
  if (step == Pull::Step::garbled) return reject();
  if (step == Pull::Step::waiting || step == Pull::Step::moved) {
    return overtake_pull(slot, record.size()) || step == Pull::Step::moved;
  }
  if (step == Pull::Step::withdrawn && OfferState(record.data(), length).has(OfferState::last)) return cut_off();
  if (step == Pull::Step::finished) deliver(pull_.length(), slot, pull_.route());
  if (step == Pull::Step::spoiled) receives_[received_++ & mask_]->finish(Status::failed, 0, Route::staged);
  pull_ = {};
  consume(record.size());
  link_.wake_sender();
  return true;
}

bool Receiver::overtake_pull(const Slot& slot, std::size_t record_size) noexcept {
  const std::uint64_t next = slots_[(consumed_ + 1) % slot_count].stamp.load(std::memory_order_relaxed);
  if (posted_ - received_ < 2 || !is_stamp_of(next, consumed_ + 1) || committed_.size() == most_committed ||
      !pull_.commit()) {
    return false;
  }
  committed_.push_back({std::exchange(pull_, {}), &front(), slot.note.load(std::memory_order_relaxed), ring_position_});
  ++received_;
  return consume(record_size);
}

bool Receiver::follow_pulls(bool hurry) noexcept {
  auto each = committed_.begin();
  for (; each != committed_.end(); ++each) {
    const Pull::Step step = each->pull.advance(*each->op, hurry);
    if (step == Pull::Step::finished) {
      each->op->deliver(each->pull.length(), each->note, each->pull.route());
    } else if (step == Pull::Step::withdrawn) {
      each->op->finish(link_.status() == Status::ok ? Status::failed : link_.status(), 0, Route::mapped);
    } else {
      break;
    }
  }
  if (each == committed_.begin()) return false;
  committed_.erase(committed_.begin(), each);
  return_credit();
  return true;
}

Detached Receiver::detach_front() noexcept {
  const Detached outcome = is_pulling() ? pull_.pass_on(front()) : Detached::yes;
  return outcome == Detached::yes ? message_.detach(front()) : outcome;
}

void Receiver::deliver(std::uint64_t length, const Slot& slot, Route route) noexcept {
  Operation& op = front();
  ++received_;
  op.deliver(length, slot.note.load(std::memory_order_relaxed), route);
}

bool Receiver::consume(std::size_t ring_size) noexcept {
  ring_position_ = Extent(ring_, ring_position_, ring_size).end;
  // What is held back leaves room for the largest extent, even one that has to skip the end of the ring.
  static_assert(ring_bytes / 8 + 2 * max_extent <= ring_bytes);
  if (++consumed_ % credit_interval == 0 || ring_position_ - ring_returned_ >= ring_bytes / 8) return_credit();
  return true;
}

void Receiver::return_credit() noexcept {
  // Pair with Sender::has_room.
  link_.ours->ring_consumed.store(committed_.empty() ? ring_position_ : committed_.front().ring_position,
                                  std::memory_order_release);
  link_.ours->slots_consumed.store(consumed_, std::memory_order_release);
  ring_returned_ = ring_position_;
  if (!link_.ours.has_ring) link_.ours.fault_in_for(ring_position_);
  link_.wake_sender();
}

bool Receiver::reject() noexcept {
  link_.fail();
  return false;
}

bool Receiver::cut_off() noexcept {
  if (!link_.has_ended()) link_.end(Status::disconnected);
  return false;
}

bool Receiver::retract(Operation& op) noexcept {
  if (as_receive(op).advert == 0) return true;
  std::uint64_t state = as_receive(op).advert;
  if (!link_.ours.advert(op.number).state.compare_exchange_strong(state, 0, std::memory_order_acq_rel)) return false;
  as_receive(op).advert = 0;
  ++generation_;
  return true;
}

bool Receiver::cancel(Operation& op) noexcept {
  // The chunks that a receive has are not offered again, so it takes the rest too.
  if (is_between_turns_ && op.number == received_) {
    finishes_offer_ = true;
    progress();
    finishes_offer_ = false;
  }
  if (op.number < received_) return false;  // That, or its pull is committed.
  // The later receives will each be for an earlier message, so their adverts have to come down too.
  std::uint64_t kept = posted_;
  const auto at = [&](std::uint64_t number) -> Operation*& { return receives_[number & mask_]; };
  while (kept != op.number && retract(*at(kept - 1))) --kept;

  using enum Detached;
  const Detached outcome = kept != op.number ? not_now : op.number == received_ ? detach_front() : yes;
  const bool taken_back = outcome == yes;
  if (outcome == hopeless) link_.fail(no_memory_to_keep_message);
  if (outcome == truncated) {
    kept = ++received_;
    message_.disown(op, Route::buffered);
  } else if (taken_back) {
    --posted_;
    for (std::uint64_t number = kept; number != posted_; ++number) (at(number) = at(number + 1))->number = number;
  }
  for (std::uint64_t number = kept; number != posted_; ++number) {
    if (at(number)->registered) advertise(*at(number));
  }
  return taken_back;
}

void Receiver::await_sender(const Operation& op) noexcept {
  const std::uint64_t number = op.number;
  const os::Time deadline = os::deadline_after(sender_patience + time_to_move(op.size));
  const bool is_claimed = (link_.ours.advert(number).state.load() & Advert::claimed) != 0;
  if (is_claimed) {
    link_.announce_end(EndState::aborted);
    link_.control.hang_up();
  }
  while (received_ <= number && !link_.peer_died() && os::Clock::now() < deadline) {
    if (progress()) continue;
    if (link_.theirs->end_state.load() == EndState::closed || link_.status() == Status::failed) return;
    if (is_claimed && link_.theirs->claims_revoked.load() != 0) return;
    link_.control.check_liveness();
    std::this_thread::yield();
  }
}

bool Receiver::end(Status status) noexcept {
  const bool any = !idle() || !committed_.empty();
  const Operation* last_taken = nullptr;
  for (std::uint64_t number = received_; number != posted_; ++number) {
    if (Operation* op = receives_[number & mask_]; !retract(*op)) last_taken = op;
  }
  if (last_taken != nullptr) await_sender(*last_taken);
  follow_pulls(true);
  if (is_pulling()) pull_.let_go(front());
  for (std::uint64_t number = received_; number != posted_; ++number) receives_[number & mask_]->finish(status);
  posted_ = received_;
  message_.reset();
  return any;
}

}  // namespace hetcomm::detail::shm
