// Ping-pong: the `latency` and `handoff` suites.
#pragma once

#include "performance/channel.hpp"
#include "performance/interval_recorder.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Records half of each round trip until the time is up. A trip is timed from send to send, so that reading the
/// clock, recording and re-posting all happen while a message is in flight.
template <class Channel>
void time_trips(Channel& channel, nanoseconds duration, Histogram& halves) {
  const Clock clock = Clock::get();
  IntervalRecorder trips(halves, clock, 0.5);
  channel.send();
  Ticks previous = clock.now();
  for (const Ticks end = clock.after(duration); previous < end;) {
    channel.settle();
    channel.repost();
    channel.recv();
    channel.send();
    const Ticks now = clock.now();
    trips.record(now - previous);
    previous = now;
  }
  channel.repost();
  channel.recv();
  channel.repost();
}

/// The same for a connection that may lose messages. Pings are numbered, so that a late answer is not taken for a quick
/// one.
template <class Channel>
void time_lossy_trips(Channel& channel, nanoseconds duration, Histogram& halves, Mark& number) {
  const Clock clock = Clock::get();
  IntervalRecorder trips(halves, clock, 0.5);
  Ticks previous = 0;
  bool answered = false;
  int samples = 0;
  for (const Ticks end = clock.after(duration); previous < end || samples == 0;) {
    number = static_cast<Mark>((number + 1) % marks);
    channel.send(number);
    const Ticks now = clock.now();
    if (answered) {
      trips.record(now - previous);
      samples = 1;
    }
    previous = now;
    channel.settle();
    std::optional<Mark> answer;
    do {
      channel.repost();
      answer = channel.recv_unless_lost();
    } while (answer && *answer != number);
    answered = answer.has_value();
  }
}

template <class Stack, bool claims>
Outcome ping_pong(const Site& site) {
  Stack stack(site);
  const Layout layout{.size = site.slice.size, .slots = site.slice.buffers};
  Channel<typename Stack::Connection, claims> channel(stack, site, {layout, layout});
  Histogram cold;
  Histogram halves;
  channel.begin();
  if (site.rank != 0) return channel.echo();

  if (channel.lossy()) {
    Mark number = 0;
    time_lossy_trips(channel, warm_up(site.slice), cold, number);
    time_lossy_trips(channel, site.slice.duration, halves, number);
  } else {
    time_trips(channel, warm_up(site.slice), cold);
    time_trips(channel, site.slice.duration, halves);
  }
  Outcome outcome = channel.finish();
  outcome.samples = halves.contents();
  return outcome;
}

struct Latency {
  static SuiteInfo info() {
    return {.name = "latency",
            .summary = "How long one message takes to arrive",
            .spans = "half a ping-pong round trip",
            .sizes = {8, 4 * kibibyte, mebibyte},
            .by_default = true,
            .ping_pong = true};
  }
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    return ping_pong<Stack, AlwaysClaiming<typename Stack::Connection>>(site);
  }
};

struct Handoff {
  static SuiteInfo info() {
    return {.name = "handoff",
            .summary = "Latency when a message is built in the receiver's memory; stacks that cannot, send as usual",
            .spans = "half a ping-pong round trip, claim included",
            .sizes = {8, 4 * mebibyte},
            .ping_pong = true};
  }
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    constexpr bool claims = requires(typename Stack::Connection connection) { connection.send_claimed(); };
    return ping_pong<Stack, claims>(site);
  }
};

}  // namespace hetbench
