#include "protocol/frame_reader.hpp"

namespace hetcomm::detail::protocol {
namespace {

// A read seldom brings this much, and a poll with one piece is cheaper.
constexpr std::size_t far_from_trailer = std::size_t{128} << 10;

}  // namespace

FrameReader::FrameReader(Driver& driver, Lifeline& lifeline)
    : driver_(driver),
      counts_(lifeline.flows()),
      peer_counts_(lifeline.peer_flows()),
      read_ahead_from_memory_(driver.traits().most_flat + 2 * Layout::alignment),
      copies_(driver.traits().copies),
      has_rdma_(driver.rdma() != nullptr),
      ahead_(long_read_ahead + short_read_ahead) {}

void FrameReader::open(Flow flow) {
  // With half as much again, the queue is seldom moved to its start.
  if (!flows_[flow].aside) flows_[flow].aside.emplace(window_of(flow, has_rdma_) * 3 / 2);
}

void FrameReader::fault_in() noexcept {
  ahead_.fault_in();
  for (Incoming& incoming : flows_) {
    if (incoming.aside) incoming.aside->fault_in();
  }
}

bool FrameReader::find_owner() noexcept {
  if (owner_left_ != 0) return true;
  if (ahead_.size() < FrameHeader::wire_size || is_garbled_) return false;
  const FrameHeader header = FrameHeader::read_from(ahead_.data());
  owner_ = flow_of(header.kind);
  const bool is_expected = owner_ == messages || (owner_ == control ? has_rdma_ : flows_[owner_].aside.has_value());
  is_garbled_ |= !is_expected || header.size > (owner_ == control ? short_read_ahead : driver_.traits().max_payload);
  if (is_garbled_) return false;
  owner_left_ = Layout(header, !copies_).total();
  last_was_long_ = header.size > long_read_ahead;
  has_turn_ = true;
  return true;
}

std::span<const std::byte> FrameReader::buffered(Flow flow) noexcept {
  if (has_aside(flow)) [[unlikely]] {
    return flows_[flow].aside->data();
  }
  if (!find_owner() || owner_ != flow) return {};
  return ahead_.data().first(std::min(ahead_.size(), owner_left_));
}

void FrameReader::consume(Flow flow, std::size_t count) noexcept {
  if (flow != control) counts_.consumed[flow] += count;
  if (has_aside(flow)) [[unlikely]] {
    flows_[flow].aside->take(count);
    return;
  }
  ahead_.take(count);
  owner_left_ -= count;
  has_turn_ = true;
}

std::span<const std::byte> FrameReader::fetch(Flow flow) noexcept {
  const std::span<const std::byte> bytes = buffered(flow);
  if (!bytes.empty() || is_dry_ || (owner_left_ != 0 && owner_ != flow)) return bytes;
  read_ahead(false);
  return buffered(flow);
}

std::size_t FrameReader::read_direct(Pieces& pieces, std::size_t size) noexcept {
  // A short frame that has come in parts is most likely one of a burst.
  const std::size_t most =
      flows_[owner_].header.size <= Layout::most_flat && !copies_ ? long_read_ahead : short_read_ahead;
  if (size < far_from_trailer) pieces.add(ahead_.room(most).first(most));
  return read(pieces.list(), size);
}

const FrameHeader* FrameReader::front(Flow flow) noexcept {
  if (is_garbled_) return nullptr;
  Incoming& incoming = flows_[flow];
  while (!incoming.is_in_frame || incoming.left.header != 0) {
    const std::span<const std::byte> bytes = fetch(flow);
    if (bytes.empty()) return nullptr;
    if (!std::exchange(incoming.is_in_frame, true)) {
      incoming.header = FrameHeader::read_from(bytes);
      incoming.left = Layout(incoming.header, !copies_);
    }
    const std::size_t count = std::min(bytes.size(), incoming.left.header);
    consume(flow, count);
    incoming.left.header -= count;
  }
  return &incoming.header;
}

std::optional<std::span<const std::byte>> FrameReader::take_control() noexcept {
  const std::size_t size = flows_[control].left.total();
  if (ahead_.size() < size) {
    iovec piece{ahead_.room(size).data(), size - ahead_.size()};
    read({&piece, 1}, 0);
  }
  if (ahead_.size() < size) return std::nullopt;
  const std::span<const std::byte> payload = take(control, SIZE_MAX);
  return take_mark(control) == mark_good ? std::optional(payload) : std::nullopt;
}

std::span<const std::byte> FrameReader::take(Flow flow, std::size_t most) noexcept {
  std::span<const std::byte> bytes = fetch(flow);
  bytes = bytes.first(std::min({bytes.size(), most, payload_left(flow)}));
  if (!bytes.empty()) consume(flow, bytes.size());
  flows_[flow].left.payload -= bytes.size();
  return bytes;
}

std::size_t FrameReader::read_payload(Flow flow, Pieces& pieces, std::size_t size) noexcept {
  const std::size_t count = read_direct(pieces, size);
  counts_.consumed[flow] += count;
  flows_[flow].left.payload -= count;
  return count;
}

std::optional<std::byte> FrameReader::take_mark(Flow flow) noexcept {
  for (Incoming& incoming = flows_[flow];;) {
    const std::span<const std::byte> bytes = fetch(flow);
    if (bytes.empty()) return std::nullopt;
    const std::size_t count = std::min(bytes.size(), incoming.left.trailer);
    consume(flow, count);
    incoming.left.trailer -= count;
    if (incoming.left.trailer != 0) continue;
    incoming.is_in_frame = false;
    const std::byte mark = bytes[count - 1];
    is_garbled_ |= mark != mark_good && (mark != mark_withdrawn || flow != messages);
    return mark;
  }
}

bool FrameReader::insist(Flow flow) noexcept {
  if (!buffered(flow).empty()) return true;
  if (owner_left_ == 0 || owner_ == flow || is_shut_out(flow)) return false;
  blocked_until_ = std::max(blocked_until_, reach_of(flow));
  return !ahead_.empty() || !is_dry_;
}

std::uint64_t FrameReader::owner_position() const noexcept {
  return counts_.consumed[owner_] + (flows_[owner_].aside ? flows_[owner_].aside->size() : 0);
}

// A target is always waiting for requests, whereas the other consumers know that something is coming.
std::uint64_t FrameReader::reach_of(Flow flow) const noexcept {
  return flow == requests && owner_ == messages ? peer_counts_.requests_before : UINT64_MAX;
}

bool FrameReader::set_aside(std::uint64_t until) noexcept {
  const Flow flow = owner_;
  if (!flows_[flow].aside) return false;
  ByteQueue& aside = *flows_[flow].aside;
  const std::size_t before = aside.size();
  while (aside.size() - before < bytes_per_turn && find_owner() && owner_ == flow && owner_position() < until) {
    is_garbled_ |= aside.size() + owner_left_ > window_of(flow, has_rdma_);
    if (is_garbled_) break;
    const std::span<std::byte> room = aside.room(owner_left_).first(owner_left_);
    if (ahead_.empty()) {
      Pieces pieces;
      pieces.add(room);
      if (aside.grow(read_direct(pieces, room.size())).empty()) break;
    } else {
      const std::span<const std::byte> bytes = ahead_.take(std::min(ahead_.size(), owner_left_));
      aside.append(bytes);
      owner_left_ -= bytes.size();
    }
  }
  has_turn_ = owner_ != flow;
  return aside.size() != before;
}

void FrameReader::fill() noexcept {
  const std::size_t most = long_read_ahead - std::min(long_read_ahead, ahead_.size());
  iovec piece{ahead_.room(most).data(), most};
  is_dry_ = false;
  if (most != 0) read({&piece, 1}, 0);
}

bool FrameReader::sleep_in_read() noexcept {
  if (owner_left_ != 0 || !ahead_.empty() || last_was_long_ || has_aside(messages)) return false;
  const auto count = driver_.read_or_sleep(ahead_.room(long_read_ahead).first(Layout::most_flat + Layout::alignment));
  ahead_.grow(count.value_or(0));
  return count.has_value();
}

}  // namespace hetcomm::detail::protocol
