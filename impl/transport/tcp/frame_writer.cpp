#include "transport/tcp/frame_writer.hpp"

#include "base/wire.hpp"
#include "channel/stage.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::tcp {
namespace {

using PaddedHeader = std::array<std::byte, alignment>;

std::span<const std::byte> header_of(const Operation& op, PaddedHeader& storage) noexcept {
  storage = {};
  WireWriter{storage}(encode(FrameHeader{op.size, op.note}));
  return std::span(storage).first(header_size(op.size));
}

/// The last `size` bytes of a trailer.
std::span<const std::byte> trailer(std::size_t size) noexcept {
  static constexpr auto longest = [] {
    std::array<std::byte, alignment> bytes{};
    bytes.back() = mark_good;
    return bytes;
  }();
  return std::span(longest).last(size);
}

/// Lays out a frame of one piece.
[[gnu::always_inline]] inline std::span<const std::byte> flatten(const Operation& op,
                                                                 std::span<std::byte> room) noexcept {
  const std::size_t size = op.size;
  std::byte* const body = room.data() + header_size(size);
  if (size >= padded_limit) {
    std::memset(room.data(), 0, alignment);
    std::memset(room.data() + frame_size(size) - alignment, 0, alignment);
  }
  WireWriter{room}(op.size, op.note);
  op.only != nullptr ? move_bytes(body, op.only, size) : gather(op.blocks, 0, {body, size});
  room[frame_size(size) - 1] = mark_good;
  return room.first(frame_size(size));
}

using FlatFrame = std::array<std::byte, frame_size(flat_limit)>;

}  // namespace

FrameWriter::FrameWriter(int socket, Delivery delivery, Stats& tally)
    : socket_(socket),
      tally_(tally),
      reliable_(delivery == Delivery::reliable),
      owed_(reliable_ ? alignment : frame_size(max_unreliable_message)) {}

void FrameWriter::start(Operation& op) noexcept {
  if (!reliable_) return send_or_drop(op);
  if (!idle() || broken_ || op.size > flat_limit) {
    const bool was_empty = queue_.empty();
    queue_.push(op);
    if (was_empty) write_some();
    return;
  }
  // The system call leaves little of this code in the CPU's caches, so a short message runs as little as it can.
  alignas(alignment) FlatFrame storage;
  const std::span<const std::byte> frame = flatten(op, storage);
  const std::size_t count = written(os::send_some(socket_, frame));
  if (count == frame.size()) return finish(op, Route::direct);
  queue_.push(op);
  header_done_ = std::min(count, FrameHeader::wire_size);
  piece_done_ = count - header_done_;
}

void FrameWriter::send_or_drop(Operation& op) noexcept {
  progress();
  if (owes()) {
    ++tally_.dropped;
    return finish(op, Route::none);
  }
  flatten(op, owed_.grow(frame_size(op.size)));
  write_owed();
  finish(op, Route::buffered);
}

void FrameWriter::finish(Operation& op, Route route) noexcept {
  ++tally_.sent;
  op.finish(Status::ok, op.size, route);
}

bool FrameWriter::write_some() noexcept {
  std::size_t total = 0;
  while (!idle() && !broken_ && total < bytes_per_turn) {
    const std::size_t count = owes() ? write_owed() : write_front();
    if (count == 0) break;
    total += count;
  }
  return total != 0;
}

std::size_t FrameWriter::write_owed() noexcept {
  static constexpr std::array<std::byte, 16384> zeros{};
  if (!owed_.empty()) return owed_.take(written(os::send_some(socket_, owed_.data()))).size();
  if (owed_zeros_ != 0) {
    const std::size_t count =
        written(os::send_some(socket_, std::span(zeros).first(std::min(owed_zeros_, zeros.size()))));
    owed_zeros_ -= count;
    return count;
  }
  const std::size_t count = written(os::send_some(socket_, std::span(&mark_withdrawn, 1)));
  owes_withdrawal_ = count == 0;
  return count;
}

std::size_t FrameWriter::write_front() noexcept {
  const Operation& op = queue_.front();
  const std::size_t piece = piece_size(op.size - piece_start_);
  const std::size_t with_trailer = piece + trailer_size(op.size, piece);
  std::size_t count = 0;
  if (op.size <= flat_limit) {
    alignas(alignment) FlatFrame frame;
    count = written(os::send_some(socket_, flatten(op, frame).subspan(header_done_ + piece_done_)));
  } else {
    const std::size_t payload_done = std::min(piece_done_, piece);
    PaddedHeader header;
    Pieces pieces;
    pieces.add(header_of(op, header).subspan(header_done_));
    std::size_t ready = piece;
    if (op.stage == nullptr) {
      pieces.add(op.blocks, piece_start_ + payload_done, piece - payload_done);
    } else if (payload_done != piece) {
      const std::span<const std::byte> bytes = op.stage->ready(piece_start_ + payload_done);
      starved_ = bytes.empty();
      if (starved_) return 0;
      ready = std::min(piece, payload_done + bytes.size());
      pieces.add(bytes.first(ready - payload_done));
    }
    if (ready == piece) pieces.add(trailer(with_trailer - std::max(piece_done_, piece)));
    count = written(os::send_some(socket_, pieces.list()));
  }

  const std::size_t of_header = std::min(count, header_size(op.size) - header_done_);
  header_done_ += of_header;
  piece_done_ += count - of_header;
  if (piece_done_ == with_trailer) {
    piece_start_ += piece;
    piece_done_ = 0;
    if (piece_start_ == op.size) {
      header_done_ = piece_start_ = 0;
      finish(queue_.pop(), Route::direct);
    }
  }
  return count;
}

std::size_t FrameWriter::written(ssize_t count) noexcept {
  if (count >= 0) return static_cast<std::size_t>(count);
  broken_ = !os::would_block(errno);
  return 0;
}

bool FrameWriter::cancel(Operation& op) noexcept {
  starved_ = false;
  if (!queue_.empty() && &queue_.front() == &op && header_done_ != 0) {
    PaddedHeader header;
    owed_.append(header_of(op, header).subspan(header_done_));
    const std::size_t piece = piece_size(op.size - piece_start_);
    owed_zeros_ = piece + trailer_size(op.size, piece) - 1 - piece_done_;
    owes_withdrawal_ = true;
    header_done_ = piece_start_ = piece_done_ = 0;
  }
  return queue_.remove(op);
}

bool FrameWriter::finish_all(Status status) noexcept {
  broken_ = true;
  return queue_.finish_all(status);
}

}  // namespace hetcomm::detail::tcp
