#include "performance/histogram.hpp"

#include <gtest/gtest.h>

namespace hetbench {
namespace {

Samples samples_of(std::initializer_list<std::pair<double, int>> repeats) {
  Histogram histogram;
  for (const auto& [ns, times] : repeats) {
    for (int time = 0; time < times; ++time) histogram.record(ns);
  }
  return histogram.contents();
}

TEST(Histogram, OneEarlySpikeSurvivesAMillionSamples) {
  const Samples samples = samples_of({{5e7, 1}, {100, 1'000'000}});
  EXPECT_EQ(count(samples), 1'000'001);
  EXPECT_EQ(samples.max_ns, 5e7);
  EXPECT_NEAR(samples.buckets.back().lower_ns, 5e7, 5e7 / 128);
  EXPECT_NEAR(quantile(samples, 0.5), 100, 0.5);
}

TEST(Histogram, QuantilesAreWithinOnePercent) {
  Histogram histogram;
  for (int ns = 1; ns <= 100'000; ++ns) histogram.record(ns);
  for (const double share : {0.01, 0.5, 0.99, 0.999}) {
    EXPECT_NEAR(quantile(histogram.contents(), share), share * 100'000, share * 1000);
  }
}

TEST(Histogram, AMedianMovesSmoothlyBetweenTheStepsOfACoarseClock) {
  EXPECT_NEAR(quantile(samples_of({{70, 510}, {80, 490}}), 0.5), 75, 0.5);
  EXPECT_NEAR(quantile(samples_of({{70, 490}, {80, 510}}), 0.5), 75.3, 0.5);
}

TEST(Histogram, PoolingIsRecordingEverything) {
  const Samples both = pooled(samples_of({{90, 3}, {1e6, 1}}), samples_of({{90, 2}, {7, 5}}));
  const Samples all = samples_of({{90, 5}, {1e6, 1}, {7, 5}});
  EXPECT_EQ(both.buckets, all.buckets);
  EXPECT_EQ(both.sum_ns, all.sum_ns);
  EXPECT_EQ(both.min_ns, 7);
}

TEST(Histogram, APercentileNeedsTenSamplesBeyondIt) {
  EXPECT_FALSE(supported_quantile(samples_of({{100, 999}}), 0.99));
  EXPECT_TRUE(supported_quantile(samples_of({{100, 1000}}), 0.99));
}

TEST(Histogram, KeepsSamplesOutsideItsRange) { EXPECT_EQ(count(samples_of({{0, 1}, {-3, 1}, {1e18, 1}})), 3); }

}  // namespace
}  // namespace hetbench
