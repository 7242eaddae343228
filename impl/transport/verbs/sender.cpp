#include "transport/verbs/sender.hpp"

#include "base/blocks.hpp"
#include "channel/stage.hpp"

namespace hetcomm::detail::verbs {
namespace {

using Kind = Header::Kind;

// Up to this size, two copies take less time than asking for an advert.
constexpr std::uint64_t most_copied_unasked = 4 * std::uint64_t{fragment_size};

/// For a send that is written: if it has a stage, the adapter reaches its device memory.
std::span<const Block> source_of(const Operation& op) noexcept {
  return op.stage != nullptr ? op.stage->blocks() : op.blocks;
}

}  // namespace

bool Sender::post() noexcept {
  WorkQueues& queues = link_.queues();
  const Ticket before = queues.added();
  while (!waiting_.empty()) {
    Operation& op = waiting_.front();
    const Way way = op.size <= fragment_size || copying_ ? Way::copy : choose(op);
    if (way == Way::wait || (way == Way::copy && !copy(op))) break;
    waiting_.pop();
    if (way == Way::write) {
      write(op, adverts_[message_ % advert_window]);
    } else {
      last_copied_ = queues.added();
      succeed(op, Route::buffered);
    }
    ++message_;
    said_waiting_ = copying_ = false;
    last_ = queues.added();
  }
  queues.ring();
  return queues.added() != before;
}

Sender::Way Sender::choose(Operation& op) noexcept {
  Advert& advert = adverts_[message_ % advert_window];
  const bool advertised = advert.message == message_;
  const bool asks = op.size > most_copied_unasked || (op.stage != nullptr && op.stage->is_forbidden());
  if (advertised ? advert.count == 0 : !asks) return Way::copy;
  if (!op.registered) op.registered = link_.registry().covers(op);
  // A write is posted whole, so one that comes from a device piece by piece has to go in frames.
  if (op.stage != nullptr ? !link_.registry().covers(op.stage->blocks()) : !op.registered) return Way::copy;

  if (advertised) {
    const std::uint64_t requests = source_of(op).size() + advert.count + op.size / link_.longest() + 1;
    if (requests > link_.queues().most_room()) return Way::copy;
    if (requests > link_.queues().room() || !link_.can_say(Kind::written, sizeof(Count))) return Way::wait;
    if (claim(advert)) return Way::write;
    advert.message = Advert().message;
    if (!asks) return Way::copy;
  }
  if (!said_waiting_ && link_.can_say(Kind::waiting, sizeof(Count))) {
    WireWriter{link_.say({Kind::waiting}, sizeof(Count))}(message_);
    said_waiting_ = true;
  }
  return Way::wait;
}

bool Sender::claim(const Advert& advert) noexcept {
  Mailbox& mailbox = link_.mailbox();
  // The store must reach memory, where the adapter reads it, before the load: this side's half of Dekker's algorithm.
  mailbox.claimed.store(htole64(message_ + 1), std::memory_order_seq_cst);
  if (le64toh(mailbox.epoch.load(std::memory_order_seq_cst)) <= advert.epoch) {
    claimed_ = message_ + 1;
    return true;
  }
  mailbox.claimed.store(htole64(claimed_), std::memory_order_seq_cst);
  return false;
}

bool Sender::copy(Operation& op) noexcept {
  if (op.size <= fragment_size) {
    if (!link_.can_say(Kind::whole, op.size)) return false;
    gather(op.blocks, 0, link_.say({.kind = Kind::whole, .note = op.note}, op.size));
    return true;
  }
  while (op.cursor < op.size) {
    const Kind kind = op.cursor == 0 ? Kind::first : Kind::more;
    const std::size_t prefix = kind == Kind::first ? sizeof(Count) : 0;
    const Unsent next(op);
    const std::uint64_t part = std::min<std::uint64_t>(next.size(), fragment_size);
    if (part == 0 || !link_.can_say(kind, prefix + part)) return false;
    const std::span<std::byte> body = link_.say({.kind = kind, .note = op.note}, prefix + part);
    if (kind == Kind::first) WireWriter{body}(op.size);
    next.copy_to(body.subspan(prefix));
    link_.queues().ring();  // The wire carries this one while the next is copied.
    op.cursor += part;
    copying_ = true;
  }
  return true;
}

void Sender::write(Operation& op, const Advert& advert) noexcept {
  WorkQueues& queues = link_.queues();
  std::uint64_t offset = 0;
  for (const Advert::Piece& piece : std::span(advert.pieces).first(advert.count)) {
    for (std::uint64_t filled = 0; filled < piece.size && offset < op.size;) {
      queues.add(IBV_WR_RDMA_WRITE).wr.rdma = {piece.address + filled, piece.key};
      const std::uint64_t part = queues.gather(link_.registry(), source_of(op), offset,
                                               std::min({piece.size - filled, op.size - offset, link_.longest()}));
      filled += part;
      offset += part;
    }
  }
  WireWriter{link_.say({.kind = Kind::written, .note = op.note}, sizeof(Count), true)}(op.size);
  if (op.stage != nullptr) op.stage->bypass();
  op.index = queues.added();
  writing_.push(op);
}

bool Sender::hear_advert(const Header& header, std::span<const std::byte> body) noexcept {
  Advert advert{.count = header.pieces};
  if (advert.count > Advert::most_pieces || body.size() != advert.size()) return false;
  WireReader reader(body);
  advert.fields(reader);
  if (advert.message < message_) return true;  // It has crossed its message on the wire.
  if (advert.message - message_ >= advert_window) return false;
  adverts_[advert.message % advert_window] = advert;
  return true;
}

void Sender::finish_all(Status status) noexcept {
  writing_.finish_all(status);
  waiting_.finish_all(status);
}

}  // namespace hetcomm::detail::verbs
