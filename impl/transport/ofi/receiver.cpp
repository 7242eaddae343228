#include "transport/ofi/receiver.hpp"

#include <utility>

#include "base/blocks.hpp"
#include "channel/stage.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail::ofi {
namespace {

bool holds_bytes(const Packet& packet) noexcept {
  return packet.header.kind <= PacketKind::more && !packet.payload.empty();
}

}  // namespace

Receiver::Receiver(Port& port, Link& link, const Registrations& registrations, std::uint64_t own_tag, Stats& tally)
    : link_(link), tally_(tally), direct_(port, registrations, own_tag) {}

Operation& Receiver::number(Operation& op) noexcept {
  op.index = tally_.received++;
  return op;
}

bool Receiver::take_packets() noexcept {
  while (!queue_.empty() && link_.holds() && !link_.garbled()) {
    const Packet packet = link_.front();
    if (Stage* const stage = queue_.front().stage; stage != nullptr && holds_bytes(packet) && !stage->admits()) break;
    if (packet.header.sequence != next_sequence_) [[unlikely]] {
      link_.mark_garbled();
      if (link_.garbled()) break;
      message_.reset();
    }
    next_sequence_ = packet.header.sequence + 1U;
    if (!take(packet)) [[unlikely]] {
      link_.mark_garbled();
    }
    link_.pop(!message_.active());
    if (answer_) [[unlikely]] {
      send_answer();
      break;
    }
  }
  return true;
}

/// False if the packet makes no sense here.
bool Receiver::take(const Packet& packet) noexcept {
  const auto& [header, payload] = packet;
  if (header.kind == PacketKind::more) return message_.active() && take_part(payload);
  if (header.kind == PacketKind::withdrawn) {
    message_.reset();
    return true;
  }
  if (message_.active()) return false;
  if (header.kind == PacketKind::whole) {
    Operation& op = number(queue_.pop());
    scatter(op.blocks, 0, payload.first(std::min<std::uint64_t>(payload.size(), op.size)));
    op.deliver(payload.size(), header.note, Route::buffered);
    return true;
  }
  if (header.kind == PacketKind::offer) return link_.reliable() && consider(packet);

  std::uint64_t length = 0;
  if (header.kind != PacketKind::first || payload.size() < sizeof length) return false;
  WireReader{payload}(length);
  if (length > (link_.reliable() ? max_reliable_message : max_unreliable_message)) return false;
  message_.begin(length, header.note);
  return take_part(payload.subspan(sizeof length));
}

bool Receiver::take_part(std::span<const std::byte> bytes) noexcept {
  if (bytes.size() > message_.remaining()) {
    message_.reset();
    return false;
  }
  message_.append(queue_.front(), bytes);
  if (message_.remaining() != 0) return true;
  if (message_.wanted()) {
    message_.deliver(number(queue_.pop()), Route::buffered);
  } else {
    ++tally_.received;
    message_.reset();
  }
  return true;
}

bool Receiver::consider(const Packet& offer) noexcept {
  direct_length_ = Direct::total_of(offer.payload);
  direct_note_ = offer.header.note;
  if (direct_length_ == 0) return false;
  if (const Operation& op = queue_.front(); op.registered && direct_length_ <= op.size) {
    // Copies of a message that was withdrawn must not land on this one.
    if (op.stage != nullptr && op.key != 0) op.stage->rewind();
    direct_.hold(op);
    if (direct_.plan(direct_length_, offer.payload, Direct::most_pieces(link_))) taker_ = &queue_.pop();
  }
  if (taker_ != nullptr) {
    direct_.advance(Operation::Kind::recv);
  } else {
    direct_.release();
  }
  answer_ = taker_ != nullptr ? PacketKind::take : PacketKind::refuse;
  return true;
}

bool Receiver::send_answer() noexcept {
  if (!(taker_ != nullptr ? direct_.announce(link_, *answer_, 0) : link_.signal(*answer_))) return false;
  answer_.reset();
  return true;
}

bool Receiver::advance_offer() noexcept {
  if (answer_) return send_answer();
  // The pieces alone are not enough: shm reads them from a sender that may have closed and reused its memory.
  if (!direct_.advance(Operation::Kind::recv) || !link_.holds()) return false;
  if (const PacketHeader header = link_.front().header;
      header.kind != PacketKind::sent || header.sequence != next_sequence_++) {
    link_.mark_garbled();
    return false;
  }
  link_.pop(true);
  direct_.release();
  Operation& op = number(*std::exchange(taker_, nullptr));
  const bool is_visible = op.key == 0 || op.stage->take_from_adapter();
  is_visible ? op.deliver(direct_length_, direct_note_, Route::direct) : op.finish(Status::failed, 0, Route::direct);
  return take_packets();
}

bool Receiver::cancel(Operation& op) noexcept {
  using enum Reassembly::Detached;
  const Reassembly::Detached outcome = queue_.first() == &op ? message_.detach(op) : yes;
  is_out_of_memory_ = is_out_of_memory_ || outcome == hopeless;
  if (outcome == truncated) {
    op.index = tally_.received;  // It is counted at its end, since the sender may yet withdraw it.
    message_.disown(queue_.pop(), Route::buffered);
  }
  return outcome == yes && queue_.remove(op);
}

void Receiver::finish_all(Status status) noexcept {
  if (taker_ != nullptr) std::exchange(taker_, nullptr)->finish(status);
  queue_.finish_all(status);
}

}  // namespace hetcomm::detail::ofi
