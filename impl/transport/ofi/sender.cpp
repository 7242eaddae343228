#include "transport/ofi/sender.hpp"

#include <utility>

#include "base/blocks.hpp"
#include "channel/stage.hpp"

namespace hetcomm::detail::ofi {

Sender::Sender(Port& port, Link& link, const Registrations& registrations, std::uint64_t peer_tag, Stats& tally)
    : link_(link), tally_(tally), threshold_(registrations.threshold()), direct_(port, registrations, peer_tag) {}

void Sender::queue(Operation& op, std::uint64_t after) noexcept {
  op.index = after;
  op.cursor = 0;
  queue_.push(op);
}

bool Sender::see_off_those_gone() noexcept {
  bool moved = false;
  for (; !leaving_.empty() && link_.has_left(leaving_.front().index); moved = true) succeed(leaving_.pop());
  return moved;
}

bool Sender::advance(std::uint64_t settled) noexcept {
  bool moved = see_off_those_gone();
  if (owes_withdrawal_ && !link_.signal(PacketKind::withdrawn)) return moved;
  owes_withdrawal_ = false;
  for (;; moved = true) {
    if (current_ == nullptr) {
      if (queue_.empty() || queue_.front().index > settled) return moved;
      current_ = &queue_.pop();
      stage_ = Stage::fresh;
    }
    if (!step(*current_)) return moved;
  }
}

bool Sender::step(Operation& op) noexcept {
  switch (stage_) {
    case Stage::fresh:
      if (op.size <= link_.max_payload()) return send_whole(op) && complete(Route::buffered);
      if (op.registered && op.size >= threshold_) {
        direct_.hold(op);
        if (direct_.plan(op.size, {}, Direct::most_pieces(link_))) {
          if (!direct_.announce(link_, PacketKind::offer, op.note)) return false;
          stage_ = Stage::offered;
          return true;
        }
      }
      stage_ = Stage::packets;
      return true;
    case Stage::offered:
      return false;
    case Stage::direct:
      return direct_.advance(Operation::Kind::send) && link_.signal(PacketKind::sent) && complete(Route::direct);
    case Stage::packets:
      return send_part(op) && (op.cursor < op.size || complete(Route::buffered));
  }
  return false;
}

bool Sender::send_whole(const Operation& op) noexcept {
  return link_.send(PacketKind::whole, op.note, op.size, [&](auto payload) { gather(op.blocks, 0, payload); });
}

bool Sender::send_part(Operation& op) noexcept {
  const bool first = op.cursor == 0;
  const std::size_t lead = first ? sizeof op.size : 0;
  const Unsent next(op);
  const std::size_t size = std::min<std::uint64_t>(next.size(), link_.max_payload() - lead);
  if (size == 0) return false;
  const auto fill = [&](std::span<std::byte> payload) {
    if (first) WireWriter{payload}(op.size);
    next.copy_to(payload.subspan(lead));
  };
  if (!link_.send(first ? PacketKind::first : PacketKind::more, op.note, lead + size, fill)) return false;
  op.cursor += size;
  return true;
}

bool Sender::complete(Route route) noexcept {
  Operation& op = *std::exchange(current_, nullptr);
  direct_.release();
  if (op.stage != nullptr && route == Route::direct) op.stage->bypass();
  see_off(op, route);
  return true;
}

void Sender::see_off(Operation& op, Route route) noexcept {
  op.route = route;
  if (leaving_.empty() && link_.has_left(link_.posted())) return succeed(op);
  op.index = link_.posted();
  leaving_.push(op);
}

void Sender::hear(const Packet& answer) noexcept {
  if (current_ == nullptr || stage_ != Stage::offered) return link_.mark_garbled();
  if (answer.header.kind == PacketKind::refuse) {
    stage_ = Stage::packets;
  } else if (!answer.payload.empty() && direct_.plan(current_->size, answer.payload, Direct::most_pieces(link_))) {
    stage_ = Stage::direct;
  } else {
    link_.mark_garbled();
  }
}

bool Sender::cancel(Operation& op) noexcept {
  if (&op == current_) {
    if (stage_ == Stage::offered || stage_ == Stage::direct) return false;
    owes_withdrawal_ = op.cursor != 0;
    current_ = nullptr;
    direct_.release();
    return true;
  }
  if (!leaving_.contains(op)) return queue_.remove(op);
  // Sends succeed in order, or the count of them would not tell the peer which to expect.
  for (bool was_last = false; !was_last; succeed(leaving_.pop())) was_last = &leaving_.front() == &op;
  return false;
}

bool Sender::finish_all(Status status, std::uint64_t received) noexcept {
  const bool any = !idle();
  while (!leaving_.empty() && tally_.sent < received) succeed(leaving_.pop());
  leaving_.finish_all(status);
  if (current_ != nullptr) std::exchange(current_, nullptr)->finish(status);
  queue_.finish_all(status);
  owes_withdrawal_ = false;
  return any;
}

}  // namespace hetcomm::detail::ofi
