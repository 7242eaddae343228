// One active connection among many that are idle, all in one event loop.
#pragma once

#include <sys/resource.h>

#include "performance/latency.hpp"

namespace hetbench {

struct Idle {
  static SuiteInfo info() {
    return {.name = "idle",
            .summary = "Latency of one connection in an event loop that also waits on many idle ones",
            .spans = "half a ping-pong round trip",
            .sizes = {8},
            .fixed_size = true,
            .axis = "endpoints",
            .variants = {1, 200, 5000}};
  }

  template <PollingStack Stack>
  static Outcome run(const Site& site) {
    using Connection = typename Stack::PolledConnection;
    require_descriptors(site, Connection::descriptors_each);
    Stack stack(site);
    const Layout layout{.size = site.slice.size};
    std::optional<Channel<Connection>> channel(std::in_place, stack, site, Layouts{layout, layout});
    channel->begin();
    const Outcome outcome = site.rank == 0 ? lead(*channel, site.slice) : channel->echo();
    // The side that closes first keeps its port for a minute. The listener's connections all have the same one, but
    // the other side's would use up the host's ports within a few slices.
    if (site.rank == 0) channel.reset();
    site.peers.barrier();
    return outcome;
  }

 private:
  /// Collective. A worker has already raised its soft limit as far as it may.
  static void require_descriptors(const Site& site, std::size_t each) {
    constexpr std::size_t for_the_rest = 64;
    const std::size_t needed = site.slice.variant * each * (site.shares_process ? 2 : 1) + for_the_rest;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (const std::string& allowed : site.peers.exchange(std::to_string(limit.rlim_cur))) {
      if (std::stoull(allowed) >= needed) continue;
      throw Unsupported(std::to_string(site.slice.variant) + " endpoints need " + std::to_string(needed) +
                        " open files, and the hard limit is " + allowed + "; raise it with ulimit -Hn");
    }
  }

  template <class Channel>
  static Outcome lead(Channel& channel, const Slice& slice) {
    Histogram cold;
    Histogram halves;
    // An event loop may put off registering each connection with the kernel until its first waits.
    time_trips(channel, warm_up(slice) + slice.variant * std::chrono::microseconds(20), cold);
    time_trips(channel, slice.duration, halves);
    Outcome outcome = channel.finish();
    outcome.samples = halves.contents();
    return outcome;
  }
};

}  // namespace hetbench
