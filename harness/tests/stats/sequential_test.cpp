#include "stats/sequential.hpp"

#include <random>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

TEST(SequentialMedian, TheIntervalHoldsTheMedianAtEveryLookThoughBatchesShareABias) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  int misses = 0;
  int naive_misses = 0;
  for (int trial = 0; trial < 400; ++trial) {
    SequentialMedian median;
    std::vector<double> all;
    bool missed = false;
    for (int look = 0; look < 50; ++look) {
      const double bias = 2 * normal(random);
      std::vector<double> batch(1 + random() % 6);
      for (double& value : batch) value = std::exp(bias + normal(random));  // Skewed, with a median of 1.
      all.insert(all.end(), batch.begin(), batch.end());
      median.add(batch);
      missed |= median.is_over(1, interval_risk) || median.is_under(1, interval_risk);
    }
    misses += missed || median.estimate().excludes(1) ? 1 : 0;
    naive_misses += median_of(all).excludes(1) ? 1 : 0;
  }
  EXPECT_LE(misses, 400 * 0.05);
  EXPECT_GT(misses, 0);
  EXPECT_GT(naive_misses, 400 * 0.15);  // Counting rounds as independent fails even with a single look.
}

TEST(SequentialMedian, TheIntervalNeedsEightBatchesAndThenNarrows) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(5, 1);
  SequentialMedian median;
  for (int batches = 1; batches <= 1000; ++batches) {
    median.add({normal(random)});
    if (batches > 10) continue;
    EXPECT_EQ(median.estimate().interval.has_value(), batches >= 8) << batches;
  }
  const Interval interval = *median.estimate().interval;
  EXPECT_NEAR(interval.low, 4.87, 0.12);
  EXPECT_NEAR(interval.high, 5.13, 0.12);
}

TEST(SequentialMedian, TiesAreNoEvidence) {
  SequentialMedian median;
  for (int batch = 0; batch < 50; ++batch) median.add({3, 3});
  EXPECT_FALSE(median.is_over(3, 0.5));
  EXPECT_FALSE(median.is_under(3, 0.5));
  EXPECT_EQ(median.estimate().interval->low, 3);
  EXPECT_EQ(median.estimate().interval->high, 3);
}

}  // namespace
}  // namespace hetbench
