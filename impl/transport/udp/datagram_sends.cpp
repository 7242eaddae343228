// The calls of DatagramChannel that send.
#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/system.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {

[[gnu::flatten]] void DatagramChannel::start_send(Operation& op) noexcept {
  if (const Status end = status(); end != Status::ok) return op.finish(end);
  if (answers_ && route_.peer.size == 0) return op.finish(Status::invalid_argument);
  const auto may_hold = [&] {
    return (coalesces_ || !op.blocking) && !lacks_room_ && outgoing_.takes(header_size() + op.size);
  };
  if (!outgoing_.empty() && !may_hold()) push(Burst::Pusher::application);
  const Burst::Step step = sends_.empty() && may_hold() ? burst_.next() : Burst::Step::send;
  if (step == Burst::Step::send) {
    sends_.push(op);
    send_one();
    burst_.note_sent();
  } else {
    hold(op);
    if (step == Burst::Step::hold && !outgoing_.is_full()) return;
    push(Burst::Pusher::application);
  }
  if (lifeline_) lifeline_->check_if_due();
}

void DatagramChannel::hold(Operation& op) noexcept {
  if (outgoing_.empty()) held_route_ = route_;
  const std::span<std::byte> datagram = outgoing_.add(header_size() + op.size);
  if (lifeline_) WireWriter{datagram}(op.note);
  gather(op.blocks, 0, datagram.subspan(header_size()));
  coalesces_ ? finish_send(op, 0, Route::buffered) : held_.push(op);
}

[[gnu::noinline]] bool DatagramChannel::push(Burst::Pusher pusher) noexcept {
  if (!burst_.is_holding()) return true;
  while (!outgoing_.empty() && status() == Status::ok) {
    const auto [datagrams, error] = outgoing_.send(held_route_.to_send());
    lacks_room_ = datagrams == 0;
    if (lacks_room_) return false;
    if (coalesces_ && error != 0) {
      tally().dropped += datagrams;
      dropped_late_ += datagrams;
    }
    for (std::size_t left = coalesces_ ? 0 : datagrams; left != 0; --left)
      finish_send(held_.pop(), error, Route::direct);
  }
  burst_.note_pushed(pusher);
  return true;
}

bool DatagramChannel::advance_sends() noexcept {
  bool moved = burst_.is_holding() && push(Burst::Pusher::application);
  while (!sends_.empty() && send_one()) moved = true;
  return moved;
}

bool DatagramChannel::send_one() noexcept {
  if (!outgoing_.empty()) return false;
  ssize_t count = write_datagram(sends_.front());
  // That was the news of an earlier datagram, and it stopped this one.
  if (count < 0 && errno == ECONNREFUSED) count = write_datagram(sends_.front());
  if (count < 0 && os::would_block(errno)) return false;
  finish_send(sends_.pop(), count < 0 ? errno : 0, Route::direct);
  return true;
}

void DatagramChannel::finish_send(Operation& op, int error, Route route) noexcept {
  // Towards a hetcomm peer any refusal is a loss: the lifeline tells whether the peer is gone.
  if (error != 0 && error != ENOBUFS && error != ECONNREFUSED && !lifeline_) return op.finish(Status::failed);
  ++tally().sent;
  tally().dropped += error != 0 ? 1 : 0;
  op.finish(Status::ok, op.size, error != 0 ? Route::none : route);
}

ssize_t DatagramChannel::write_datagram(const Operation& op) noexcept {
  msghdr message = route_.to_send();
  alignas(64) FlatDatagram flat;
  WireWriter{flat}(op.note);
  if (op.size <= flat_limit && !needs_control_) {
    gather(op.blocks, 0, std::span(flat).subspan(header_size(), op.size));
    return ::sendto(socket_.get(), flat.data(), header_size() + op.size, MSG_DONTWAIT | MSG_NOSIGNAL,
                    static_cast<const sockaddr*>(message.msg_name), message.msg_namelen);
  }
  Pieces pieces;
  pieces.add(std::span(flat).first(header_size()));
  pieces.add(op.blocks, 0, op.size);
  message.msg_iov = pieces.list().data();
  message.msg_iovlen = pieces.list().size();
  return ::sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace hetcomm::detail
