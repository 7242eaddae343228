// Streams of messages: the `throughput`, `blocks` and `bidirectional` suites.
#pragma once

#include "performance/channel.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Ends a batch, which is half a window. With two batches in flight, a sender need not idle while one is answered.
inline constexpr Mark end_of_batch = 1;

struct Streamed {
  std::size_t messages = 0;
  double ns = 0;

  void add_to(Outcome& outcome) const {
    outcome.totals["messages"] += static_cast<double>(messages);
    outcome.totals["timed_ns"] += ns;
  }
};

template <class Channel>
[[gnu::always_inline]] inline void send_batch(Channel& channel, std::size_t batch) {
  for (std::size_t left = batch - 1; left != 0; --left) channel.send();
  channel.send(end_of_batch);
}

/// Sends batches until the time is up, and stops the clock when `await_answer` has seen the last one answered.
template <class Channel, class Await>
Streamed stream(Channel& channel, std::size_t batch, nanoseconds duration, Await await_answer) {
  const Clock clock = Clock::get();
  const Ticks start = clock.now();
  const Ticks end = clock.after(duration);
  std::size_t batches = 1;
  send_batch(channel, batch);
  do {
    send_batch(channel, batch);
    ++batches;
    await_answer();
  } while (clock.now() < end);
  await_answer();
  return {batches * batch, clock.to_ns(clock.now() - start)};
}

template <class Stack>
Outcome one_way_stream(const Site& site, std::size_t blocks) {
  if (site.slice.size < blocks) throw Unsupported("the message has fewer bytes than blocks");
  Stack stack(site);
  const Lanes lanes{.out = {site.slice.size, window_for(site.slice.size), blocks},
                    .in = {.size = 8, .slots = 4, .is_control = true}};
  Channel<typename Stack::Link> channel(stack, site, site.rank == 0 ? lanes : lanes.mirrored());
  channel.begin();
  if (site.rank != 0) {
    for (Mark mark = channel.recv(); mark != last_mark; mark = channel.recv()) {
      channel.repost();
      if (mark == end_of_batch) channel.send();
    }
    return channel.answer_finish();
  }

  const auto await_acknowledgement = [&] {
    channel.recv_unless_lost();
    channel.repost();
  };
  stream(channel, lanes.out.slots / 2, warm_up(site.slice), await_acknowledgement);
  const Streamed streamed = stream(channel, lanes.out.slots / 2, site.slice.duration, await_acknowledgement);
  Outcome outcome = channel.finish();
  streamed.add_to(outcome);
  return outcome;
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
    const Lane lane{site.slice.size, window_for(site.slice.size)};
    const std::size_t batch = lane.slots / 2;
    Channel<typename Stack::Link> channel(stack, site, {lane, lane});
    channel.begin();
    if (site.rank != 0) {
      for (Mark mark = channel.recv(); mark != last_mark; mark = channel.recv()) {
        channel.repost();
        if (mark == end_of_batch) send_batch(channel, batch);
      }
      return channel.answer_finish();
    }

    const auto await_batch = [&] {
      for (Mark mark = 0; mark != end_of_batch; channel.repost()) {
        mark = channel.recv_unless_lost().value_or(end_of_batch);
      }
    };
    stream(channel, batch, warm_up(site.slice), await_batch);
    Streamed streamed = stream(channel, batch, site.slice.duration, await_batch);
    streamed.messages *= 2;
    Outcome outcome = channel.finish();
    streamed.add_to(outcome);
    return outcome;
  }
};

}  // namespace hetbench
