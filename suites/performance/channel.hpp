// The buffer rotation, touching and verification that every contender gets alike.
#pragma once

#include <optional>
#include <utility>

#include "performance/meter.hpp"
#include "performance/payload.hpp"
#include "performance/stack.hpp"

namespace hetbench {

/// The first byte of a message steers the peer, so that a slice can end on time and need no count agreed beforehand.
/// Values under `marks` are the suite's own.
using Mark = std::uint8_t;
inline constexpr Mark marks = 128;
inline constexpr Mark last_mark = marks;

/// How long an unreliable connection is waited for before a message is taken as lost.
inline constexpr nanoseconds loss_patience = std::chrono::milliseconds(50);

/// How long traffic runs before the timing starts. A fresh connection must fault in its rings, and TCP must grow its
/// buffers, or a short slice would charge a baseline for what a long-running program pays once.
inline nanoseconds warm_up(const Slice& slice) {
  return std::chrono::milliseconds(2) + nanoseconds(3 * std::min<std::size_t>(slice.size, 4 << 20));
}

/// A connection with all its receives posted and its payloads filled. With `claims`, messages are built where the
/// connection says.
template <MessageConnection Connection, bool claims = AlwaysClaiming<Connection>>
class Channel {
 public:
  template <class Stack>
  Channel(Stack& stack, const Site& site, const Layouts& layouts)
      : connection_(stack, layouts),
        site_(site),
        out_(connection_.outboxes(), layouts.out),
        in_(connection_.inboxes(), layouts.in),
        touch_(site.slice.touch) {
    for (std::size_t slot = 0; slot < layouts.out.slots; ++slot) {
      fill_pattern(out_.at(slot), key(site.rank, slot));
      out_.at(slot)[0] = {};
      if constexpr (DeviceAware<Connection>) connection_.store(slot);
    }
    for (std::size_t slot = 0; slot < layouts.in.slots; ++slot) connection_.post_recv(slot);
  }

  [[nodiscard]] bool lossy() const { return connection_.lossy(); }

  /// What the connection is, with no figures.
  Outcome description() {
    Outcome outcome;
    connection_.describe(outcome);
    if (lossy()) outcome.totals["lossy"] = 1;
    return outcome;
  }

  /// Collective. Waits until both sides are ready, and starts counting CPU time.
  void begin() {
    site_.peers.barrier();
    meter_.emplace(site_);
  }

  /// Starts a send from the next slot, once that is free.
  [[gnu::always_inline]] void send(Mark mark = 0) {
    // With a single slot, the answer would otherwise find no receive.
    if (in_.count == 1) [[unlikely]] {
      repost();
    }
    if constexpr (claims) {
      stamp(connection_.claim(out_.slot(claimed_++)), mark);
      connection_.send_claimed();
    } else {
      stamp(next_outbox(), mark);
      connection_.start_send(out_.slot(sent_++));
    }
  }

  /// Waits for the sends that were started.
  [[gnu::always_inline]] void settle() {
    while (settled_ != sent_) connection_.wait_send(out_.slot(settled_++));
  }

  /// Waits for the next message. Its slot is out of use until `repost`, which a suite can do off the critical path.
  [[gnu::always_inline]] Mark recv() {
    connection_.wait_recv(in_.slot(received_));
    return take();
  }
  std::optional<Mark> recv_for(nanoseconds patience) {
    if (!connection_.wait_recv_for(in_.slot(received_), patience)) return std::nullopt;
    return take();
  }
  /// As `recv`, but on an unreliable connection it gives up in time.
  [[gnu::always_inline]] std::optional<Mark> recv_unless_lost() {
    if (lossy()) return recv_for(loss_patience);
    return recv();
  }

  [[gnu::always_inline]] void repost() {
    while (reposted_ != received_) connection_.post_recv(in_.slot(reposted_++));
  }

  /// Sends each message's mark back, until the peer finishes.
  Outcome echo() {
    return echo([] {});
  }
  template <class AfterEach>
  Outcome echo(AfterEach after_each) {
    for (Mark mark = recv(); mark != last_mark; mark = recv()) {
      send(mark);
      settle();
      repost();
      after_each();
    }
    return answer_finish();
  }

  /// Ends the traffic with one freshly filled message each way, and verifies what has arrived.
  Outcome finish() {
    Outcome outcome = stop_counting();
    // The peer may have left after an answer that was lost, so silence at the end is no failure.
    for (int attempt = 0; attempt < 40; ++attempt) {
      send_last();
      std::optional<Mark> mark;
      do {
        repost();
        mark = recv_unless_lost();
      } while (mark && *mark != last_mark);
      if (mark) {
        outcome.totals["received"] = static_cast<double>(received_ - 1);
        verify();
        break;
      }
    }
    return outcome;
  }

  /// The other side of `finish`, for the rank that has just received `last_mark`.
  Outcome answer_finish() {
    Outcome outcome = stop_counting();
    outcome.totals["received"] -= 1;
    send_last();
    verify();
    return outcome;
  }

 private:
  struct Slots {
    Slots(std::byte* memory, const Layout& layout)
        : base(memory), size(layout.size), stride(layout.stride()), count(layout.slots) {}
    [[nodiscard]] std::size_t slot(std::size_t sequence) const { return sequence & (count - 1); }
    [[nodiscard]] Bytes at(std::size_t sequence) const { return {base + slot(sequence) * stride, size}; }
    std::byte* base;
    std::size_t size, stride, count;
  };

  [[gnu::always_inline]] Bytes next_outbox() {
    if (sent_ - settled_ == out_.count) connection_.wait_send(out_.slot(settled_++));
    return out_.at(sent_);
  }

  [[gnu::always_inline]] void stamp(Bytes payload, Mark mark) const {
    // A needless store would dirty the line, and stall the wider load that copies the payload.
    if (touch_) {
      produce(payload, mark);
    } else if (payload[0] != std::byte{mark}) {
      payload[0] = std::byte{mark};
    }
  }

  [[gnu::always_inline]] Mark take() {
    const ConstBytes payload = latest_message(connection_, in_.at(received_++));
    const auto mark = static_cast<Mark>(payload[0]);
    if (touch_ && mark != last_mark) consume(payload);
    return mark;
  }

  [[nodiscard]] std::uint64_t key(std::size_t rank, std::size_t slot) const {
    return mix(mix(site_.slice.seed, rank), slot);
  }

  Outcome stop_counting() {
    Outcome outcome;
    if (meter_) meter_->stop(outcome);
    connection_.describe(outcome);
    outcome.totals["sent"] = static_cast<double>(sent_ + claimed_);
    outcome.totals["received"] = static_cast<double>(received_);
    if (lossy()) outcome.totals["lossy"] = 1;
    return outcome;
  }

  void send_last() {
    const Bytes payload = next_outbox();
    fill_pattern(payload, ~key(site_.rank, 0));
    payload[0] = std::byte{last_mark};
    if constexpr (DeviceAware<Connection>) connection_.store(out_.slot(sent_));
    connection_.start_send(out_.slot(sent_++));
    settle();
  }

  /// Checks the last message, and those before it that still lie in the other slots.
  void verify() {
    const std::size_t peer = 1 - site_.rank;
    check_inbox(in_.slot(received_ - 1), ~key(peer, 0));
    // Touching and claiming leave no pattern, and an unreliable peer may be repeating its last message into any slot.
    if (touch_ || claims || ReceivingInPlace<Connection> || lossy()) return;
    for (std::size_t back = 2; back <= std::min(received_, in_.count); ++back) {
      const std::size_t slot = in_.slot(received_ - back);
      check_inbox(slot, key(peer, slot));
    }
  }

  void check_inbox(std::size_t slot, std::uint64_t pattern) {
    if constexpr (DeviceAware<Connection>) connection_.load(slot);
    check_pattern(latest_message(connection_, in_.at(slot)), pattern, 1);
  }

  Connection connection_;
  const Site& site_;
  Slots out_, in_;
  bool touch_;
  std::size_t sent_ = 0, settled_ = 0, claimed_ = 0, received_ = 0, reposted_ = 0;
  std::optional<Meter> meter_;
};

/// How many messages of a size may be in flight: enough to hide the acknowledgements, few enough to stay in cache.
inline std::size_t window_for(std::size_t size) {
  if (size > (std::size_t{16} << 20)) return 2;
  return std::clamp<std::size_t>(std::bit_floor((std::size_t{1} << 20) / size), 4, 128);
}

}  // namespace hetbench
