// How long a run takes, and what a long one keeps.
#include "control/slices.hpp"

#include <gtest/gtest.h>

#include "control/tally.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

TEST(Pace, ALongBudgetIsSpentWhateverTheNumberOfRounds) {
  const Plan plan{.time = 8h};
  const Pace pace = pace_of(plan);
  EXPECT_TRUE(pace.wants_round(600'000, 7h));
  EXPECT_FALSE(pace.wants_round(600'000, 8h));
  EXPECT_EQ(pace.time_left(25, 1s, 1s), 8h - 1s);
}

TEST(Pace, SlowRoundsShowInTheTimeLeftAtOnceAndStartingWorkersDoesNot) {
  const Plan plan{.time = 6s};
  const Pace pace = pace_of(plan);
  EXPECT_EQ(pace.time_left(0.25, 3s, 2s), 46s);
  EXPECT_EQ(pace.time_left(0.25, 3s, 10ms), 3s);
}

TEST(Pace, NoSliceIsLongEnoughToHoldUpSaving) {
  const SuiteInfo& jitter = *std::ranges::find(all_suites(), "jitter", &SuiteInfo::name);
  const Plan plan{.suites = {&jitter}, .contenders = {&all_contenders().front()}, .rate = 1, .time = 8h};
  EXPECT_LE(slice_of(plan, jitter, 8).duration, 20s);
}

TEST(Pace, ALongPingPongHasOneBufferAsInOsuLatency) {
  const SuiteInfo& latency = *std::ranges::find(all_suites(), "latency", &SuiteInfo::name);
  Plan plan{.suites = {&latency}, .contenders = {&all_contenders().front()}};
  EXPECT_EQ(slice_of(plan, latency, mebibyte).buffers, 1);
  EXPECT_EQ(slice_of(plan, latency, 8).buffers, 2);
  plan.comparison = Comparison{};
  EXPECT_EQ(slice_of(plan, latency, mebibyte).buffers, 2);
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

TEST(Tally, OnlyAStallThatAnotherProcessCausedIsTakenOutOfARate) {
  const auto rate_with = [](double cpu_ns, double queued_ns, double stall_ns = 4e6) {
    const Outcome sender{.totals = {{"timed_ns", 5e6}, {"stall_ns", stall_ns}}, .wall_ns = 8e6, .cpu_ns = 8e6};
    return undisturbed_rate(100, {sender, {.wall_ns = 8e6, .cpu_ns = cpu_ns, .queued_ns = queued_ns}});
  };
  EXPECT_EQ(rate_with(4e6, 4e6), 500);
  EXPECT_EQ(rate_with(7e6, 1e6), 125) << "the rest of the stall was the stream's own";
  EXPECT_EQ(rate_with(4e6, 4e6, 0), 100) << "only the warm-up was disturbed";
  EXPECT_EQ(rate_with(4e6, 0.5e6), 100) << "it slept";
  EXPECT_EQ(rate_with(8e6, 4e6), 100) << "a thread of its own had the CPU";
  EXPECT_FALSE(undisturbed_rate(100, {Outcome{.totals = {{"timed_ns", 5e6}}}}));
}

}  // namespace
}  // namespace hetbench
