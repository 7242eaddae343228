#include "stats/estimate.hpp"

#include <random>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

TEST(Estimate, TooFewRoundsGiveNoIntervalAndNoWinner) {
  EXPECT_FALSE(median_of({1, 2, 3, 4, 5}).interval);
  EXPECT_EQ(compare({1, 1, 1, 1, 1}, {9, 9, 9, 9, 9}), 0);
  EXPECT_EQ(compare(std::vector<double>(fewest_rounds, 1), std::vector<double>(fewest_rounds, 9)), -1);
}

TEST(Estimate, TheIntervalHoldsTheTrueMedianAsOftenAsItSays) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> skewed(0, 2);
  int misses = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> values(30);
    for (double& value : values) value = skewed(random);
    misses += median_of(values).excludes(1) ? 1 : 0;
  }
  EXPECT_NEAR(misses, 2000 * 0.043, 30);  // The exact share for 30 values.
}

TEST(Estimate, ThePercentileIntervalHoldsTheTruePercentile) {
  std::mt19937 random(1);
  const Interval shares = percentile_interval(0.99, 5000);
  std::binomial_distribution<int> under_true_p99(5000, 0.99);
  int misses = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const double share = under_true_p99(random) / 5000.0;
    misses += share < shares.low || share >= shares.high ? 1 : 0;
  }
  EXPECT_GT(misses, 4000 * 0.015);
  EXPECT_LT(misses, 4000 * 0.05);
}

TEST(Estimate, PairingSeesThroughAMovingMachine) {
  const auto ratio = paired_ratio({27.5, 77, 385, 27.5, 385, 77}, {25, 70, 350, 25, 350, 70});
  EXPECT_NEAR(ratio->value, 1.1, 1e-9);
  EXPECT_TRUE(ratio->excludes(1));
}

}  // namespace
}  // namespace hetbench
