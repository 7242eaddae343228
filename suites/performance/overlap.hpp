// The `overlap` suite: how much of a transfer hides behind computation.
#pragma once

#include <vector>

#include "performance/channel.hpp"
#include "performance/interval_recorder.hpp"
#include "performance/suite.hpp"

namespace hetbench {

/// A chain of multiplications in one register. It is counted in steps and not in time, so a library that takes the
/// CPU away to move data makes it longer.
inline void compute(std::size_t steps) {
  std::uint64_t value = steps;
  for (; steps != 0; --steps) {
    value *= value | 3;
    asm volatile("" : "+r"(value) : : "memory");
  }
}

/// With a transfer and a computation of equal length, the share of the transfer by which doing both at once is
/// quicker than doing one after the other.
template <class Channel>
double hidden_share(Channel& channel, nanoseconds duration) {
  const Clock clock = Clock::get();
  const auto median_ns = [&](auto action) {
    Histogram times;
    const Ticks end = clock.after(duration / 4);
    int repeats = 0;
    for (IntervalRecorder actions(times, clock); repeats < 3 || clock.now() < end; ++repeats) {
      const Ticks start = clock.now();
      action();
      actions.record(clock.now() - start);
    }
    return quantile(times.contents(), 0.5);
  };
  const auto transfer = [&](std::size_t steps) {
    channel.send();
    compute(steps);
    channel.recv_unless_lost();
    channel.settle();
    channel.repost();
  };
  constexpr std::size_t trial_steps = 10'000;
  const double step_ns = median_ns([] { compute(trial_steps); }) / trial_steps;
  const double transfer_ns = median_ns([&] { transfer(0); });
  const auto steps = static_cast<std::size_t>(transfer_ns / step_ns);
  const double compute_ns = median_ns([&] { compute(steps); });
  const double both_ns = median_ns([&] { transfer(steps); });
  return std::clamp((transfer_ns + compute_ns - both_ns) / transfer_ns, 0.0, 1.0);
}

struct Overlap {
  static SuiteInfo info() {
    return {.name = "overlap",
            .summary = "The share of a transfer hidden behind the sender's computation, and the receiver's",
            .spans = "a message and a short one in return, with and without computation between start and wait",
            .shape = Shape::shares,
            .sizes = {mebibyte}};
  }

  /// Some stacks copy on the sender's CPU and some on the receiver's, so timing one role alone would favour one kind.
  template <MessageStack Stack>
  static Outcome run(const Site& site) {
    const Layouts sending{.out = {.size = site.slice.size}, .in = {.size = 8, .is_control = true}};
    Outcome outcome = run_role<Stack>(site, sending, "sender_share");
    const Outcome receiving = run_role<Stack>(site, sending.mirrored(), "receiver_share");
    for (const auto& [name, total] : receiving.totals) outcome.totals[name] += total;
    outcome.wall_ns += receiving.wall_ns;
    outcome.cpu_ns += receiving.cpu_ns;
    outcome.queued_ns += receiving.queued_ns;
    return outcome;
  }

 private:
  template <class Stack>
  static Outcome run_role(const Site& site, const Layouts& layouts, const char* name) {
    Stack stack(site);
    Channel<typename Stack::Connection> channel(stack, site, site.rank == 0 ? layouts : layouts.mirrored());
    channel.begin();
    if (site.rank != 0) return channel.echo();
    hidden_share(channel, warm_up(site.slice));
    const double share = hidden_share(channel, site.slice.duration / 2);
    Outcome outcome = channel.finish();
    outcome.totals[name] = share;
    return outcome;
  }
};

}  // namespace hetbench
