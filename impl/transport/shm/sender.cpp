#include "transport/shm/sender.hpp"

#include <thread>

#include "channel/reassembly.hpp"
#include "channel/stage.hpp"
#include "transport/shm/wide_ring.hpp"

namespace hetcomm::detail::shm {
namespace {

constexpr std::chrono::milliseconds liveness_interval{10};

}  // namespace

void Sender::start_in_ring(Operation& op) noexcept {
  const std::size_t size = op.size;
  if (size > quick_limit || op.stage != nullptr) return start_any(op);
  const Extent extent(ring_, ring_position_, size);
  if (extent.end - ring_freed_ > ring_.size()) return start_any(op);
  ring_position_ = extent.end;
  size <= dense_limit ? copy_short(extent.start, op.only, size) : copy_to_ring(extent.start, op.only, size);
  publish(Kind::in_ring, size, op.note);
  op.finish(Status::ok, size, Route::buffered);
  link_.wake_receiver();
  prefetch_ring(size);
}

void Sender::prefetch_ring(std::size_t size) noexcept {
  if (size > dense_limit) return;
  // Enough for another message of that size, but for its first line, which the receiver is watching.
  const std::uint64_t end = std::min(ring_position_ + size + look_ahead * line, ring_freed_ + ring_.size());
  std::uint64_t position = std::max(ring_prefetched_, ring_position_ + line);
  for (; position < end; position += line) os::prefetch_for_writing(&ring_[position & (ring_.size() - 1)]);
  ring_prefetched_ = position;
}

void Sender::expect_in_ring(std::uint64_t size) noexcept {
  if (size <= narrow_limit || widening_ != Widening::unsought) return;
  if (link_.ours.is_real_time || link_.theirs.is_real_time) return;  // Each side would map it in a transfer.
  wide_ring_ = allocate_wide_ring();
  if (wide_ring_ && !link_.control.offer_ring(*wide_ring_)) wide_ring_ = nullptr;
  widening_ = wide_ring_ ? Widening::to_offer : Widening::settled;
  update_fast_path();
}

bool Sender::widen() noexcept {
  const bool begins = widening_ == Widening::to_begin;
  std::atomic_ref(lane_.slots[sent_ % slot_count].length).store(wide_ring_->id(), std::memory_order_relaxed);
  publish(begins ? Kind::widened : Kind::ring_offered, 0, 0);
  ++extra_slots_;
  if (begins) ring_ = wide_ring_->bytes().first(wide_ring_bytes);
  widening_ = begins ? Widening::settled : Widening::offered;
  return true;
}

void Sender::read_ring_answer() noexcept {
  const RingAnswer answer = lane_.ring_answer.load(std::memory_order_relaxed);
  if (answer == RingAnswer::none) return;
  if (answer != RingAnswer::mapped) wide_ring_ = nullptr;
  widening_ = wide_ring_ ? Widening::to_begin : Widening::settled;
}

void Sender::start_and_check(Operation& op) noexcept {
  link_.theirs.fault_in_for(ring_position_);
  const os::Time now = os::rough_now();
  const auto intervals = static_cast<std::uint64_t>((now - std::exchange(last_stride_, now)) / liveness_interval);
  check_stride_ = std::clamp<std::uint64_t>(intervals == 0 ? 2 * check_stride_ : check_stride_ / (intervals + 1), 1,
                                            4 * slot_count);
  next_check_ = sent_ + check_stride_;
  update_fast_path();
  start(op);
  // After the message has left, so that it is not delayed. The end state is what the fast path reads.
  if (now - last_check_ < liveness_interval || check_stride_ == 4 * slot_count) return;
  last_check_ = now;
  link_.control.check_liveness();
  if (link_.peer_died()) link_.note_hang_up();
}

void Sender::start_any(Operation& op) noexcept {
  if (const Status status = link_.status_of_sends(); status != Status::ok) return op.finish(status);
  if (sent_ >= next_check_) return start_and_check(op);
  if (unhindered_until_ != 0 && sent_ >= unhindered_until_ && has_room(0)) {
    update_fast_path();  // It lacked only the news of more room.
    return start(op);
  }
  as_send(op).sent = 0;
  queue_.push(op);
  // Helping with earlier offers is left to a wait, so that starting a send never takes as long as a large copy.
  send_queued();
  if (!reliable_ && !queue_.empty()) {
    link_.control
        .check_liveness();  // A sender that never waits would otherwise never learn that the receiver has died.
    link_.ours->messages_dropped.store(++dropped_, std::memory_order_relaxed);
    queue_.pop().finish(Status::ok, op.size, Route::none);
  }
  update_fast_path();
}

bool Sender::advance() noexcept {
  bool moved = reap_offers();
  if (!offers_.empty() && (help_oldest_offer() || relay(offers_.front()))) {
    reap_offers();
    moved = true;
  }
  moved |= send_queued();
  update_fast_path();
  return moved;
}

bool Sender::send_queued() noexcept {
  bool moved = false;
  while (!queue_.empty() && send_front()) {
    moved = true;
    if (!queue_.empty() && as_send(queue_.front()).sent != 0) break;  // A stream has had its turn.
  }
  return moved;
}

void Sender::update_fast_path() noexcept {
  unhindered_until_ = queue_.empty() && claimed_.empty() && !ended_ && !owes_widening()
                          ? std::min(slots_freed_ + slot_count, next_check_)
                          : 0;
}

bool Sender::send_front() noexcept {
  Operation& op = queue_.front();
  if (!has_room(0)) return false;
  if (as_send(op).sent != 0) return stream(op);
  if (owes_widening()) return widen();
  if (!claimed_.empty()) return send_claimed(op);
  if (op.stage != nullptr) return lend(op);
  if (op.size <= quick_limit || !reliable_) return send_eager(op);

  const bool is_long = op.size > ring_limit;
  const bool can_offer = is_long && (op.blocking ? link_.share_for(op, true) : op.registered);
  // Withdrawing an offer renumbers the messages after it, so none of those may go to a numbered receive.
  const bool may_push = can_offer ? op.size < shared_copy_limit : is_long && op.size <= turn_of(op);
  if (may_push && offers_.empty() && take_advert(messages())) {
    push(op);
    return true;
  }
  if (can_offer) return offer(op);
  if (op.blocking) expect_in_ring(op.size);
  if (owes_widening()) return widen();
  return is_long ? stream(op) : send_eager(op);
}

// If this thread next waits for something else, nobody goes on with an unfinished send. So the first turn is long,
// unless the endpoint has `Options::realtime`.
std::uint64_t Sender::turn_of(const Operation& op) const noexcept {
  return as_send(op).sent != 0 || link_.ours.is_real_time ? link_.turn_for(op, op.size) : UINT64_MAX;
}

bool Sender::send_eager(Operation& op) noexcept {
  const bool in_slot = op.size <= inline_limit;
  if (!in_slot && !has_room(op.size)) return false;
  in_slot ? gather(op.blocks, 0, {lane_.slots[sent_ % slot_count].payload.data(), op.size})
          : writer_.write(ring_.data(), {take_ring(op.size), op.size}, op.blocks, 0);
  publish(in_slot ? Kind::in_slot : Kind::in_ring, op.size, op.note);
  if (!in_slot) prefetch_ring(op.size);
  return finish_front(Route::buffered);
}

void Sender::push(Operation& op) noexcept {
  copy_between(target_.list, op.blocks, 0, std::min(op.size, target_.size));
  publish_long(Kind::pushed, 0, op);
  finish_front(Route::mapped);
}

bool Sender::offer(Operation& op) noexcept {
  const std::size_t size = OfferState::record_size(op.blocks.size());
  if (!has_room(size)) return false;
  SharedPlace* place = OfferState::places(begin_offer(op, size));
  for (const Block& block : op.blocks) (place++)->store(Link::place_of(block));
  publish_offer(Kind::offered, size);
  return true;
}

std::byte* Sender::begin_offer(Operation& op, std::size_t record_size) noexcept {
  std::byte* const record = take_ring(record_size);
  as_send(op).record = record;
  as_send(op).is_helping = false;
  op.number = messages();
  state_of(op).reset();
  return record;
}

void Sender::publish_offer(Kind kind, std::size_t record_size) noexcept {
  publish_long(kind, record_size, queue_.front());
  offers_.push(queue_.pop());
  link_.wake_receiver();
}

void Sender::finish_offer(Operation& op) noexcept {
  if (op.stage != nullptr) settle_loan(op);
  op.finish(Status::ok, op.size, state_of(op).has(OfferState::wants_relay) ? Route::buffered : Route::mapped);
}

bool Sender::stream(Operation& op) noexcept {
  const std::uint64_t before = as_send(op).sent;
  // A bounded amount at a time, so that a fast receiver does not keep this side from its deadline.
  const std::uint64_t turn = std::min<std::uint64_t>(turn_of(op), 4 * ring_bytes);
  while (as_send(op).sent - before < turn) {
    const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(op.size - as_send(op).sent, piece_bytes));
    if (!has_room(size)) return as_send(op).sent != before;
    writer_.write(ring_.data(), {take_ring(size), size}, op.blocks, as_send(op).sent);
    publish_long(as_send(op).sent == 0 ? Kind::first_piece : Kind::next_piece, size, op);
    as_send(op).sent += size;
    if (as_send(op).sent == op.size) return finish_front(Route::buffered);
    ++extra_slots_;
    link_.wake_receiver();
  }
  return true;
}

void Sender::publish_long(Kind kind, std::size_t size, const Operation& op) noexcept {
  std::atomic_ref(lane_.slots[sent_ % slot_count].length).store(op.size, std::memory_order_relaxed);
  publish(kind, size, op.note);
}

bool Sender::finish_front(Route route) noexcept {
  Operation& op = queue_.pop();
  op.finish(Status::ok, op.size, route);
  link_.wake_receiver();
  return true;
}

bool Sender::has_room(std::size_t ring_size) noexcept {
  const auto fits = [&] {
    return sent_ - slots_freed_ < slot_count &&
           Extent(ring_, ring_position_, ring_size).end - ring_freed_ <= ring_.size();
  };
  if (fits()) return true;
  // Pair with the receiver's stores: it has finished reading what it counts.
  const std::uint64_t slots = lane_.slots_consumed.load(std::memory_order_acquire);
  const std::uint64_t ring = lane_.ring_consumed.load(std::memory_order_acquire);
  if (slots > sent_ || ring > ring_position_) {
    link_.fail();
    return false;
  }
  restamp(std::max(slots_freed_ + slot_count, sent_), slots + slot_count);
  slots_freed_ = slots;
  ring_freed_ = ring;
  if (widening_ == Widening::offered) read_ring_answer();
  reap_offers();  // Their records may be among what is now free to overwrite.
  return fits();
}

void Sender::restamp(std::uint64_t first, std::uint64_t end) noexcept {
  if (first % restamp_interval >= slot_count && end % restamp_interval >= slot_count) return;
  for (std::uint64_t number = first; number < end; ++number) {
    lane_.slots[number % slot_count].publish(number - slot_count, 0);
    lane_.cells[number % slot_count].publish(number - slot_count, 0);
  }
}

std::byte* Sender::take_ring(std::size_t size) noexcept {
  const Extent extent(ring_, ring_position_, size);
  ring_position_ = extent.end;
  return extent.start;
}

bool Sender::take_advert(std::uint64_t message) noexcept {
  return take_advert(message, [] { return true; });
}

void Sender::give_back_advert(std::uint64_t message) noexcept {
  Word& word = link_.theirs.advert(message).state;
  std::uint64_t state = word.load(std::memory_order_relaxed);
  const std::uint64_t reopened = state ^ Advert::open ^ Advert::taken;
  // Pairs with Receiver::retract: this side has finished writing to the receive.
  if ((state & Advert::taken) != 0 && Advert::is_open_for(reopened, message))
    word.compare_exchange_strong(state, reopened, std::memory_order_acq_rel);
}

bool Sender::reap_offers() noexcept {
  bool any = false;
  for (; !offers_.empty() && state_of(offers_.front()).phase() == OfferState::Phase::finished; any = true) {
    finish_offer(offers_.pop());
  }
  return any;
}

bool Sender::help_oldest_offer() noexcept {
  Operation& op = offers_.front();
  OfferState state = state_of(op);
  if (op.stage != nullptr) return false;
  // The places of an advert that has been taken stay as they are for as long as its offer has work.
  bool& is_helping = as_send(op).is_helping;
  if (is_helping ? !state.has_work() || !read_advert(op.number, link_.theirs.advert(op.number).state.load())
                 : !take_advert(op.number, [&] { return state.has_work(); })) {
    return false;
  }
  is_helping = true;
  state.copy(OfferState::Role::sender, target_.list, op.blocks, target_.size, link_.turn_for(op, op.size));
  link_.wake_receiver();
  return true;
}

bool Sender::relay(Operation& op) noexcept {
  OfferState state = state_of(op);
  if (!state.has(OfferState::wants_relay)) return false;
  // The receiver can write both counts, which here only ever choose among this side's own bytes.
  const std::uint64_t from = std::min(state.relayed(), op.size);
  const std::uint64_t end = std::min(std::min(state.drained(), from) + relay_bytes, op.size);
  if (end <= from) return false;
  std::span<std::byte> room = std::span(lane_.relay).subspan(from % relay_bytes);
  room = room.first(std::min<std::uint64_t>({room.size(), end - from, piece_bytes}));
  if (op.stage == nullptr) {
    gather(op.blocks, from, room);
  } else {
    const std::span<const std::byte> ready = op.stage->ready(from);
    room = room.first(std::min(room.size(), ready.size()));
    std::ranges::copy(ready.first(room.size()), room.begin());
  }
  if (room.empty()) return false;
  state.set_relayed(from + room.size());
  link_.wake_receiver();
  return true;
}

void Sender::await_reader(const Operation& offered) const noexcept {
  const OfferState state = state_of(offered);
  while (link_.same_process && state.receiver_is_copying() && !state.has(OfferState::unattended))
    std::this_thread::yield();
}

void Sender::relocate(Operation& op, std::span<const Block> copy) noexcept {
  op.relocate(copy);
  // Only a thread is offered the application's own memory.
  if (!link_.same_process || !offers_.contains(op)) return;
  SharedPlace* place = OfferState::places(record_of(op));
  for (const Block& block : op.blocks) (place++)->move_to(Link::place_of(block).offset);
  state_of(op).raise(OfferState::moved);
  await_reader(op);
}

void Sender::count(Stats& stats) const noexcept {
  stats.dropped = dropped_;
  stats.sent = messages() + dropped_;
  for (const Operation* op = offers_.first(); op != nullptr; op = op->next) --stats.sent;
}

bool Sender::withdraw(Operation& offered) noexcept {
  OfferState state = state_of(offered);
  // A copy into the receive must have ended before the receiver learns that it can use that for the next message.
  if (offered.stage != nullptr && as_send(offered).is_pushing) offered.stage->exchange().stop();
  if (!state.withdraw()) return false;
  await_reader(offered);  // Another process reads its own mapping, and throws the bytes away.
  // The chunk that it is copying would land on top of a message that was put into the same receive.
  if (state.receiver_is_copying()) bar_adverts_before(offered.number + 1);
  give_back_advert(offered.number);
  for (Operation* later = offered.next; later != nullptr; later = later->next) --later->number;
  ++extra_slots_;
  offers_.remove(offered);
  link_.wake_receiver();
  return true;
}

void Sender::withdraw_stream(const Operation& op) noexcept {
  link_.ours->stream_withdrawn_at.store(sent_, std::memory_order_relaxed);
  link_.wake_receiver();
  // The receiver will still copy the pieces into its receive, on top of a message that was put there before that.
  bar_adverts_before(messages() + 1);
  // One this long it may report as truncated before it ends, and then the two sides number the messages differently.
  if (op.size > Reassembly::max_saved_excess) bar_adverts_before(UINT64_MAX);
}

void Sender::bar_adverts_before(std::uint64_t message) noexcept {
  adverts_usable_from_ = std::max(adverts_usable_from_, message);
}

bool Sender::cancel(Operation& op) noexcept {
  const bool was_queued = queue_.remove(op);
  if (was_queued && as_send(op).sent != 0) withdraw_stream(op);
  const bool taken_back = was_queued || withdraw(op);
  if (!taken_back && !(state_of(op).has(OfferState::committed) && state_of(op).phase() == OfferState::Phase::open)) {
    offers_.remove(op);
    finish_offer(op);
  }
  update_fast_path();
  return taken_back;
}

bool Sender::end(Status status) noexcept {
  ended_ = true;
  update_fast_path();
  const bool any = !idle();
  while (!offers_.empty()) {
    Operation& op = offers_.front();
    state_of(op).raise(OfferState::last);
    if (cancel(op)) {
      op.finish(status);
    } else if (offers_.first() == &op) {
      abandon(op, status);
    }
  }
  queue_.finish_all(status);
  return any;
}

}  // namespace hetcomm::detail::shm
