#include "protocol/record_stream.hpp"

namespace hetcomm::detail::protocol {
namespace {

// Up to this size, copying a payload costs less than a system call of its own.
constexpr std::size_t copy_limit = std::size_t{16} << 10;
// The backlog is sent when it has grown to this, and takes no more until it has shrunk.
constexpr std::size_t batch_bytes = std::size_t{60} << 10;

}  // namespace

RecordStream::RecordStream(End end, FrameReader& reader, FrameWriter& writer, Lifeline* lifeline,
                           RecordStream*& listing)
    : reader_(reader),
      writer_(writer),
      lifeline_(lifeline),
      listing_(listing),
      incoming_(end == End::target ? requests : responses),
      outgoing_(end == End::target ? FrameKind::response : FrameKind::request),
      backlog_(batch_bytes + max_header + max_payload) {
  reader_.open(messages);
  reader_.open(incoming_);
  listing_ = this;
}

RecordStream::~RecordStream() {
  writer_.withdraw(flow_of(outgoing_));
  listing_ = nullptr;
}

std::size_t RecordStream::write(const Payload& payload) noexcept {
  if (payload.size == 0 && !is_pushed_) {
    if (const auto written = writer_.write_short({outgoing_}, backlog_.data())) {
      backlog_.take(written->payload);
      is_pushed_ = !written->is_complete;
      return written->payload;
    }
  }
  std::size_t total = 0;
  std::size_t of_payload = 0;
  do {
    const Payload rest{payload.blocks, payload.offset + of_payload, payload.size - of_payload};
    const FrameWriter::Written written = writer_.write({outgoing_}, {backlog_.data(), rest});
    of_payload += written.payload - backlog_.take(std::min(written.payload, backlog_.size())).size();
    total += written.payload;
    is_pushed_ = !written.is_complete;
  } while (!is_pushed_ && (!backlog_.empty() || of_payload != payload.size));
  return total;
}

bool RecordStream::has_room(std::size_t /*payload*/) noexcept {
  if (backlog_.size() >= batch_bytes) push();
  lacks_room_ = backlog_.size() >= batch_bytes;
  return !lacks_room_ && state() == State::open;
}

void RecordStream::put(std::span<const std::byte> header, const Payload& payload) noexcept {
  (void)backlog_.room(header.size() + payload.size);
  backlog_.append(header);
  const std::size_t held = backlog_.size();
  const std::size_t sent = payload.size > copy_limit ? std::max(write(payload), held) - held : 0;
  gather(payload.blocks, payload.offset + sent, backlog_.grow(payload.size - sent));
}

void RecordStream::push() noexcept {
  if (!is_idle() && state() == State::open) write({});
}

bool RecordStream::is_in_payload() noexcept {
  do {
    // The peer may be waiting for what is held here, and a read would find nothing until it has that.
    if (!is_pushed_ && !backlog_.empty() && reader_.is_unread(incoming_)) push();
    if (!reader_.may_have(incoming_) || reader_.front(incoming_) == nullptr) break;
    if (reader_.payload_left(incoming_) != 0) return true;
  } while (reader_.take_mark(incoming_));
  reader_.want(incoming_);
  return false;
}

bool RecordStream::next(std::span<std::byte> header) noexcept {
  if (const std::byte* const whole = header_size_ == 0 ? reader_.take_exactly(incoming_, header.size()) : nullptr) {
    std::copy_n(whole, header.size(), header.begin());
    return true;
  }
  while (header_size_ != header.size()) {
    const auto bytes = is_in_payload() ? reader_.take(incoming_, header.size() - header_size_) : std::span<std::byte>();
    if (bytes.empty()) return false;
    std::ranges::copy(bytes, header_.begin() + header_size_);
    header_size_ += bytes.size();
  }
  std::copy_n(header_.begin(), std::exchange(header_size_, 0), header.begin());
  return true;
}

std::size_t RecordStream::take(const Payload& payload) noexcept {
  if (const std::byte* const whole = reader_.take_exactly(incoming_, payload.size)) {
    scatter(payload.blocks, payload.offset, {whole, payload.size});
    return payload.size;
  }
  if (!is_in_payload()) return 0;
  const std::size_t size = std::min(payload.size, reader_.payload_left(incoming_));
  if (!payload.blocks.empty() && reader_.is_unread(incoming_)) {
    Pieces pieces;
    pieces.add(payload.blocks, payload.offset, size);
    return reader_.read_payload(incoming_, pieces, size);
  }
  const std::span<const std::byte> bytes = reader_.take(incoming_, size);
  scatter(payload.blocks, payload.offset, bytes);
  return bytes.size();
}

std::uint64_t RecordStream::epoch() noexcept {
  if (lifeline_ == nullptr) return AccessStream::epoch();
  if (std::exchange(has_flushed_, false)) lifeline_->check_liveness();
  return AccessStream::epoch() + lifeline_->withdrawals_heard();
}

// One read of the lifeline spares the next write a round trip.
void RecordStream::note_flush() noexcept { lifeline_ != nullptr ? void(has_flushed_ = true) : note_news(); }

void RecordStream::note_withdrawal() noexcept {
  if (lifeline_ != nullptr) lifeline_->tell_withdrawal();
}

bool RecordStream::arm(os::PollSet& /*set*/, Interest interest) noexcept {
  reads_ = interest != Interest::none && state() == State::open;
  if (state() != State::open) return true;
  // A target's responses are awaited. An initiator's posted writes are left to gather until it pushes them.
  if (incoming_ == requests && !is_pushed_) push();
  return !(lacks_room_ && has_room(0)) && !(reads_ && reader_.want(incoming_));
}

}  // namespace hetcomm::detail::protocol
