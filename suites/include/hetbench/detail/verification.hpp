// An untimed trial of a connection, in which every byte of every message is checked.
//
// The suites check only a slice's last messages in full, and trust each message's first byte to steer them. A new
// contender that spoils that byte, or only some messages, would hang there or go unnoticed.
#pragma once

#include <thread>

#include "performance/channel.hpp"

namespace hetbench::detail {

/// The sides take turns to send a burst of one window. A message's first byte is its place in the burst, plus
/// `last_mark` in the last round. Its other bytes depend on the sender, the round and that byte.
template <MessageConnection Connection>
class Verification {
 public:
  Verification(auto& stack, const Site& site)
      : site_(site), layout_{site.slice.size, window_for(site.slice.size)}, connection_(stack, {layout_, layout_}) {
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) connection_.post_recv(slot);
  }

  /// Collective. Throws for the first message that is wrong.
  void run() {
    site_.peers.barrier();
    const Clock clock = Clock::get();
    const Ticks end = clock.after(std::chrono::milliseconds(5));
    for (bool last = false; !last; ++round_) {
      if (site_.rank == 0) {
        // Where messages may be lost, the other side might never learn that a later round is the last.
        last = connection_.lossy() || clock.now() >= end;
        send_burst(last);
        receive_burst();
      } else {
        last = receive_burst();
        send_burst(last);
      }
    }
  }

 private:
  [[nodiscard]] Bytes box(std::byte* boxes, std::size_t slot) const {
    return {boxes + slot * layout_.stride(), layout_.size};
  }
  [[nodiscard]] std::uint64_t key(std::size_t sender, Mark mark) const {
    return mix(mix(mix(site_.slice.seed, sender), round_), mark);
  }

  void send_burst(bool last) {
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) {
      const auto mark = static_cast<Mark>(slot + (last ? last_mark : 0));
      const Bytes message = box(connection_.outboxes(), slot);
      fill_pattern(message, key(site_.rank, mark));
      message[0] = std::byte{mark};
      connection_.start_send(slot);
      if (!Connection::has_requests) take_back(slot);
    }
    for (std::size_t slot = 0; Connection::has_requests && slot < layout_.slots; ++slot) take_back(slot);
  }

  /// A send that is over while the library still reads its buffer would save a copy that every real program pays for.
  void take_back(std::size_t slot) {
    connection_.wait_send(slot);
    std::ranges::fill(box(connection_.outboxes(), slot), reused);
  }

  /// Returns whether this round is the last.
  bool receive_burst() {
    // Holding back lets the sender overwrite what it has sent before this side looks.
    if (round_ == 0) std::this_thread::sleep_for(std::chrono::microseconds(500));
    Mark mark = last_mark;
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) {
      if (!connection_.lossy()) {
        connection_.wait_recv(slot);
      } else if (!connection_.wait_recv_for(slot, loss_patience)) {
        break;
      }
      const ConstBytes message = latest_message(connection_, box(connection_.inboxes(), slot));
      mark = static_cast<Mark>(message[0]);
      check(message, mark, slot);
      connection_.post_recv(slot);
    }
    return mark >= last_mark;
  }

  void check(ConstBytes message, Mark mark, std::size_t slot) const {
    const auto number = [&] { return ", in message " + std::to_string(round_ * layout_.slots + slot + 1); };
    constexpr std::size_t telling = 7;  // So many bytes of a pattern are never all alike.
    if (message.size() > telling && std::ranges::count(message.last(telling), reused) == telling) {
      throw std::runtime_error("wrong data" + number() + ": the send had ended, but the library still read its buffer");
    }
    if (!connection_.lossy() && mark % marks != slot) {
      throw std::runtime_error("wrong data at byte 0 of " + std::to_string(message.size()) + number() +
                               ": it was spoiled, or one was lost, repeated or out of order");
    }
    try {
      check_pattern(message, key(1 - site_.rank, mark), 1);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(error.what() + number());
    }
  }

  static constexpr std::byte reused{0xee};

  const Site& site_;
  Layout layout_;
  Connection connection_;
  std::size_t round_ = 0;
};

}  // namespace hetbench::detail
