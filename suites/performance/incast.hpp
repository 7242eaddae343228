// Many senders to one receiver.
#pragma once

#include <sched.h>

#include <numeric>

#include "performance/rank_pair.hpp"
#include "performance/throughput.hpp"

namespace hetbench {

struct Incast {
  static SuiteInfo info() {
    return {.name = "incast",
            .summary = "What several senders get through to one receiver, and how evenly they share it",
            .spans = "a window on the receiver's clock, while every sender streams",
            .shape = Shape::stream,
            .sizes = {64 * kibibyte},
            .axis = "senders",
            .variants = {1, 3},
            .cast = Cast::star};
  }

  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    const Layouts layouts{.out = {.size = 8, .slots = 4}, .in = {site.slice.size, window_for(site.slice.size)}};
    std::deque<PairChannel<Stack>> connections;
    for (std::size_t sender = 1; sender <= site.slice.variant; ++sender) {
      if (site.rank == 0 || site.rank == sender)
        connections.emplace_back(site, sender, sender, layouts).channel.begin();
    }
    site.peers.barrier();
    if (connections.empty()) return {};
    return site.rank == 0 ? receive(site, connections) : send(connections[0].channel, layouts.in.slots / 2);
  }

 private:
  static constexpr Mark enough = 2;
  /// A window lasts until each sender has had this many turns, or else well past TCP's 200 ms retransmission timeout.
  static constexpr double fewest_messages = 32;
  static constexpr nanoseconds longest_window = std::chrono::milliseconds(700);

  /// Keeps two batches in flight until an acknowledgement says that it is enough.
  template <class Channel>
  static Outcome send(Channel& channel, std::size_t batch) {
    send_batch(channel, batch);
    for (Mark answer = 0; answer != enough; channel.repost()) {
      send_batch(channel, batch);
      answer = channel.recv();
    }
    channel.recv();
    channel.repost();
    return channel.finish();
  }

  /// Takes one message, if there is one. No stack here can sleep on several connections, so the receiver polls.
  template <class Channel>
  static std::optional<Mark> serve(Channel& channel, Mark answer) {
    const std::optional<Mark> mark = channel.recv_for({});
    if (!mark || *mark == last_mark) return mark;
    channel.repost();
    if (*mark == end_of_batch) channel.send(answer);
    return mark;
  }

  /// Counts what each sender delivers, for at least `duration`. It ends at an arrival, where the next can begin.
  template <class Connections>
  static Streamed count(const Site& site, Connections& connections, nanoseconds duration, std::vector<double>& counts) {
    const Clock clock = Clock::get();
    const Ticks start = clock.now();
    Streamed streamed;
    counts.assign(connections.size(), 0);
    const Ticks soonest = clock.after(duration);
    const Ticks latest = clock.after(duration + longest_window);
    for (bool over = false; !over;) {
      const std::size_t before = streamed.messages;
      for (std::size_t at = 0; at < connections.size(); ++at) {
        if (!serve(connections[at].channel, 0)) continue;
        ++counts[at];
        ++streamed.messages;
      }
      if (streamed.messages == before && site.wait != Wait::spin) sched_yield();
      over =
          streamed.messages != before && clock.now() >= (std::ranges::min(counts) < fewest_messages ? latest : soonest);
    }
    streamed.ns = clock.to_ns(clock.now() - start);
    return streamed;
  }

  template <class Connections>
  static Outcome receive(const Site& site, Connections& connections) {
    std::vector<double> counts;
    // Senders may share a CPU.
    const auto least = std::chrono::milliseconds(3 * connections.size());
    count(site, connections, warm_up(site.slice) + least, counts);
    const Streamed streamed = count(site, connections, site.slice.duration + least, counts);

    Outcome outcome;
    std::vector<bool> ended(connections.size());
    for (std::size_t left = connections.size(); left != 0; sched_yield()) {
      for (std::size_t at = 0; at < connections.size(); ++at) {
        if (ended[at] || serve(connections[at].channel, enough) != last_mark) continue;
        outcome = connections[at].channel.answer_finish();
        ended[at] = true;
        --left;
      }
    }
    streamed.add_to(outcome);
    // Jain's index: 1 if all get the same, and 1/n if one gets all.
    const auto total = static_cast<double>(streamed.messages);
    const auto senders = static_cast<double>(connections.size());
    const double squares = std::inner_product(counts.begin(), counts.end(), counts.begin(), 0.0);
    outcome.totals["fairness_share"] = total * total / (senders * squares);
    outcome.totals["slowest_share"] = std::ranges::min(counts) * senders / total;
    if (total < fewest_messages * senders)
      outcome.warnings.emplace_back("too few messages came to show a share; try a smaller size");
    if (site.wait == Wait::sleep) outcome.warnings.emplace_back("the receiver of an incast polls and yields");
    return outcome;
  }
};

}  // namespace hetbench
