#include "stats/matching.hpp"

#include <random>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

/// Logarithms. The baseline cannot tell the first two apart, and the case follows it into none.
struct State {
  double baseline, other_control, ratio;
};
constexpr State calm{4.4, 8.0, 0.05}, shared_core{4.4, 8.3, 0.2}, far_apart{5.7, 8.0, -0.1};

class Matching : public testing::Test {
 protected:
  void add(const State& state, double slowdown = 0) {
    std::normal_distribution<double> noise(0, 0.01);
    ControlledRun& run = runs.emplace_back(ControlledRun{{}, {{}, {}}});
    for (int round = 0; round < 100; ++round) {
      run.controls[0].push_back(state.baseline + noise(random));
      run.controls[1].push_back(state.other_control + noise(random));
      run.costs.push_back(run.controls[0].back() + state.ratio + slowdown + noise(random));
    }
  }
  void add_history() {
    for (int lap = 0; lap < 6; ++lap) {
      for (const State& state : {calm, shared_core}) add(state);
    }
  }

  std::mt19937 random{1};
  std::vector<ControlledRun> runs;
};

TEST_F(Matching, TheMachinesStatesCancelOutAndASlowdownStays) {
  add_history();
  add(shared_core, 0.1);
  const auto levels = matched_levels(runs);
  for (std::size_t run = 0; run < levels.size(); ++run)
    EXPECT_NEAR(levels[run].value().cost, run == 12 ? 0.1 : 0, 0.01);
}

TEST_F(Matching, SlowedRunsDoNotExcuseEachOther) {
  add_history();
  for (int night = 0; night < 3; ++night) add(calm, 0.1);
  const auto levels = matched_levels(runs);
  EXPECT_NEAR(levels.back().value().cost - levels.front().value().cost, 0.1, 0.015);
}

TEST_F(Matching, AStateThatFewerThanThreeRunsHaveSeenHasNoLevel) {
  add_history();
  for (int seen = 0; seen < 4; ++seen) {
    add(far_apart);
    EXPECT_EQ(matched_levels(runs).back().has_value(), seen == 3);
  }
}

}  // namespace
}  // namespace hetbench
