// Streams of messages: the `throughput`, `blocks` and `bidirectional` suites.
#pragma once

#include "performance/channel.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Ends a batch, which is half a window. With two batches in flight, a sender need not idle while one is answered.
inline constexpr Mark end_of_batch = 1;

/// Where messages may be lost, silence does not show that a queue is empty: the link may only be slow. The answer to a
/// fence does. One ends the warm-up and another the timing, and only what arrived between them counts.
inline constexpr Mark opening_fence = 2, closing_fence = 3;

/// Finds the longest step of a timed loop, from the readings of the clock that the loop takes anyway. If another
/// process took the CPU meanwhile, that is where it did so.
class StallFinder {
 public:
  explicit StallFinder(Ticks start = 0) : start_(start), last_(start) {}

  /// Returns `now`.
  [[gnu::always_inline]] Ticks end_step(Ticks now) {
    longest_ = std::max(longest_, now - last_);
    last_ = now;
    ++steps_;
    return now;
  }

  /// By how much the longest step exceeded the mean of the others.
  [[nodiscard]] Ticks stall() const { return steps_ < 2 ? 0 : longest_ - (last_ - start_ - longest_) / (steps_ - 1); }

 private:
  Ticks start_, last_, longest_ = 0;
  std::int64_t steps_ = 0;
};

struct Streamed {
  std::size_t messages = 0;
  double ns = 0;
  double stall_ns = 0;  ///< A part of `ns`; see StallFinder.

  void add_to(Outcome& outcome) const {
    outcome.totals["messages"] += static_cast<double>(messages);
    outcome.totals["timed_ns"] += ns;
    outcome.totals["stall_ns"] += stall_ns;
  }
};

template <class Channel>
[[gnu::always_inline]] inline void send_batch(Channel& channel, std::size_t batch) {
  for (std::size_t left = batch - 1; left != 0; --left) channel.send();
  channel.send(end_of_batch);
}

/// Rank 0 of a stream. It keeps two batches in flight, and the peer's answer to each ends in `end_of_batch`.
template <class Channel>
class StreamSender {
 public:
  StreamSender(Channel& channel, std::size_t batch) : channel_(channel), batch_(batch) {}

  /// With `both_ways`, the answers are batches too, and count.
  Outcome run(const Slice& slice, bool both_ways) {
    stream(warm_up(slice));
    if (channel_.lossy()) pass_fence(opening_fence);
    arrived_ = 0;
    missed_answer_ = false;
    const Ticks start = clock_.now();
    stalls_ = StallFinder(start);
    const std::size_t sent = stream(slice.duration);
    if (missed_answer_) pass_fence(closing_fence);
    const Ticks end = stalls_.end_step(clock_.now());
    const Streamed streamed{both_ways ? 2 * sent : sent, clock_.to_ns(end - start), clock_.to_ns(stalls_.stall())};
    Outcome outcome = channel_.finish();
    streamed.add_to(outcome);
    if (both_ways && channel_.lossy()) outcome.totals["arrived"] = static_cast<double>(arrived_);
    return outcome;
  }

 private:
  /// Sends batches until the time is up and the last is answered. Returns how many messages that was.
  std::size_t stream(nanoseconds duration) {
    const Ticks end = clock_.after(duration);
    std::size_t batches = 1;
    send_batch(channel_, batch_);
    do {
      send_batch(channel_, batch_);
      ++batches;
      missed_answer_ |= !await_mark(end_of_batch);
    } while (stalls_.end_step(clock_.now()) < end);
    missed_answer_ |= !await_mark(end_of_batch);
    return batches * batch_;
  }

  /// False if an unreliable connection fell silent first.
  [[gnu::always_inline]] bool await_mark(Mark wanted) {
    for (std::optional<Mark> mark; mark != wanted; channel_.repost()) {
      mark = channel_.recv_unless_lost();
      if (!mark) return false;
      if (*mark <= end_of_batch) ++arrived_;
    }
    return true;
  }

  void pass_fence(Mark fence) {
    constexpr int attempts = 100;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      channel_.send(fence);
      if (await_mark(fence)) return;
    }
    throw std::runtime_error("no message was answered in " + std::to_string(attempts) + " attempts");
  }

  Channel& channel_;
  const Clock clock_ = Clock::get();
  std::size_t batch_, arrived_ = 0;
  bool missed_answer_ = false;
  StallFinder stalls_;
};

/// Rank 1 of a stream. It answers each batch with one of `answer_length` messages.
template <class Channel>
Outcome receive_stream(Channel& channel, std::size_t answer_length) {
  std::size_t arrived = 0;
  for (Mark mark = channel.recv(); mark != last_mark; mark = channel.recv()) {
    channel.repost();
    if (mark > end_of_batch) [[unlikely]] {
      if (mark == opening_fence) arrived = 0;
      channel.send(mark);
      continue;
    }
    ++arrived;
    if (mark == end_of_batch) send_batch(channel, answer_length);
  }
  Outcome outcome = channel.answer_finish();
  if (channel.lossy()) outcome.totals["arrived"] = static_cast<double>(arrived);
  return outcome;
}

template <class Stack>
Outcome one_way_stream(const Site& site, std::size_t blocks) {
  if (site.slice.size < blocks) throw Unsupported("the message has fewer bytes than blocks");
  Stack stack(site);
  const Layouts layouts{.out = {site.slice.size, window_for(site.slice.size), blocks},
                        .in = {.size = 8, .slots = 4, .is_control = true}};
  Channel<typename Stack::Connection> channel(stack, site, site.rank == 0 ? layouts : layouts.mirrored());
  channel.begin();
  return site.rank == 0 ? StreamSender(channel, layouts.out.slots / 2).run(site.slice, false)
                        : receive_stream(channel, 1);
}

struct Throughput {
  static SuiteInfo info() {
    return {.name = "throughput",
            .summary = "How many messages, and bytes, go one way in a second",
            .spans = "first send to the receiver's last acknowledgement",
            .shape = Shape::stream,
            .sizes = {8, 4 * kibibyte, mebibyte},
            .by_default = true};
  }
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    return one_way_stream<Stack>(site, 1);
  }
};

struct Blocks {
  static SuiteInfo info() {
    return {.name = "blocks",
            .summary = "Throughput of messages gathered from and scattered to 16 blocks, beside one block",
            .spans = Throughput::info().spans,
            .shape = Shape::stream,
            .sizes = {mebibyte},
            .axis = "blocks",
            .variants = {1, 16}};
  }
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    return one_way_stream<Stack>(site, site.slice.variant);
  }
};

struct Bidirectional {
  static SuiteInfo info() {
    return {.name = "bidirectional",
            .summary = "Throughput with both sides sending, summed over the two directions",
            .spans = "first send to the arrival of the peer's last message",
            .shape = Shape::stream,
            .sizes = {8, mebibyte}};
  }

  /// Rank 1 answers each batch with one of its own, which it sends while the next comes in.
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    Stack stack(site);
    const Layout layout{site.slice.size, window_for(site.slice.size)};
    const std::size_t batch = layout.slots / 2;
    Channel<typename Stack::Connection> channel(stack, site, {layout, layout});
    channel.begin();
    return site.rank == 0 ? StreamSender(channel, batch).run(site.slice, true) : receive_stream(channel, batch);
  }
};

}  // namespace hetbench
