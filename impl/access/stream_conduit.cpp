#include "access/stream_conduit.hpp"

#include "access/records.hpp"
#include "base/blocks.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

// Up to this size, copying a payload costs less than a system call of its own.
constexpr std::size_t copy_limit = std::size_t{16} << 10;
// The backlog is sent when it has grown to this, and takes no more until it has shrunk.
constexpr std::size_t batch_bytes = std::size_t{60} << 10;
constexpr std::size_t read_ahead_bytes = std::size_t{32} << 10;
// Behind a long payload another is likely, of which only the header should be read ahead.
constexpr std::size_t short_read_ahead = 256;

// A sweep costs some ten microseconds, so many sweepers go more slowly, to leave the CPU to the application.
std::atomic<int> busy_sweepers{0};  // Relaxed: only a hint.

std::chrono::microseconds sweep_interval(int sweepers) noexcept {
  return std::chrono::microseconds(250) * std::clamp(sweepers, 4, 80);
}

}  // namespace

SocketStream::SocketStream(os::Fd socket)
    : AccessStream(std::move(socket)),
      in_(read_ahead_bytes),
      backlog_(batch_bytes + AccessRequest::wire_size + AccessStream::max_payload) {}

SocketStream::~SocketStream() {
  if (!sweeper_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stop(State::ended);
  }
  sweeper_woken_.notify_one();
  sweeper_.join();
}

std::size_t SocketStream::chunk_for(std::uint64_t /*size*/) const noexcept { return AccessStream::max_payload; }

std::size_t SocketStream::moved(ssize_t count) noexcept {
  if (count > 0) return static_cast<std::size_t>(count);
  if (count == 0 || !os::would_block(errno)) stop(State::ended);
  return 0;
}

void SocketStream::send_backlog() noexcept {
  if (!backlog_.empty() && state() == State::open) backlog_.take(moved(os::send_some(socket(), backlog_.data())));
}

bool SocketStream::has_room(std::size_t /*payload*/) noexcept {
  if (most_held_ >= batch_bytes) push();
  lacks_room_ = most_held_ >= batch_bytes;
  return !lacks_room_ && state() == State::open;
}

void SocketStream::put(std::span<const std::byte> header, const Payload& payload) noexcept {
  const std::scoped_lock lock(mutex_);
  add(header, payload);
}

void SocketStream::add(std::span<const std::byte> header, const Payload& payload) noexcept {
  (void)backlog_.room(header.size() + payload.size);
  backlog_.append(header);
  std::size_t sent = 0;
  if (payload.size > copy_limit) {
    Pieces pieces;
    pieces.add(backlog_.data());
    pieces.add(payload.blocks, payload.offset, payload.size);
    sent = moved(os::send_some(socket(), pieces.list()));
    sent -= backlog_.take(std::min(sent, backlog_.size())).size();
  }
  gather(payload.blocks, payload.offset + sent, backlog_.grow(payload.size - sent));
  most_held_ = backlog_.size();
}

void SocketStream::push() noexcept {
  if (most_held_ == 0) return;
  const std::scoped_lock lock(mutex_);
  send_backlog();
  most_held_ = backlog_.size();
}

bool SocketStream::can_post() noexcept try {
  if (!sweeper_.joinable()) sweeper_ = os::start_thread("hetcomm-sweep", [this] { sweep(); });
  return true;
} catch (const std::exception&) {
  return false;
}

void SocketStream::post(std::span<const std::byte> header, const Payload& payload) noexcept {
  std::unique_lock lock(mutex_);
  add(header, payload);
  if (backlog_.empty()) return;
  sweep_due_ = true;
  if (!std::exchange(sweeper_parked_, false)) return;
  lock.unlock();
  sweeper_woken_.notify_one();
}

void SocketStream::sweep() noexcept {
  std::unique_lock lock(mutex_);
  while (state() == State::open) {
    if (!std::exchange(sweep_due_, false) && backlog_.empty()) {
      sweeper_parked_ = true;
      sweeper_woken_.wait(lock);
    } else {
      sweeper_woken_.wait_for(lock, sweep_interval(busy_sweepers.fetch_add(1, std::memory_order_relaxed) + 1));
      busy_sweepers.fetch_sub(1, std::memory_order_relaxed);
      send_backlog();
    }
  }
}

void SocketStream::read_ahead() noexcept {
  push();
  if (state() == State::open) in_.grow(moved(os::receive_some(socket(), in_.room(read_ahead_bytes / 2))));
}

bool SocketStream::next(std::span<std::byte> header) noexcept {
  if (in_.size() < header.size()) read_ahead();
  if (in_.size() < header.size()) return false;
  std::ranges::copy(in_.take(header.size()), header.begin());
  return true;
}

std::size_t SocketStream::take(const Payload& payload) noexcept {
  if (in_.empty() && payload.size > copy_limit && !payload.blocks.empty() && state() == State::open) {
    push();
    Pieces pieces;
    pieces.add(payload.blocks, payload.offset, payload.size);
    pieces.add(in_.room(short_read_ahead).first(short_read_ahead));
    const std::size_t count = moved(os::receive_some(socket(), pieces.list()));
    return count - in_.grow(count - std::min(count, payload.size)).size();
  }
  if (in_.empty()) read_ahead();
  const auto bytes = in_.take(std::min(in_.size(), payload.size));
  scatter(payload.blocks, payload.offset, bytes);
  return bytes.size();
}

bool SocketStream::arm(os::PollSet& set, Interest interest) noexcept {
  if (state() != State::open) return true;
  if (lacks_room_ && has_room(0)) return false;
  push();
  const int events = (interest != Interest::none ? POLLIN : 0) | (lacks_room_ || most_held_ != 0 ? POLLOUT : 0);
  if (events != 0) set.watch(socket(), events);
  return true;
}

}  // namespace hetcomm::detail
