#include <random>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "performance/interval_recorder.hpp"

namespace hetbench {
namespace {

/// A counter of nanoseconds that goes up by `step` at a time.
struct Counter {
  Ticks after(double ns) {
    now += ns;
    return static_cast<Ticks>(now) / step * step;
  }
  Ticks step;
  double now = 0;
};

Ticks step_found(Ticks step, double ns_per_reading) {
  Counter counter{step};
  std::mt19937 random(1);
  std::uniform_real_distribution<double> spread(0.9, 1.1);
  std::vector<Ticks> readings(1024);
  for (Ticks& reading : readings) reading = counter.after(ns_per_reading * spread(random));
  return step_of(readings);
}

TEST(CoarseClock, ItsStepIsFoundUnlessReadingItTakesLonger) {
  EXPECT_EQ(step_found(32, 10), 32);
  EXPECT_EQ(step_found(32, 45), 32);
  EXPECT_EQ(step_found(1000, 10), 1000);
  EXPECT_EQ(step_found(1, 20), 0);
}

/// Of operations one after another, of which the i-th takes `length(i)` ns.
template <class Length>
Samples timed(Ticks true_step, Ticks known_step, int operations, Length length) {
  Histogram times;
  {
    Counter counter{true_step};
    IntervalRecorder recorder(times, 1, known_step);
    Ticks previous = 0;
    for (int index = 0; index < operations; ++index) {
      const Ticks now = counter.after(length(index));
      recorder.record(now - std::exchange(previous, now));
    }
  }
  return times.contents();
}

TEST(CoarseClock, ShortTimesAreNeitherZeroNorWholeSteps) {
  for (const double ns : {3.0, 11.0, 53.0, 130.0, 333.0, 1010.0, 5000.0}) {
    const Samples samples = timed(40, 40, 100'000, [&](int /*index*/) { return ns; });
    EXPECT_EQ(count(samples), 100'000);
    EXPECT_NEAR(quantile(samples, 0.5), ns, ns * 0.04);
    EXPECT_NEAR(samples.sum_ns / 100'000, ns, ns * 0.001);
    EXPECT_GT(samples.min_ns, 0);
  }
  EXPECT_EQ(timed(40, 0, 1000, [](int /*index*/) { return 11.0; }).min_ns, 0) << "as the readings themselves are";
}

TEST(CoarseClock, TheTailIsKeptToWithinAStep) {
  const Samples samples = timed(40, 40, 100'000, [](int index) {
    return index == 777 ? 50'000.0 : index % 50 == 0 ? 410.0 : 97.0;
  });
  EXPECT_NEAR(quantile(samples, 0.5), 97, 4);
  EXPECT_NEAR(quantile(samples, 0.99), 410, 40);
  EXPECT_NEAR(samples.max_ns, 50'000, 40);
}

TEST(CoarseClock, AFineOneHasEachReadingRecorded) {
  const Samples samples = timed(1, 0, 1000, [](int index) { return index % 2 == 0 ? 10.0 : 11.0; });
  EXPECT_EQ(samples.buckets, (std::vector<Histogram::Bucket>{{10, 500}, {11, 500}}));
}

}  // namespace
}  // namespace hetbench
