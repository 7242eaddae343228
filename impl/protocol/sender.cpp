#include "protocol/sender.hpp"

#include "base/blocks.hpp"
#include "channel/stage.hpp"

namespace hetcomm::detail::protocol {
namespace {

// Blocking sends are corked (MSG_MORE) only after this many in a row. If an answer arrives just as this process dies,
// the kernel resets the connection and drops the corked bytes. A run this long may leave unsent bytes there anyway.
constexpr std::uint32_t run_before_corking = 32;

/// For a send that is written: if it has a stage, the adapter reaches its device memory.
std::span<const Block> source_of(const Operation& op) noexcept {
  return op.stage != nullptr ? op.stage->blocks() : op.blocks;
}

}  // namespace

Sender::Sender(Driver& driver, FrameWriter& writer, Lifeline& lifeline, Registry* registry, const Options& options)
    : driver_(driver),
      writer_(writer),
      lifeline_(lifeline),
      registry_(registry),
      route_(driver.traits().copies ? Route::buffered : Route::direct),
      is_reliable_(options.delivery == Delivery::reliable),
      coalesces_(options.coalesce),
      most_corked_(driver.most_corked()) {
  if (registry != nullptr) {
    adverts_.resize(is_offloaded() ? Advert::window : 1);
    sources_.reserve(max_blocks);
  }
  if (!is_reliable_ && !driver.traits().is_lossy) {
    copy_ = std::make_unique_for_overwrite<std::byte[]>(max_unreliable_message);
    stand_in_.only = copy_.get();
  }
}

[[gnu::hot]] bool Sender::send_at_once(Operation& op) noexcept {
  has_corked_ = false;
  if (!queue_.empty() || op.size > Layout::most_flat || op.stage != nullptr || copy_) return false;
  return op.only != nullptr ? send_short(op, {op.only, op.size}) : driver_.traits().batches && send_gathered(op);
}

[[gnu::noinline]] bool Sender::send_gathered(Operation& op) noexcept {
  std::array<std::byte, Layout::most_flat> gathered;
  const std::span payload = std::span(gathered).first(op.size);
  gather(op.blocks, 0, payload);
  return send_short(op, payload);
}

[[gnu::always_inline]] inline bool Sender::send_short(Operation& op, std::span<const std::byte> payload) noexcept {
  const bool needs_cork = op.blocking && !coalesces_;
  const Burst::Step step = !needs_cork               ? burst_.next()
                           : op.size <= most_corked_ ? burst_.next(run_before_corking)
                                                     : Burst::Step::send;
  if (step != Burst::Step::send) return send_in_burst(op, payload, step);
  const bool is_taken = write_short(op, payload, false);
  burst_.note_sent();
  return is_taken;
}

[[gnu::always_inline]] inline bool Sender::write_short(Operation& op, std::span<const std::byte> payload,
                                                       bool corks) noexcept {
  if (!leaving_.empty() || end_of_last_ > left_) return false;
  const auto written = writer_.write_short({FrameKind::first, op.note, op.size}, payload, corks);
  if (!written) return false;
  if (written->is_complete && has_left(writer_.total())) [[likely]] {
    succeed_at_once(op, route_);
    return true;
  }
  op.state<State>() = {};
  copied_ = written->payload;
  written->is_complete ? end_message(op, route_) : queue_.push(op);
  if (has_short_backlog()) burst_.note_backlog();
  return true;
}

[[gnu::noinline]] bool Sender::send_in_burst(Operation& op, std::span<const std::byte> payload,
                                             Burst::Step step) noexcept {
  if (op.blocking && !(coalesces_ && leaving_.empty())) {
    has_corked_ = op.size <= most_corked_ && step == Burst::Step::hold;
    const bool is_taken = write_short(op, payload, has_corked_);
    if (!has_corked_ || !is_taken) push();
    return is_taken;
  }
  if (!writer_.hold({FrameKind::first, op.note, op.size}, payload)) return false;
  if (coalesces_ && leaving_.empty()) {
    succeed_at_once(op, Route::buffered);
  } else {
    ++number_;
    op.route = route_;
    op.state<State>() = {.end = end_of_last_ = writer_.total()};
    leaving_.push(op);
  }
  if (step == Burst::Step::push || writer_.holds_enough()) push();
  return true;
}

[[gnu::always_inline]] inline void Sender::succeed_at_once(Operation& op, Route route) noexcept {
  ++number_;
  ++lifeline_.tally().sent;
  end_of_last_ = writer_.total();
  op.finish(Status::ok, op.size, route);
}

bool Sender::push(Burst::Pusher pusher) noexcept {
  if (!burst_.is_holding()) return true;
  const bool has_room = writer_.push();
  if (has_room) burst_.note_pushed(pusher);
  if (has_left(end_of_last_) || !leaving_.empty()) take_those_that_left();
  return has_room;
}

Pushed Sender::push_by_timer() noexcept {
  if (!push(Burst::Pusher::timer)) return Pushed::none;
  if (!burst_.has_backlog()) return Pushed::all;
  const std::uint64_t start = writer_.total();
  take_those_that_left();
  // A long send that has filled the kernel's buffer is left to the next call.
  if (take_turn(0, 2 * bytes_per_short_turn) || has_short_backlog())
    return writer_.total() != start ? Pushed::some : Pushed::none;
  burst_.end_backlog();
  return Pushed::all;
}

void Sender::fault_in() noexcept {
  if (copy_) std::fill_n(copy_.get(), max_unreliable_message, std::byte{});
}

bool Sender::take_those_that_left() noexcept {
  bool moved = false;
  for (; !leaving_.empty() && has_left(leaving_.front()); moved = true) succeed(leaving_.pop());
  return moved;
}

void Sender::queue(Operation& op, std::uint64_t after) noexcept {
  op.state<State>() = {.after = after};
  if (!copy_) [[likely]] {
    return queue_.push(op);
  }
  advance(UINT64_MAX);
  const bool has_room = idle();
  if (has_room) {
    gather(op.blocks, 0, {copy_.get(), op.size});
    stand_in_.size = op.size;
    stand_in_.note = op.note;
    queue_.push(stand_in_);
  }
  ++lifeline_.tally().sent;
  lifeline_.tally().dropped += has_room ? 0 : 1;
  op.finish(Status::ok, op.size, has_room ? Route::buffered : Route::none);
}

bool Sender::advance(std::uint64_t ordered) noexcept {
  const bool moved = take_those_that_left();
  const std::uint64_t start = writer_.total();
  const bool is_short = !queue_.empty() &&
                        turns_->cuts_short(queue_.front(), queue_.front().size, bytes_per_short_turn) &&
                        (burst_.has_backlog() || burst_.allows_backlog());
  const bool is_cut = take_turn(ordered, is_short ? bytes_per_short_turn : bytes_per_turn);
  if (queue_.empty()) {
    burst_.end_backlog();
  } else if ((is_short && is_cut) || has_short_backlog() || burst_.has_backlog()) {
    burst_.note_backlog();
  }
  return moved || writer_.total() != start;
}

bool Sender::take_turn(std::uint64_t ordered, std::size_t turn) noexcept {
  const std::uint64_t start = writer_.total();
  while (!queue_.empty() && queue_.front().state<State>().after <= ordered && writer_.total() - start < turn) {
    if (!step(queue_.front(), turn)) break;
  }
  if (writer_.total() - start < turn) return false;
  writer_.pause();
  return !queue_.empty();
}

bool Sender::step(Operation& op, std::size_t turn) noexcept {
  // What the driver has cannot be taken back at a timeout, so a blocking send does not add to a backlog.
  if (op.blocking && !has_left(end_of_last_)) return false;
  if (!is_writing_) {
    const Way way = registry_ != nullptr && copied_ == 0 && registry_->may_go_direct(op) ? choose(op) : Way::copy;
    if (way != Way::write) return way == Way::copy && copy_frame(op, turn);
  }
  // Only an adapter keeps a frame behind the writes before it.
  if (!is_offloaded() && registry_->rdma().completed() < op.state<State>().ticket) return false;
  const bool is_told = writer_.write({FrameKind::written, op.note, op.size}, {}).is_complete;
  registry_->rdma().submit();
  if (is_told) end_message(queue_.pop(), Route::direct);
  return is_told;
}

bool Sender::copy_frame(Operation& op, std::size_t turn) noexcept {
  std::array<std::byte, Layout::most_flat> gathered;
  FrameWriter::Payload payload{std::span(gathered).first(0)};
  const std::uint64_t left = std::min<std::uint64_t>(op.size - copied_, turn);
  if (op.stage != nullptr && left != 0) [[unlikely]] {
    payload.bytes = op.stage->ready(copied_);
    if (payload.bytes.empty()) return false;
  } else if (op.only != nullptr) {
    payload.bytes = {op.only + copied_, left};
  } else if (left <= gathered.size() && !driver_.traits().copies) {
    payload.bytes = std::span(gathered).first(left);
    gather(op.blocks, copied_, {gathered.data(), left});
  } else {
    payload.rest = {op.blocks, copied_, left};
  }
  const FrameHeader header{copied_ == 0 ? FrameKind::first : FrameKind::more, op.note, op.size};
  const bool is_whole = payload.bytes.size() == op.size;
  const auto at_once = is_whole ? writer_.write_short(header, payload.bytes) : std::nullopt;
  const FrameWriter::Written written = at_once ? *at_once : writer_.write(header, payload);
  copied_ += written.payload;
  if (written.is_complete && copied_ == op.size) end_message(queue_.pop(), route_);
  return written.is_complete;
}

Sender::Way Sender::choose(Operation& op) noexcept {
  const Rdma::Traits& traits = registry_->traits();
  Advert& advert = adverts_[number_ % adverts_.size()];
  // The frames of a withdrawn message may yet be copied into the receive, on top of anything that is written there.
  const FlowCounts& flows = lifeline_.flows();
  const bool is_stale =
      flows.withdrawn_end != 0 && flows.withdrawn_message == number_ && advert.consumed <= flows.withdrawn_end;
  const bool is_advertised = advert.message == number_ && !is_stale;
  const bool offers = op.size >= traits.least_offered || (op.stage != nullptr && op.stage->is_forbidden());
  if (is_advertised && advert.count == 0) has_offered_ = false;
  if (is_advertised ? advert.count == 0 : !offers) return Way::copy;
  // A write is posted whole, so one that comes from a device piece by piece has to go in frames.
  if (!(op.stage != nullptr ? registry_->reaches_device(op) : registry_->reaches(op))) return Way::copy;

  if (is_advertised) {
    const std::uint64_t transfers = source_of(op).size() + advert.count + op.size / traits.max_transfer;
    if (transfers >= traits.max_posted) return Way::copy;
    if (!writer_.reserve(messages) || transfers > registry_->rdma().room(traits.is_offloaded)) return Way::wait;
    if (!traits.is_offloaded || claim(advert)) {
      post_writes(op, advert);
      return Way::write;
    }
    advert.message = UINT64_MAX;
    if (!offers) return Way::copy;
  }
  has_offered_ = has_offered_ || writer_.write({FrameKind::offer, op.note, op.size}, {}).is_complete;
  return Way::wait;
}

bool Sender::claim(const Advert& advert) noexcept {
  Mailbox& mailbox = *registry_->traits().mailbox;
  // The store must reach memory, where the adapter reads it, before the load: this side's half of Dekker's algorithm.
  mailbox.claimed.store(htole64(number_ + 1), std::memory_order_seq_cst);
  const bool is_valid = le64toh(mailbox.epoch.load(std::memory_order_seq_cst)) <= advert.epoch;
  if (is_valid) claimed_ = number_ + 1;
  if (!is_valid) mailbox.claimed.store(htole64(claimed_), std::memory_order_seq_cst);
  return is_valid;
}

void Sender::post_writes(Operation& op, const Advert& advert) noexcept {
  for (const Block& block : is_offloaded() ? std::span<const Block>() : source_of(op)) {
    if (block.size() != 0) sources_.push_back(Internals::region(block)->shared_from_this());
  }
  std::uint64_t offset = 0;
  for (const Advert::Piece& piece : std::span(advert.pieces).first(advert.count)) {
    for (std::uint64_t filled = 0; filled < piece.size && offset < op.size;) {
      const Rdma::Transfer write =
          registry_->transfer(Operation::Kind::write, source_of(op), offset,
                              std::min(piece.size - filled, op.size - offset), piece.place + filled);
      op.state<State>().ticket = registry_->rdma().post(write);
      filled += write.local.size();
      offset += write.local.size();
    }
  }
  if (op.stage != nullptr) op.stage->bypass();
  is_writing_ = true;
}

void Sender::end_message(Operation& op, Route route) noexcept {
  ++number_;
  copied_ = 0;
  if (std::exchange(is_writing_, false)) sources_.clear();
  has_offered_ = false;
  op.route = route;
  op.state<State>().end = end_of_last_ = writer_.total();
  leaving_.empty() && has_left(op) ? succeed(op) : leaving_.push(op);
}

bool Sender::has_left(const Operation& op) noexcept {
  const auto& state = op.state<State>();
  return has_left(state.end) && (state.ticket == 0 || state.ticket <= registry_->rdma().completed());
}

void Sender::succeed(Operation& op) noexcept {
  if (&op == &stand_in_) return;
  ++lifeline_.tally().sent;
  op.finish(Status::ok, op.size, op.route);
}

bool Sender::handle_advert(std::uint32_t pieces, std::span<const std::byte> payload) noexcept {
  if (pieces > Advert::most_pieces || payload.size() != Advert::size_with(pieces)) return false;
  std::uint64_t message = 0;
  WireReader{payload}(message);
  if (message < number_) return true;  // It has crossed its message on the way.
  if (message - number_ >= adverts_.size()) return false;
  Advert& advert = adverts_[message % adverts_.size()];
  advert.count = pieces;
  WireReader reader(payload);
  advert.fields(reader);
  return true;
}

void Sender::withdraw() noexcept {
  if (is_reliable_ && (copied_ != 0 || writer_.has_begun(messages))) {
    lifeline_.flows().withdrawn_message = number_;
    lifeline_.flows().withdrawn_end = writer_.position(messages);
    // The frames that say so may be stuck behind those that they withdraw.
    lifeline_.tell_within({});
    lifeline_.check_liveness();
  }
  writer_.withdraw(messages);
  copied_ = 0;
  has_offered_ = is_writing_ = false;
}

bool Sender::is_with_adapter(const Operation& op) const noexcept {
  return is_offloaded() && op.state<State>().ticket != 0;
}

bool Sender::cancel(Operation& op) noexcept {
  if (&op == queue_.first()) {
    if (is_writing_ || (has_offered_ && !is_offloaded())) return false;
    withdraw();
  }
  if (queue_.remove(op)) return true;
  push();
  // There is a copy of what is leaving. A blocking send cannot stay pending even while that is in this process.
  if (is_offloaded() || !leaving_.contains(op)) return false;
  if (op.state<State>().end > writer_.handed_over()) {
    if (!op.blocking) return false;
    burst_.demand_push();
  }
  while (leaving_.contains(op)) succeed(leaving_.pop());
  return false;
}

bool Sender::finish_all(Status status, std::uint64_t received) noexcept {
  if (idle()) return false;
  while (!leaving_.empty() && (has_left(leaving_.front()) || (is_reliable_ && lifeline_.tally().sent < received))) {
    succeed(leaving_.pop());
  }
  withdraw();
  leaving_.finish_all(status);
  queue_.finish_all(status);
  return true;
}

}  // namespace hetcomm::detail::protocol
