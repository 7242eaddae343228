#include "control/slices.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using Seconds = Pace::Seconds;

// Without --time, a run ends at whichever of these comes first.
constexpr nanoseconds default_time = 35s;
constexpr std::size_t default_rounds = 60;

/// Results are saved between slices, so a slow rate must not make one long.
constexpr Seconds longest_slice = 20s;

/// A p99 in each round needs a thousand messages. A comparison that judges only medians gains more from short slices.
double open_loop_messages(const Plan& plan) { return plan.comparison && !plan.comparison->judges_tails ? 50 : 1000; }

std::size_t teams_of(const Plan& plan) { return plan.contenders.size() * (plan.comparison ? 2 : 1); }

nanoseconds time_per_case(const Plan& plan) {
  std::size_t cases = 0;
  for (const SuiteInfo* suite : plan.suites) cases += sizes_of(plan, *suite).size() * suite->variants.size();
  return plan.time.value_or(default_time) / (cases * teams_of(plan));
}

/// How long an open-loop slice may last. A short budget may be exceeded a little to get the messages, but not a lot.
Seconds affordable(const Plan& plan, std::size_t sizes) {
  const nanoseconds allowance = nanoseconds(4s) / (sizes * teams_of(plan));
  return std::min<Seconds>(Seconds(std::max(time_per_case(plan), allowance)) / fewest_rounds, longest_slice);
}

}  // namespace

Pace pace_of(const Plan& plan) {
  const Seconds budget = plan.time.value_or(default_time);
  const std::size_t most_rounds = plan.time ? Pace::unlimited : default_rounds;
  if (plan.is_continuous) return {.budget = budget, .is_continuous = true};
  // A comparison's evidence is counted in epochs, so it spends up to a third of its time on starting workers.
  if (plan.comparison) {
    return {.budget = budget, .most_rounds = most_rounds, .age_over_cost = 2, .most_rounds_in_epoch = 8};
  }
  return {.budget = budget,
          .least_rounds = fewest_rounds,
          .most_rounds = most_rounds,
          .age_over_cost = 8,
          .least_age = 1s,
          .most_rounds_in_epoch = Pace::unlimited};
}

const std::vector<std::size_t>& sizes_of(const Plan& plan, const SuiteInfo& suite) {
  return plan.sizes.empty() || suite.fixed_size ? suite.sizes : plan.sizes;
}

Slice slice_of(const Plan& plan, const SuiteInfo& suite, std::size_t size) {
  Slice slice{.suite = std::string(suite.name), .size = size, .memory = plan.memory, .touch = plan.touch};
  slice.duration = plan.comparison ? plan.comparison->slice_time
                                   : std::clamp<nanoseconds>(time_per_case(plan) / 100, 2ms, plan.time ? 20ms : 5ms);
  // With two buffers, a receive is posted again while the reply is in flight. For a long message it matters more that
  // two can overflow a cache in which one fits. The builds of a comparison must run alike, and two is all that some
  // know.
  if (suite.ping_pong && size >= 256 * kibibyte && !plan.comparison) slice.buffers = 1;
  // A round has a slice for each pair, and a ping-pong's median settles in a few thousand trips.
  if (maps_cpus(&suite)) slice.duration = 2ms;
  if (suite.shape != Shape::open_loop) return slice;

  slice.rate = plan.rate.value_or(std::clamp(5e8 / static_cast<double>(size), 1.0, 25'000.0));
  slice.deadline = plan.deadline;
  slice.spike_threshold = plan.spike_threshold;
  if (plan.is_continuous) {
    // Its intervals are its rounds, so even a short run has enough of them, and each has a message.
    slice.duration = plan.time.value_or(default_time);
    slice.interval = std::max(std::clamp<nanoseconds>(slice.duration / 20, 10ms, 1s),
                              std::chrono::ceil<nanoseconds>(Seconds(1 / slice.rate)));
    return slice;
  }
  const Seconds wanted =
      std::min(Seconds(open_loop_messages(plan) / slice.rate), affordable(plan, sizes_of(plan, suite).size()));
  slice.duration = std::chrono::ceil<nanoseconds>(std::max<Seconds>(wanted, slice.duration));
  return slice;
}

Slice slice_of_flows(const Plan& plan) {
  const auto [slowest, fastest] = std::ranges::minmax(plan.flows, {}, &Flow::rate);
  // Each slice has new connections, so a short one would spend most of the time on setting them up.
  const Seconds wanted(std::max({open_loop_messages(plan) / fastest.rate, 10 / slowest.rate, 0.1}));
  const double periods = std::max(1.0, std::round(std::min(wanted, affordable(plan, 1)).count() * slowest.rate));
  return {.suite = "flows",
          .size = std::ranges::max(plan.flows, {}, &Flow::size).size,
          .memory = plan.memory,
          .touch = plan.touch,
          .duration = std::chrono::round<nanoseconds>(Seconds(periods / slowest.rate)),
          .flows = plan.flows};
}

}  // namespace hetbench
