#include "transport/tcp/frame_reader.hpp"

#include "core/blocks.hpp"
#include "core/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::tcp {
namespace {

// Reading ahead saves system calls on short messages, and costs a copy on long ones, so it is short for a long receive.
constexpr std::size_t long_read_ahead = std::size_t{32} << 10;
constexpr std::size_t short_read_ahead = 2048;

}  // namespace

FrameReader::FrameReader(int socket, std::uint64_t max_message)
    : socket_(socket), max_message_(max_message), ahead_(long_read_ahead + 3 * alignment) {}

void FrameReader::start(Operation& op) noexcept {
  queue_.push(op);
  parse();
}

bool FrameReader::cancel(Operation& op) noexcept {
  const bool current = !idle() && &queue_.front() == &op;
  return queue_.remove(op) && (!current || message_.detach(op, Route::direct));
}

bool FrameReader::read_some() noexcept {
  bool moved = parse();
  for (std::size_t total = 0; !idle() && stream_ == Stream::open && total < bytes_per_turn;) {
    const Operation* const before = &queue_.front();
    const std::size_t count = read_once();
    if (count == 0) break;
    total += count;
    parse();
    moved = true;
    // Somebody may be waiting for what has just finished, and another read would most likely find nothing.
    if (!idle() && &queue_.front() != before) break;
  }
  return moved;
}

std::size_t FrameReader::read_once() noexcept {
  const Operation& op = queue_.front();
  std::span<std::byte> ahead = ahead_.room(long_read_ahead);
  const std::size_t direct = message_.active() ? std::min<std::uint64_t>(piece_left_, message_.direct_room(op)) : 0;
  if (op.size > long_read_ahead && (direct != 0 || piece_left_ == 0)) ahead = ahead.first(short_read_ahead);

  ssize_t result = 0;
  if (direct == 0) {
    result = os::receive_some(socket_, ahead);
  } else {
    Pieces pieces;
    message_.list_room(op, direct, pieces);
    pieces.add(ahead);
    result = os::receive_some(socket_, pieces.list());
  }
  if (result <= 0) {
    if (result == 0 || !os::would_block(errno)) stream_ = Stream::ended;
    return 0;
  }
  const auto count = static_cast<std::size_t>(result);
  const std::size_t in_place = std::min(count, direct);
  message_.advance(op, in_place);
  piece_left_ -= in_place;
  ahead_.grow(count - in_place);
  return count;
}

bool FrameReader::parse() noexcept {
  const std::size_t had = ahead_.size();
  while (!idle() && !ahead_.empty() && stream_ != Stream::garbled) {
    if (!message_.active()) {
      if (!parse_header()) break;
    } else if (piece_left_ != 0) {
      const auto bytes = ahead_.take(std::min(piece_left_, ahead_.size()));
      message_.append(queue_.front(), bytes);
      piece_left_ -= bytes.size();
    } else if (!parse_trailer()) {
      break;
    }
  }
  return ahead_.size() != had;
}

bool FrameReader::parse_header() noexcept {
  if (ahead_.size() < FrameHeader::wire_size) return false;
  const auto header = decode<FrameHeader>(ahead_.data());
  if (ahead_.size() < header_size(header.length)) return false;
  ahead_.take(header_size(header.length));
  if (header.length > max_message_) stream_ = Stream::garbled;
  message_.begin(header.length, header.note);
  begin_piece();
  return true;
}

void FrameReader::begin_piece() noexcept {
  piece_left_ = piece_size(message_.remaining());
  trailer_size_ = trailer_size(message_.received() + message_.remaining(), piece_left_);
}

bool FrameReader::parse_trailer() noexcept {
  if (ahead_.size() < trailer_size_) return false;
  const std::byte mark = ahead_.take(trailer_size_).back();
  if (mark != mark_good && mark != mark_withdrawn) {
    stream_ = Stream::garbled;
  } else if (mark == mark_good && message_.remaining() != 0) {
    begin_piece();
  } else if (mark == mark_good && message_.wanted()) {
    message_.deliver(queue_.pop(), Route::direct);
  } else {
    message_.reset();
  }
  return true;
}

}  // namespace hetcomm::detail::tcp
