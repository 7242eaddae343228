// Small messages beside a bulk stream.
#pragma once

#include <sched.h>

#include "performance/interval_recorder.hpp"
#include "performance/rank_pair.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// One thread on each side serves both connections in turn, as an event loop would. A ping waits behind the bulk
/// messages in the network's queues, and behind the one that each thread is handling.
struct Loaded {
  static SuiteInfo info() {
    return {.name = "loaded",
            .summary = "Latency while a second connection streams 64 KiB messages the same way",
            .spans = "half a ping-pong round trip",
            .sizes = {8}};
  }

  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    const Layout layout{.size = site.slice.size, .slots = 2};
    PairChannel<Stack> pings(site, 1, 0, {layout, layout});
    PairChannel<Stack> bulk(site, 1, 1, {.out = {bulk_size, bulk_window}, .in = {8, bulk_window}});
    pings.channel.begin();
    return site.rank == 0 ? lead(site, pings.channel, bulk.channel) : follow(site, pings.channel, bulk.channel);
  }

 private:
  static constexpr std::size_t bulk_size = 64 * kibibyte, bulk_window = 16;

  template <class Channel>
  static Outcome lead(const Site& site, Channel& pings, Channel& bulk) {
    const Clock clock = Clock::get();
    std::size_t sent = 0;
    std::size_t acknowledged = 0;
    const auto feed_stream = [&](bool more) {
      for (; bulk.recv_for({}); bulk.repost()) ++acknowledged;
      if (more && sent - acknowledged < bulk_window) {
        bulk.send();
        ++sent;
      } else if (site.wait != Wait::spin) {
        sched_yield();
      }
    };
    const auto trips = [&](nanoseconds duration, Histogram& halves) {
      IntervalRecorder recorder(halves, clock, 0.5);
      Ticks now = 0;
      for (const Ticks end = clock.after(duration); now < end; pings.repost()) {
        feed_stream(true);
        const Ticks start = clock.now();
        pings.send();
        while (!pings.recv_for({})) feed_stream(true);
        now = clock.now();
        recorder.record(now - start);
      }
    };
    Histogram cold;
    Histogram halves;
    trips(warm_up(site.slice) + nanoseconds(bulk_size * bulk_window), cold);
    const std::size_t before = acknowledged;
    const Ticks start = clock.now();
    trips(site.slice.duration, halves);
    const double bulk_ns = clock.to_ns(clock.now() - start);
    const std::size_t bulk_bytes = (acknowledged - before) * bulk_size;

    while (acknowledged != sent) feed_stream(false);  // NOLINT(bugprone-infinite-loop): it counts the answers.
    bulk.finish();
    Outcome outcome = pings.finish();
    outcome.samples = halves.contents();
    outcome.totals["bulk_bytes"] = static_cast<double>(bulk_bytes);
    outcome.totals["bulk_ns"] = bulk_ns;
    if (site.wait == Wait::sleep) outcome.warnings.emplace_back("with two connections, each side polls and yields");
    return outcome;
  }

  template <class Channel>
  static Outcome follow(const Site& site, Channel& pings, Channel& bulk) {
    for (std::optional<Mark> mark; mark != last_mark;) {
      if (pings.recv_for({})) {
        pings.send();
        pings.repost();
      }
      mark = bulk.recv_for({});
      if (mark && *mark != last_mark) {
        bulk.repost();
        bulk.send();
      }
      if (!mark && site.wait != Wait::spin) sched_yield();
    }
    bulk.answer_finish();
    return pings.echo();
  }
};

}  // namespace hetbench
