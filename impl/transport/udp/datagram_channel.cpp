#include "transport/udp/datagram_channel.hpp"

#include <linux/sock_diag.h>

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

// Up to this size, copying a datagram through one piece costs less than having the kernel walk a list.
constexpr std::size_t flat_limit = 8192;
using FlatDatagram = std::array<std::byte, sizeof(std::uint32_t) + flat_limit>;

// Room for a burst. The kernel grants at most net.core.rmem_max.
constexpr int receive_buffer = 4 << 20;

}  // namespace

DatagramChannel::DatagramChannel(os::Fd socket) : Channel({.polls_per_check = 4}), socket_(std::move(socket)) {
  os::set_option(socket_.get(), SOL_SOCKET, SO_RCVBUF, receive_buffer);
}

DatagramChannel::DatagramChannel(os::Fd socket, Lifeline lifeline) : DatagramChannel(std::move(socket)) {
  lifeline_.emplace(std::move(lifeline));
  os::allow_sleeping_in_receive(socket_.get());
}

DatagramChannel::DatagramChannel(os::Fd socket, std::optional<os::SocketAddress> destination)
    : DatagramChannel(std::move(socket)) {
  destination_ = destination;
  answers_ = !destination;
  const os::SocketAddress here = os::SocketAddress::local_of(socket_.get());
  if (answers_ && here.text() == os::SocketAddress::wildcard(here.family(), here.port()).text()) {
    reply_source_.emplace(socket_.get(), here.family());
  }
}

[[gnu::flatten]] void DatagramChannel::start_send(Operation& op) noexcept {
  if (const Status end = status(); end != Status::ok) return op.finish(end);
  if (answers_ && !destination_) return op.finish(Status::invalid_argument);
  sends_.push(op);
  send_one();
  if (lifeline_) lifeline_->check_if_due();
}

void DatagramChannel::start_recv(Operation& op) noexcept {
  ended_ == Status::ok ? receives_.push(op) : op.finish(ended_);
}

[[gnu::flatten]] bool DatagramChannel::progress() noexcept {
  bool moved = false;
  while (!sends_.empty() && send_one()) moved = true;
  // One at a time: somebody may be waiting for it, and another read would most likely find nothing.
  if (!receives_.empty() && receive_one(MSG_DONTWAIT)) return true;
  if (const Status verdict = status(); verdict != Status::ok && ended_ == Status::ok) {
    if (receives_.empty()) return sends_.finish_all(verdict) || moved;
    lifeline_->count_lost();
    end(verdict);
    return true;
  }
  return moved;
}

bool DatagramChannel::send_one() noexcept {
  ssize_t count = write_datagram(sends_.front());
  // That was the news of an earlier datagram, and it stopped this one.
  if (count < 0 && errno == ECONNREFUSED) count = write_datagram(sends_.front());
  if (count < 0 && os::would_block(errno)) return false;

  // Towards a hetcomm peer any other refusal is a loss: the lifeline tells whether the peer is gone.
  Operation& op = sends_.pop();
  if (count < 0 && errno != ENOBUFS && errno != ECONNREFUSED && !lifeline_) {
    op.finish(Status::failed);
    return true;
  }
  ++tally().sent;
  tally().dropped += count < 0 ? 1 : 0;
  op.finish(Status::ok, op.size, count < 0 ? Route::none : Route::direct);
  return true;
}

ssize_t DatagramChannel::write_datagram(const Operation& op) noexcept {
  sockaddr* const to = destination_ ? destination_->get() : nullptr;
  const socklen_t to_size = destination_ ? destination_->size : 0;
  alignas(64) FlatDatagram flat;
  WireWriter{flat}(op.note);
  if (op.size <= flat_limit && !reply_source_) {
    gather(op.blocks, 0, std::span(flat).subspan(header_size(), op.size));
    return ::sendto(socket_.get(), flat.data(), header_size() + op.size, MSG_DONTWAIT | MSG_NOSIGNAL, to, to_size);
  }
  Pieces pieces;
  pieces.add(std::span(flat).first(header_size()));
  pieces.add(op.blocks, 0, op.size);
  msghdr message{to, to_size, pieces.list().data(), pieces.list().size()};
  if (reply_source_) reply_source_->apply(message);
  return ::sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool DatagramChannel::receive_one(int flags) noexcept {
  std::uint32_t note = 0;
  const ssize_t count = read_datagram(receives_.front(), note, flags | MSG_TRUNC);  // So the count is the true length.
  // Any other error is the news of a datagram that this side sent, and reading it has cleared it.
  if (count < 0) return !os::would_block(errno);
  if (const auto size = static_cast<std::size_t>(count); size >= header_size()) {
    receives_.front().number = tally().received++;
    receives_.pop().deliver(size - header_size(), note, Route::direct);
  }
  return true;
}

ssize_t DatagramChannel::read_datagram(const Operation& op, std::uint32_t& note, int flags) noexcept {
  std::optional<os::SocketAddress> sender;
  if (answers_) sender.emplace();
  sockaddr* const from = sender ? sender->get() : nullptr;
  alignas(64) FlatDatagram flat;
  ssize_t count = 0;
  if (op.size <= flat_limit && !reply_source_) {
    count =
        ::recvfrom(socket_.get(), flat.data(), header_size() + op.size, flags, from, sender ? &sender->size : nullptr);
    if (const auto size = static_cast<std::size_t>(count); count > 0 && size > header_size()) {
      scatter(op.blocks, 0, std::span(flat).subspan(header_size(), std::min(size - header_size(), op.size)));
    }
  } else {
    Pieces pieces;
    pieces.add(std::span(flat).first(header_size()));
    pieces.add(op.blocks, 0, op.size);
    msghdr message{from, sender ? sender->size : 0, pieces.list().data(), pieces.list().size()};
    if (reply_source_) reply_source_->expect(message);
    count = ::recvmsg(socket_.get(), &message, flags);
    if (reply_source_ && count >= 0) reply_source_->learn(message);
    if (sender) sender->size = message.msg_namelen;
  }
  if (count >= 0 && sender) destination_ = sender;
  if (count >= static_cast<ssize_t>(sizeof(note)) && lifeline_) WireReader{flat}(note);
  return count;
}

Result DatagramChannel::peek() noexcept {
  if (ended_ != Status::ok) return {ended_};
  if (!receives_.empty()) return {Status::timed_out};
  const Status end = status();
  std::array<std::byte, sizeof(std::uint32_t)> header{};
  const ssize_t count = ::recv(socket_.get(), header.data(), header_size(), MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
  if (count >= static_cast<ssize_t>(header_size())) {
    Result next{.bytes = static_cast<std::size_t>(count) - header_size()};
    WireReader{header}(next.note);
    return next;
  }
  if (count >= 0) ::recv(socket_.get(), nullptr, 0, MSG_DONTWAIT);  // A receive would drop it too.
  return {end != Status::ok && count < 0 && os::would_block(errno) ? end : Status::timed_out};
}

void DatagramChannel::acknowledge(std::uint64_t delivered) noexcept {
  if (lifeline_) lifeline_->acknowledge(delivered);
}

void DatagramChannel::check_liveness() noexcept {
  if (lifeline_) lifeline_->check_liveness();
}

bool DatagramChannel::sleep_in_receive() noexcept {
  if (!lifeline_ || status() != Status::ok || !sends_.empty() || receives_.empty()) return false;
  receive_one(0);
  return true;
}

bool DatagramChannel::arm(os::PollSet& set, bool peeking) noexcept {
  const int events = (receives_.empty() && !peeking ? 0 : POLLIN) | (sends_.empty() ? 0 : POLLOUT);
  if (events != 0) set.watch(socket_.get(), events);
  if (lifeline_) lifeline_->arm(set);
  return events == 0 || status() == Status::ok;
}

Status DatagramChannel::status() noexcept { return ended_ == Status::ok && lifeline_ ? lifeline_->verdict() : ended_; }

Report DatagramChannel::report() noexcept {
  if (pollfd waiting{socket_.get(), POLLIN, 0};
      lifeline_ && ended_ == Status::ok && !os::poll_until({&waiting, 1}, {})) {
    lifeline_->count_lost();
  }
  Report report = lifeline_ ? lifeline_->report() : Report{own_tally_};
  // The peer's count is exact but late, and third parties have none. The kernel's own shows a full queue at once.
  std::array<std::uint32_t, SK_MEMINFO_VARS> counts{};
  socklen_t size = sizeof counts;
  if (ended_ != Status::closed && ::getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, counts.data(), &size) == 0) {
    report.lost = std::max<std::uint64_t>(report.lost, counts[SK_MEMINFO_DROPS]);
  }
  return report;
}

void DatagramChannel::say_goodbye() noexcept {
  if (lifeline_) lifeline_->say_goodbye();
}

void DatagramChannel::hang_up() noexcept {
  if (!lifeline_) return;
  lifeline_->hang_up();
  ::shutdown(socket_.get(), SHUT_RD);  // Ends a sleep_in_receive.
}

void DatagramChannel::end(Status status) noexcept {
  ended_ = status;
  sends_.finish_all(status);
  receives_.finish_all(status);
}

}  // namespace hetcomm::detail
