#include "transport/tcp/frame_reader.hpp"

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::tcp {
namespace {

// Reading ahead saves system calls on short messages, and costs a copy on long ones, so it is short for a long receive.
constexpr std::size_t long_read_ahead = std::size_t{32} << 10;
constexpr std::size_t short_read_ahead = 2048;
// A read seldom brings this much, and a poll with one piece is cheaper.
constexpr std::size_t far_from_trailer = std::size_t{128} << 10;

}  // namespace

FrameReader::FrameReader(int socket, std::uint64_t max_message, Stats& tally)
    : socket_(socket), max_message_(max_message), tally_(tally), ahead_(long_read_ahead + 3 * alignment) {}

void FrameReader::start(Operation& op) noexcept {
  queue_.push(op);
  if (!ahead_.empty()) parse();
}

bool FrameReader::cancel(Operation& op) noexcept {
  using enum Reassembly::Detached;
  const Reassembly::Detached outcome = queue_.first() == &op ? message_.detach(op) : yes;
  if (outcome == hopeless) stream_ = Stream::out_of_memory;
  if (outcome == truncated) {
    op.number = tally_.received;  // It is counted at its end, since the sender may yet withdraw it.
    message_.disown(queue_.pop(), Route::direct);
  }
  return outcome == yes && queue_.remove(op);
}

void FrameReader::discard() noexcept {
  if (stream_ == Stream::open) count_of(os::discard_received(socket_));
}

Operation& FrameReader::take_receive() noexcept {
  queue_.front().number = tally_.received++;
  return queue_.pop();
}

[[gnu::flatten]] bool FrameReader::read_some() noexcept {
  bool moved = !ahead_.empty() && parse();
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

bool FrameReader::sleep_in_receive() noexcept {
  if (idle() || stream_ != Stream::open || message_.active() || !ahead_.empty() || last_was_long_) return false;
  const std::span<std::byte> room = ahead_.room(long_read_ahead).first(flat_limit + 2 * alignment);
  ahead_.grow(count_of(os::receive_or_sleep(socket_, room)));
  parse();
  return true;
}

std::size_t FrameReader::count_of(ssize_t result) noexcept {
  if (result > 0) return static_cast<std::size_t>(result);
  if (result == 0 || !os::would_block(errno)) stream_ = Stream::ended;
  return 0;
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
    if (direct < far_from_trailer) pieces.add(ahead);
    result = os::receive_some(socket_, pieces.list());
  }
  const std::size_t count = count_of(result);
  if (count == 0) return 0;
  const std::size_t in_place = std::min(count, direct);
  message_.advance(op, in_place);
  piece_left_ -= in_place;
  ahead_.grow(count - in_place);
  return count;
}

bool FrameReader::parse() noexcept {
  const std::size_t had = ahead_.size();
  while (!idle() && !ahead_.empty() && stream_ <= Stream::ended) {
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

/// The short way, for a frame that is all here and fits in one block.
bool FrameReader::parse_whole(const FrameHeader& header) noexcept {
  Operation& op = queue_.front();
  if (header.length > std::min<std::uint64_t>(op.size, flat_limit) || op.only == nullptr || op.stage != nullptr)
    return false;
  const std::size_t size = frame_size(header.length);
  if (ahead_.size() < size || ahead_.data()[size - 1] != mark_good) return false;
  move_bytes(op.only, ahead_.take(size).data() + FrameHeader::wire_size, header.length);
  take_receive().deliver(header.length, header.note, Route::direct);
  return true;
}

bool FrameReader::parse_header() noexcept {
  if (ahead_.size() < FrameHeader::wire_size) return false;
  const auto header = decode<FrameHeader>(ahead_.data());
  last_was_long_ = header.length > long_read_ahead;
  if (parse_whole(header)) return true;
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
    message_.deliver(take_receive(), Route::direct);
  } else {
    tally_.received += mark == mark_good ? 1 : 0;
    message_.reset();
  }
  return true;
}

}  // namespace hetcomm::detail::tcp
