#include "transport/verbs/receiver.hpp"

#include "base/blocks.hpp"
#include "channel/stage.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail::verbs {
namespace {

using Kind = Header::Kind;

/// A blocking receive is advertised only on demand, since most end with a short message or a timeout.
bool is_advertised_unasked(const Operation& op) noexcept { return op.registered && op.size > fragment_size; }

}  // namespace

void Receiver::queue(Operation& op) noexcept {
  op.cursor = op.index = 0;
  receives_.push(op);
  adverts_due_ |= is_advertised_unasked(op) || awaited_ - message_ < advert_window;
}

bool Receiver::hear_waiting(std::span<const std::byte> body) noexcept {
  if (body.size() != sizeof(Count)) return false;
  WireReader{body}(awaited_);
  adverts_due_ = true;
  return true;
}

bool Receiver::deliver() noexcept {
  bool moved = false;
  for (; !frames_.empty() && !receives_.empty(); moved = true) {
    if (Stage* const stage = receives_.front().stage; stage != nullptr && !admits(*stage, frames_.front())) break;
    const Frame frame = frames_.pop();
    if (!take(frame.header, link_.queues().bytes(frame.arrival).subspan(Header::wire_size))) [[unlikely]] {
      link_.queues().fail(Status::failed);
      drop_frames();
    }
    link_.release(frame.arrival.slot, frame.header.kind);
  }
  if (moved) adverts_due_ |= std::exchange(due_after_delivery_, false) || awaited_ - message_ < advert_window;
  return moved;
}

bool Receiver::admits(Stage& stage, const Frame& frame) noexcept {
  return frame.header.kind == Kind::written || frame.arrival.size == Header::wire_size || stage.admits();
}

bool Receiver::take(const Header& header, std::span<const std::byte> body) noexcept {
  Operation& op = receives_.front();
  Count length = body.size();
  if (header.kind == Kind::first || header.kind == Kind::written) {
    if (body.size() < sizeof length) return false;
    WireReader{body}(length);
    body = body.subspan(sizeof length);
    if (length > max_reliable_message) return false;
  }

  if (header.kind == Kind::whole || header.kind == Kind::written) {
    if (header.kind == Kind::written && (op.index == 0 || !body.empty())) return false;
    if (reassembly_.active()) reassembly_.reset();
    scatter(op.blocks, 0, body.first(std::min<std::uint64_t>(body.size(), op.size)));
    const bool is_on_device = header.kind == Kind::written && op.key != 0;
    if (is_on_device && !op.stage->take_from_adapter()) {
      take_receive().finish(Status::failed, 0, Route::direct);
    } else {
      take_receive().deliver(length, header.note, header.kind == Kind::whole ? Route::buffered : Route::direct);
    }
    ++message_;
    return true;
  }

  if (header.kind == Kind::first) reassembly_.begin(length, header.note);
  if (!reassembly_.active() || body.size() > reassembly_.remaining()) return false;
  reassembly_.append(op, body);
  if (reassembly_.remaining() != 0) return true;
  reassembly_.wanted() ? reassembly_.deliver(take_receive(), Route::buffered) : reassembly_.reset();
  ++message_;
  return true;
}

Operation& Receiver::take_receive() noexcept {
  receives_.front().index = message_;
  return receives_.pop();
}

void Receiver::send_adverts() noexcept {
  adverts_due_ = false;
  // While a message is coming for nobody, it is not known which number the first receive has.
  if (!reassembly_.wanted()) {
    due_after_delivery_ = true;
    return;
  }
  std::uint64_t message = message_;
  for (Operation* op = receives_.empty() ? nullptr : &receives_.front(); op != nullptr; op = op->next, ++message) {
    if (op->cursor != 0 || (!is_advertised_unasked(*op) && message != awaited_)) continue;
    if (message - message_ >= advert_window) {
      due_after_delivery_ = true;
      break;
    }
    if (!link_.can_say(Kind::advert, fragment_size)) {
      adverts_due_ = true;
      break;
    }
    Advert advert = advert_for(*op, message);
    WireWriter writer(link_.say({.kind = Kind::advert, .pieces = advert.count}, advert.size()));
    advert.fields(writer);
    op->cursor = 1;
    if (advert.count != 0) op->index = 1;
  }
  link_.queues().ring();
}

Advert Receiver::advert_for(Operation& op, std::uint64_t message) noexcept {
  Advert advert{message, epoch_};
  // A receiver that polls would otherwise take back each advert before the sender had seen it.
  if (message == recalled_ || op.size <= fragment_size || op.blocks.size() > Advert::most_pieces) return advert;
  const bool reaches_device = op.stage != nullptr && op.stage->blocks().size() <= Advert::most_pieces &&
                              link_.registry().covers(op.stage->blocks());
  if (!reaches_device && op.stage != nullptr && (op.stage->streams() || op.stage->is_forbidden())) return advert;
  if (!reaches_device && !op.registered && !link_.registry().covers(op)) return advert;
  op.key = reaches_device ? 1 : 0;
  std::uint64_t left = op.size;
  for (const Block& block : reaches_device ? op.stage->blocks() : op.blocks) {
    const std::uint64_t size = std::min<std::uint64_t>(left, block.size());
    if (size == 0) continue;
    advert.pieces[advert.count++] = {address_of(Internals::address(block)), size, link_.registry().find(block)->rkey};
    left -= size;
  }
  return advert;
}

bool Receiver::needs_recall(const Operation& op) noexcept {
  for (const Operation* each = &op; each != nullptr; each = each->next) {
    if (each->index != 0) return true;
  }
  return false;
}

std::uint64_t Receiver::begin_recall() noexcept {
  recalling_ = true;
  return ++epoch_;
}

void Receiver::end_recall(std::uint64_t claimed) noexcept {
  std::uint64_t message = message_ + (reassembly_.wanted() ? 0 : 1);
  for (Operation* op = receives_.empty() ? nullptr : &receives_.front(); op != nullptr; op = op->next, ++message) {
    // Even a claimed one is advertised again: the sender may have seen the recall too, and backed off.
    op->cursor = 0;
    if (message >= claimed) op->index = 0;
  }
  recalled_ = awaited_;
  recalling_ = false;
  adverts_due_ = true;
}

bool Receiver::cancel(Operation& op) noexcept {
  if (receives_.empty()) return false;
  using enum Reassembly::Detached;
  const Reassembly::Detached outcome = &receives_.front() == &op ? reassembly_.detach(op) : yes;
  is_out_of_memory_ = is_out_of_memory_ || outcome == hopeless;
  if (outcome == hopeless || outcome == not_now) return false;
  // Those behind it get other numbers, so an answer to `waiting` that one of them gave no longer stands for it.
  for (Operation* each = op.next; each != nullptr; each = each->next) each->cursor = 0;
  adverts_due_ = true;
  if (outcome == truncated) reassembly_.disown(take_receive(), Route::buffered);
  return outcome == yes && receives_.remove(op);
}

}  // namespace hetcomm::detail::verbs
