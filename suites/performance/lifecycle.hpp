// Making and losing connections: the `setup` and `recovery` suites.
#pragma once

#include <functional>
#include <thread>

#include "performance/channel.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// Collective. True while rank 0's clock is short of `end`.
inline bool time_remains(const Site& site, Ticks end) {
  return site.peers.exchange(Clock::get().now() < end ? "more" : "").front() == "more";
}

/// Runs `life` in a child process, which must end by SIGKILL, and waits for that end.
void run_victim(const std::function<void()>& life);

/// Ends this process as `kill -9` does.
[[noreturn]] void die();

inline constexpr Layouts greeting_layouts{.out = {.size = 8}, .in = {.size = 8}};

struct Setup {
  static SuiteInfo info() {
    return {.name = "setup",
            .summary = "How long it takes to connect to a waiting peer and hear from it",
            .spans = "allocating buffers, connecting, and the first round trip",
            .sizes = {8},
            .fixed_size = true};
  }

  template <ConnectingStack Stack>
  static Outcome run(const Site& site) {
    const Clock clock = Clock::get();
    const Ticks end = clock.after(site.slice.duration);
    const Meter meter(site);
    Histogram times;
    Outcome outcome;
    do {
      Stack stack(site);
      stack.require_connections();
      // Gives the listener time to be waiting, as a server is.
      if (site.rank != 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
      const Ticks start = clock.now();
      Channel<typename Stack::Connection> channel(stack, site, greeting_layouts);
      if (site.rank == 0) {
        outcome = channel.echo();
      } else {
        channel.send();
        if (channel.recv_unless_lost()) times.record(clock.to_ns(clock.now() - start));
        outcome = channel.finish();
      }
    } while (time_remains(site, end));
    meter.stop(outcome);
    outcome.samples = times.contents();
    return outcome;
  }
};

struct Recovery {
  static SuiteInfo info() {
    return {.name = "recovery",
            .summary = "How soon a killed peer is noticed, and how soon its successor is heard",
            .spans = "the message on which the peer kills itself, to the error that reports its death",
            .sizes = {8},
            .fixed_size = true};
  }

  /// Rank 1 forks the victim, and succeeds it. Rank 0 survives, and reads the only clock.
  template <SurvivingStack Stack>
  static Outcome run(const Site& site) {
    using Connection = typename Stack::Connection;
    const Clock clock = Clock::get();
    const Ticks end = clock.after(site.slice.duration);
    Stack stack(site);
    stack.require_survival();
    const Meter meter(site);
    Histogram detections;
    double reconnect_ns = 0;
    Outcome outcome;
    do {
      if (site.rank == 0) {
        const auto [killed, noticed] = outlive_victim(stack, site);
        Channel<Connection> channel(stack, site, greeting_layouts);
        channel.recv();
        reconnect_ns += clock.to_ns(clock.now() - killed);
        detections.record(clock.to_ns(noticed - killed));
        outcome = channel.finish();
      } else {
        run_victim([&] {
          Channel<Connection> channel(stack, site, greeting_layouts);
          greet(channel);
          die();
        });
        Channel<Connection> channel(stack, site, greeting_layouts);
        greet(channel);
        outcome = channel.answer_finish();
      }
    } while (time_remains(site, end));
    meter.stop(outcome);
    outcome.samples = detections.contents();
    outcome.totals["reconnect_ns"] = reconnect_ns;
    return outcome;
  }

 private:
  /// Returns once the survivor has answered. On an unreliable connection, that may take several greetings.
  template <class Connection>
  static void greet(Channel<Connection>& channel) {
    do {
      channel.send();
    } while (!channel.recv_unless_lost());
  }

  /// Returns when the victim was told to die, and when its death was reported.
  template <class Stack>
  static std::pair<Ticks, Ticks> outlive_victim(Stack& stack, const Site& site) {
    Channel<typename Stack::Connection> channel(stack, site, greeting_layouts);
    channel.recv();
    do {
      const Ticks killed = Clock::get().now();
      try {
        channel.send();
        channel.recv();
      } catch (const PeerLost& loss) {
        return {killed, loss.noticed};
      }
      channel.repost();
    } while (channel.lossy());  // Another greeting means that the order was lost.
    throw std::runtime_error("wrong data: a message came from a peer that sent none");
  }
};

}  // namespace hetbench
