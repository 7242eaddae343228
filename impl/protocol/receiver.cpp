#include "protocol/receiver.hpp"

#include "channel/stage.hpp"

namespace hetcomm::detail::protocol {

void Receiver::scatter_payload(const Operation& op, std::span<const std::byte> bytes) noexcept {
  scatter(op.blocks, 0, bytes);
}

Receiver::Receiver(const Driver& driver, FrameReader& reader, Lifeline& lifeline, Registry* registry,
                   Delivery delivery) noexcept
    : reader_(reader),
      lifeline_(lifeline),
      registry_(registry),
      number_(lifeline.tally().received),
      max_message_(delivery == Delivery::reliable ? max_reliable_message : max_unreliable_message),
      most_pieces_(std::min(Advert::most_pieces, driver.traits().max_payload / Advert::size_with(0) - 1)),
      route_(driver.traits().copies ? Route::buffered : Route::direct),
      is_lossy_(driver.traits().is_lossy) {}

void Receiver::queue(Operation& op) noexcept {
  op.state<State>() = {};
  queue_.push(op);
  are_adverts_due_ |= owes_answer_ || is_advertised_unasked(op);
}

[[gnu::noinline]] bool Receiver::take_frames() noexcept {
  const std::uint64_t& position = lifeline_.flows().consumed[messages];
  const std::uint64_t start = position;
  const std::uint64_t first = number_;
  start_of_turn_ = start;
  while (left_of_turn() != 0) {
    const FrameHeader* const header = reader_.front(messages);
    if (header == nullptr) reader_.want(messages);
    if (header == nullptr || !take_frame(*header) || (queue_.empty() && number_ != first)) break;
  }
  return position != start;
}

std::uint64_t Receiver::left_of_turn() const noexcept {
  const bool is_short = !queue_.empty() && turns_->cuts_short(queue_.front(), message_.length(), bytes_per_short_turn);
  // With room for a frame's header and trailer, the sender's short turn takes one of this side's.
  const std::uint64_t turn = is_short ? bytes_per_short_turn + 2 * Layout::alignment : bytes_per_turn;
  return turn - std::min(turn, lifeline_.flows().consumed[messages] - start_of_turn_);
}

bool Receiver::admits(std::size_t bytes) const noexcept {
  return !queue_.empty() && (queue_.front().stage == nullptr || bytes == 0 || queue_.front().stage->admits());
}

bool Receiver::is_withdrawn(std::uint64_t position) const noexcept {
  const FlowCounts& peer = lifeline_.peer_flows();
  return position < peer.withdrawn_end && peer.withdrawn_message == number_;
}

bool Receiver::take_frame(const FrameHeader& header) noexcept {
  if (!is_in_frame_ && !begin_frame(header)) return false;
  const bool needs_receive = !skips_ && header.kind != FrameKind::offer && message_.wanted();
  if (needs_receive && !admits(header.size)) return false;
  if (needs_receive) queue_.front().make_room(message_.length());
  while (reader_.payload_left(messages) != 0) {
    if (const std::uint64_t left = left_of_turn(); left == 0 || !take_payload(left)) return false;
  }
  const std::optional<std::byte> mark = reader_.take_mark(messages);
  is_in_frame_ = !mark;
  if (mark && !skips_) end_frame(header, mark == mark_good);
  return mark.has_value();
}

bool Receiver::begin_frame(const FrameHeader& header) noexcept {
  const std::uint64_t position = lifeline_.flows().consumed[messages];
  const bool is_in_order = header.sequence == sequence_;
  const bool continues = header.kind == FrameKind::more;
  const bool lacks_start = continues && (skips_ || (is_lossy_ && !(is_in_order && message_.active())));
  skips_ = discards_ || lacks_start || is_withdrawn(position);
  if (skips_ || !continues) forget_message();
  sequence_ = header.sequence + 1U;
  begun_at_ = position;
  is_in_frame_ = true;
  if (skips_) return true;

  if (!continues) announced_ = {Status::ok, Route::none, header.note, header.length};
  if (header.kind == FrameKind::first) message_.begin(header.length, header.note);
  const bool is_valid = header.kind <= FrameKind::more ? message_.active() && header.size <= message_.remaining()
                                                       : header.size == 0 && registry_ != nullptr;
  if (!is_valid || header.length > max_message_ || !(is_in_order || is_lossy_)) reader_.mark_garbled();
  return !reader_.is_garbled();
}

bool Receiver::take_payload(std::uint64_t left_of_turn) noexcept {
  if (skips_) return !reader_.take(messages, SIZE_MAX).empty();
  // The rest of a message that is not wanted goes to nobody.
  Operation nobody(Operation::Kind::recv, {}, false);
  Operation& op = message_.wanted() ? queue_.front() : nobody;
  const bool is_unread = reader_.is_unread(messages);
  const std::uint64_t most = std::min<std::uint64_t>(reader_.payload_left(messages), left_of_turn);
  if (const std::size_t direct = is_unread ? std::min(most, message_.direct_room(op)) : 0) {
    Pieces pieces;
    message_.list_room(op, direct, pieces);
    const std::size_t count = reader_.read_payload(messages, pieces, direct);
    message_.advance(op, count);
    return count != 0;
  }
  const std::span<const std::byte> bytes = reader_.take(messages, SIZE_MAX);
  if (!bytes.empty()) message_.append(op, bytes);
  return !bytes.empty();
}

void Receiver::end_frame(const FrameHeader& header, bool is_good) noexcept {
  if (!is_good) return forget_message();
  if (header.kind == FrameKind::offer) {
    has_offer_ = owes_answer_ = are_adverts_due_ = true;
  } else if (header.kind == FrameKind::written) {
    const State state = queue_.front().state<State>();
    if (!state.is_writable) return reader_.mark_garbled();
    Operation& op = take_receive();
    const bool is_visible = !state.is_on_device || op.stage->take_from_adapter();
    is_visible ? op.deliver(header.length, header.note, Route::direct) : op.finish(Status::failed, 0, Route::direct);
  } else if (message_.remaining() == 0 && message_.wanted()) {
    message_.deliver(take_receive(), route_);
  } else if (message_.remaining() == 0) {
    ++number_;
    message_.reset();
  }
}

void Receiver::forget_message() noexcept {
  if (message_.active()) message_.reset();
  has_offer_ = owes_answer_ = false;
}

Result Receiver::peek() noexcept {
  if (is_withdrawn(begun_at_)) {
    forget_message();
    skips_ = true;
  }
  advance();
  return has_offer_ || (message_.active() && message_.wanted()) ? announced_ : Result{Status::timed_out};
}

bool Receiver::cancel(Operation& op) noexcept {
  using enum Detached;
  const Detached outcome = queue_.first() == &op ? message_.detach(op) : yes;
  is_out_of_memory_ |= outcome == hopeless;
  if (outcome == truncated) {
    op.number = number_;  // It is counted at its end, since the sender may yet withdraw it.
    message_.disown(queue_.pop(), route_);
  }
  return outcome == yes && queue_.remove(op);
}

// A blocking receive is advertised only on demand, since most end with a short message or a timeout.
bool Receiver::is_advertised_unasked(const Operation& op) const noexcept {
  return op.registered && !op.blocking && registry_->traits().is_offloaded && registry_->may_go_direct(op);
}

void Receiver::advertise(FrameWriter& writer) noexcept {
  // While a message is coming for nobody, it is not known which number the first receive has.
  if (!message_.wanted()) return;
  std::uint64_t number = number_;
  for (Operation* op = queue_.first(); op != nullptr; op = op->next, ++number) {
    auto& state = op->state<State>();
    const bool answers = owes_answer_ && number == number_;
    if (!answers && (state.is_advertised || !is_advertised_unasked(*op))) continue;
    if (!answers && (number - number_ >= Advert::window || writer.unconsumed(control) >= 2 * control_batch)) return;
    Advert advert{number, epoch_, lifeline_.flows().consumed[messages]};
    // A receiver that polls would otherwise take back each advert before the sender had seen it.
    if (number != number_ || !was_recalled_) list_places(*op, advert);
    std::array<std::byte, Advert::size_with(Advert::most_pieces)> payload;
    WireWriter write(payload);
    advert.fields(write);
    const auto bytes = std::span(payload).first(Advert::size_with(advert.count));
    if (!writer.write_control(FrameKind::advert, advert.count, bytes)) return;
    // Copies of a message that was withdrawn must not land on this one.
    if (answers && state.is_on_device) op->stage->rewind();
    owes_answer_ &= !answers;
    state.is_advertised = true;
    state.is_writable |= advert.count != 0;
  }
  are_adverts_due_ = false;
}

void Receiver::list_places(Operation& op, Advert& advert) noexcept {
  const bool is_on_device =
      op.stage != nullptr && op.stage->blocks().size() <= most_pieces_ && registry_->reaches_device(op);
  const bool needs_frames =
      op.overflow != nullptr || (op.stage != nullptr && (op.stage->streams() || op.stage->is_forbidden()));
  if (!is_on_device && (needs_frames || op.blocks.size() > most_pieces_ || !registry_->reaches(op))) return;
  op.state<State>().is_on_device = is_on_device;
  std::uint64_t left = op.size;
  for (const Block& block : is_on_device ? op.stage->blocks() : op.blocks) {
    const std::uint64_t size = std::min<std::uint64_t>(left, block.size());
    if (size != 0) advert.pieces[advert.count++] = {registry_->find(block).remote, size};
    left -= size;
  }
}

bool Receiver::needs_recall(const Operation* op) noexcept {
  while (op != nullptr && !op->state<State>().is_writable) op = op->next;
  return op != nullptr;
}

std::uint64_t Receiver::begin_recall() noexcept {
  is_recalling_ = true;
  return ++epoch_;
}

void Receiver::end_recall(std::uint64_t claimed) noexcept {
  std::uint64_t number = number_ + (message_.wanted() ? 0 : 1);
  for (Operation* op = queue_.first(); op != nullptr; op = op->next, ++number) {
    // Even a claimed one is advertised again: the sender may have seen the recall too, and backed off.
    op->state<State>().is_advertised = false;
    op->state<State>().is_writable &= number < claimed;
  }
  was_recalled_ = owes_answer_ = has_offer_;
  is_recalling_ = false;
  are_adverts_due_ = true;
}

}  // namespace hetcomm::detail::protocol
