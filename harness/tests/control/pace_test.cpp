// How long a run takes, and what a long one keeps.
#include "control/pace.hpp"

#include <gtest/gtest.h>

#include "control/tally.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

TEST(Pace, ALongBudgetIsSpentWhateverTheNumberOfRounds) {
  const Plan plan{.time = 8h};
  const Pace pace(plan);
  EXPECT_TRUE(pace.wants_round(600'000, 7h));
  EXPECT_FALSE(pace.wants_round(600'000, 8h));
  EXPECT_EQ(pace.time_left(25, 1s, 1s), 8h - 1s);
}

TEST(Pace, SlowRoundsShowInTheTimeLeftAtOnceAndStartingWorkersDoesNot) {
  const Plan plan{.time = 6s};
  const Pace pace(plan);
  EXPECT_EQ(pace.time_left(0.25, 3s, 2s), 46s);
  EXPECT_EQ(pace.time_left(0.25, 3s, 10ms), 3s);
}

TEST(Pace, NoSliceIsLongEnoughToHoldUpSaving) {
  const SuiteInfo& jitter = *std::ranges::find(all_suites(), "jitter", &SuiteInfo::name);
  const Plan plan{.suites = {&jitter}, .contenders = {&all_contenders().front()}, .rate = 1, .time = 8h};
  EXPECT_LE(Pace(plan).slice_of(jitter, 8).duration, 20s);
}

TEST(Pace, ALongPingPongHasOneBufferAsInOsuLatency) {
  const SuiteInfo& latency = *std::ranges::find(all_suites(), "latency", &SuiteInfo::name);
  Plan plan{.suites = {&latency}, .contenders = {&all_contenders().front()}};
  EXPECT_EQ(Pace(plan).slice_of(latency, mebibyte).buffers, 1);
  EXPECT_EQ(Pace(plan).slice_of(latency, 8).buffers, 2);
  plan.comparison = Comparison{};
  EXPECT_EQ(Pace(plan).slice_of(latency, mebibyte).buffers, 2);
}

TEST(Pace, ALongRunKeepsEvenlySpacedRoundsAndEverySample) {
  constexpr std::size_t rounds = 4 * Tally::most_rounds_kept + 100;
  Tally tally({.size = 1}, {.shape = Shape::stream}, {});
  for (std::size_t round = 0; round < rounds; ++round) {
    tally.add({Outcome{.totals = {{"messages", static_cast<double>(round)}, {"timed_ns", 1e9}}}});
    tally.end_round();
    ASSERT_LE(tally.so_far().rounds.size(), Tally::most_rounds_kept);
  }
  std::vector<double> every_eighth;
  for (std::size_t round = 0; round < rounds; round += 8) every_eighth.push_back(static_cast<double>(round));
  const Case done = tally.finish();
  EXPECT_EQ(done.rounds, every_eighth);
  EXPECT_EQ(done.samples, rounds * (rounds - 1) / 2);
}

}  // namespace
}  // namespace hetbench
