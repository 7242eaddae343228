// The calls of DatagramChannel that receive.
#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/system.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

// A peer that sends only what is no message must not keep a call from returning.
constexpr int most_passed_over = 1024;

/// Any other error is the news of a datagram that this side sent, and reading it has cleared it.
bool has_found_something(ssize_t count) noexcept { return count >= 0 || !os::would_block(errno); }

}  // namespace

void DatagramChannel::start_recv(Operation& op) noexcept {
  if (ended_ != Status::ok) return op.finish(ended_);
  receives_.push(op);
  // A message may change where held datagrams go.
  if (!incoming_.empty() && !(answers_ && burst_.is_holding())) deliver_from_batch();
}

bool DatagramChannel::sleep_in_receive() noexcept {
  if (!lifeline_ || status() != Status::ok || !sends_.empty() || burst_.is_holding() || receives_.empty()) return false;
  receive(0);
  return true;
}

// One read at a time: somebody may be waiting for it, and another would most likely find nothing.
[[gnu::flatten]] bool DatagramChannel::receive(int flags) noexcept {
  if (!incoming_.is_on()) {
    // MSG_TRUNC makes the count the true length.
    if (receives_.front().overflow != nullptr) [[unlikely]] {
      const ssize_t length = ::recv(socket_.get(), nullptr, 0, flags | MSG_PEEK | MSG_TRUNC);
      if (length < 0) return has_found_something(length);
      receives_.front().make_room(static_cast<std::size_t>(length));
    }
    const bool is_flat = receives_.front().size <= flat_limit;
    return is_flat ? receive_flat(flags | MSG_TRUNC) : receive_in_place(flags | MSG_TRUNC);
  }
  if (incoming_.empty() && !read_batch(flags)) return false;
  deliver_from_batch();
  return true;
}

bool DatagramChannel::receive_flat(int flags) noexcept {
  alignas(64) FlatDatagram flat;
  const std::size_t room = std::max(header_size() + receives_.front().size, sizeof(Hello));
  const ssize_t count = ::recv(socket_.get(), flat.data(), room, flags);
  const bool has_found = has_found_something(count);
  if (const auto size = static_cast<std::size_t>(count); count >= 0) deliver({flat.data(), std::min(size, room)}, size);
  incoming_.note_read(count);
  return has_found;
}

[[gnu::noinline]] bool DatagramChannel::receive_in_place(int flags) noexcept {
  const Operation& op = receives_.front();
  Hello start{};
  Pieces pieces;
  pieces.add(std::span(start).first(header_size()));
  pieces.add(op.blocks, 0, op.size);
  const ssize_t count = os::receive_some(socket_.get(), pieces.list(), flags);
  const bool has_found = has_found_something(count);
  if (const auto size = static_cast<std::size_t>(count); count >= 0) {
    if (lifeline_ && size == start.size()) gather(op.blocks, 0, std::span(start).subspan(header_size()));
    if (is_message(start.data(), size)) complete_receive(start.data(), size);
  }
  incoming_.note_read(count);
  return has_found;
}

[[gnu::noinline]] bool DatagramChannel::read_batch(int flags) noexcept {
  msghdr message = heard_.to_receive();
  if (!answers_) message.msg_name = nullptr;
  const ssize_t count = incoming_.read(message, flags);
  if (count >= 0 && answers_) heard_.keep(message);
  return has_found_something(count);
}

void DatagramChannel::deliver_from_batch() noexcept {
  for (; !incoming_.empty() && !receives_.empty(); incoming_.pop())
    deliver(incoming_.front(), incoming_.front().size());
}

void DatagramChannel::deliver(std::span<const std::byte> start, std::size_t size) noexcept {
  if (!is_message(start.data(), size)) return;
  Operation& op = receives_.front();
  op.make_room(size - header_size());
  scatter(op.blocks, 0, start.subspan(header_size(), std::min(start.size() - header_size(), op.size)));
  complete_receive(start.data(), size);
}

void DatagramChannel::complete_receive(const std::byte* header, std::size_t size) noexcept {
  std::uint32_t note = 0;
  if (lifeline_) WireReader{std::span(header, sizeof note)}(note);
  if (answers_) route_ = heard_;
  receives_.front().number = tally().received++;
  receives_.pop().deliver(size - header_size(), note, Route::direct);
}

bool DatagramChannel::is_message(const std::byte* start, std::size_t size) const noexcept {
  if (size != sizeof(Hello) || !meeting_) return size >= header_size();
  Hello datagram;
  std::memcpy(datagram.data(), start, datagram.size());
  return !meeting_->is_hello(datagram);
}

std::optional<Result> DatagramChannel::next_message() noexcept {
  for (int passed_over = 0; passed_over < most_passed_over; ++passed_over) {
    Hello peeked{};
    const std::byte* start = peeked.data();
    std::size_t size = 0;
    if (incoming_.is_on()) {
      if (incoming_.empty() && !read_batch(MSG_DONTWAIT)) break;
      if (incoming_.empty()) continue;
      start = incoming_.front().data();
      size = incoming_.front().size();
    } else {
      const ssize_t count = ::recv(socket_.get(), peeked.data(), peeked.size(), MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
      if (!has_found_something(count)) break;
      if (count < 0) continue;
      size = static_cast<std::size_t>(count);
    }
    if (is_message(start, size)) {
      Result next{.bytes = size - header_size()};
      if (lifeline_) WireReader{std::span(start, sizeof next.note)}(next.note);
      return next;
    }
    incoming_.is_on() ? incoming_.pop() : void(::recv(socket_.get(), nullptr, 0, MSG_DONTWAIT));
  }
  return std::nullopt;
}

Result DatagramChannel::peek() noexcept {
  if (ended_ != Status::ok) return {ended_};
  if (!receives_.empty()) return {Status::timed_out};
  const Status end = status();
  return next_message().value_or(Result{end != Status::ok ? end : Status::timed_out});
}

}  // namespace hetcomm::detail
