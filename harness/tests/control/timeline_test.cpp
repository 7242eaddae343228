#include "control/timeline.hpp"

#include <numeric>

#include <gtest/gtest.h>

#include "control/cpu_sweep.hpp"
#include "control/tally.hpp"
#include "results/cpu_map.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

Outcome outcome_with(std::initializer_list<double> times_ns) {
  Histogram times;
  for (const double ns : times_ns) times.record(ns);
  return {.samples = times.contents()};
}

TEST(Timeline, EightHoursStayBoundedAndKeepTheirOneStall) {
  constexpr int intervals = 8 * 3600, stalled = 23'456;
  const SuiteInfo& jitter = *std::ranges::find(all_suites(), "jitter", &SuiteInfo::name);
  Tally tally({.suite = "jitter"}, jitter, {.duration = 8h, .rate = 1, .interval = 1s, .spike_threshold = 1us});
  for (int second = 0; second < intervals; ++second) {
    const double length_ns = second == stalled ? 2e7 : 2000 + second % 1000;
    Outcome outcome = outcome_with({length_ns});
    outcome.began_ns = 5e9 + second * 1e9;
    outcome.ended_ns = outcome.began_ns + 1e9;
    outcome.spikes = {{outcome.began_ns, 0, length_ns, 1, {{{"faults", 1}}, {{"faults", 2}}}}};
    outcome.totals = {{"offered", 1}, {"issued", 1}, {"timed_ns", 1e9}, {"spikes", 1}, {"late", second == stalled}};
    tally.add({outcome});
    tally.end_round();
  }
  const Case night = tally.finish();
  EXPECT_LE(night.timeline.size(), Timeline::most_points);
  EXPECT_EQ(night.timeline.back().seconds, intervals);
  const auto add_offered = [](double sum, const TimePoint& point) { return sum + point.offered; };
  EXPECT_EQ(std::accumulate(night.timeline.begin(), night.timeline.end(), 0.0, add_offered), intervals);
  const auto stretch = std::ranges::upper_bound(night.timeline, stalled, {}, &TimePoint::seconds);
  EXPECT_EQ(stretch->max_ns, 2e7);
  EXPECT_EQ(stretch->late, 1);

  EXPECT_EQ(night.metrics.at("spikes"), intervals);
  ASSERT_EQ(night.spikes.size(), most_spikes);
  EXPECT_EQ(std::ranges::max(night.spikes, {}, &Spike::length_ns).due_ns, stalled * 1e9);
  EXPECT_EQ(std::ranges::min(night.spikes, {}, &Spike::length_ns).length_ns, 2996);

  const std::string saved = to_json({.cases = {night}});
  EXPECT_LT(saved.size(), 1U << 20);
  EXPECT_EQ(to_json(parse_results(saved, "saved")), saved);
}

TEST(CpuSweep, EachPairGetsItsOwnMedianAndTheBestIsNamed) {
  CpuSweep sweep({{0, 1, "same core"}, {0, 2, "shared L3 cache"}, {1, 2, "shared L3 cache"}});
  const std::map<std::vector<int>, double> truth{{{0, 1}, 2000}, {{0, 2}, 9000}, {{1, 2}, 7000}};
  for (std::uint64_t round = 0; round < 5; ++round) {
    const double disturbance = round == 3 ? 10 : 1;
    const auto measure = [&](const Slice& slice) {
      EXPECT_EQ(slice.suite, "latency");
      return std::vector{outcome_with({truth.at(slice.cpus) * disturbance}), Outcome()};
    };
    EXPECT_EQ(sweep.run_round({.suite = "cores", .seed = round}, measure).median_ns, 7000 * disturbance);
  }
  Case map{.via = "floor/shm"};
  sweep.put_in(map);
  EXPECT_EQ(map.metrics.at("worst_pair_ns"), 9000);
  EXPECT_EQ(best_pair_sentence(map),
            "The best pair is CPUs 0 and 1 (same core), at 2.00 us: --cpus 0,1. On separate cores it is CPUs 1 and 2 "
            "(shared L3 cache), at 7.00 us: --cpus 1,2.");
  EXPECT_NE(cpu_map_table(map).find("CPU 2  9000  7000     ."), std::string::npos) << cpu_map_table(map);
}

}  // namespace
}  // namespace hetbench
