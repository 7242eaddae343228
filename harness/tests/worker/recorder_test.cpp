#include "worker/recorder.hpp"

#include <gtest/gtest.h>

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// A message is due each millisecond, and times are given in milliseconds.
class Recording : public testing::Test {
 protected:
  Recording() { recorder.start(0); }
  static Ticks at(double ms) { return Clock::get().to_ticks(ms * 1e6); }
  void answer(std::size_t message, double after_ms) {
    const auto due = static_cast<double>(message);
    recorder.answered(message, at(due), at(due + after_ms));
  }

  Record first, second;
  Recorder recorder{
      {.duration = 1000s, .rate = 1000, .deadline = 3ms, .interval = 1s, .spike_threshold = 500us}, 3s, first};
};

TEST_F(Recording, ASpikeIsTheWorstOfARunOfSlowMessages) {
  std::size_t message = 0;
  for (const double ms : {0.1, 0.6, 4.0, 3.1, 2.2, 0.1, 0.9}) answer(message++, ms);
  recorder.finish(at(8));
  ASSERT_EQ(first.spikes, 2U);
  const SlowTrip worst = std::ranges::max(first.worst(), {}, &SlowTrip::length);
  EXPECT_EQ(worst.due, at(2));
  EXPECT_EQ(worst.messages, 4U);
  EXPECT_EQ(first.settled - first.in_time, 2U);
}

TEST_F(Recording, OnlyTheWorstAreKeptAndAllAreCounted) {
  for (std::size_t spike = 0; spike < 300; ++spike) {
    answer(2 * spike, 1 + static_cast<double>(spike * 7 % 300));
    answer(2 * spike + 1, 0.1);
  }
  EXPECT_EQ(first.spikes, 300U);
  ASSERT_EQ(first.worst().size(), most_spikes);
  EXPECT_GT(std::ranges::min(first.worst(), {}, &SlowTrip::length).length(), at(200.5));
}

TEST_F(Recording, AStallAcrossTheEndOfAnIntervalIsOneSpike) {
  answer(990, 20);
  ASSERT_TRUE(recorder.wants_cut(at(1010)));
  recorder.cut(at(1010), second);
  EXPECT_FALSE(recorder.wants_cut(at(1999)));
  answer(991, 19);
  answer(992, 0.1);
  EXPECT_EQ(first.spikes, 0U);
  ASSERT_EQ(second.spikes, 1U);
  EXPECT_EQ(second.worst()[0].due, at(990));
}

TEST_F(Recording, LostMessagesAreSettledAndNotInTime) {
  answer(4, 0.1);
  recorder.settle(9);
  EXPECT_EQ(first.settled, 9U);
  EXPECT_EQ(first.in_time, 1U);
}

TEST_F(Recording, IntervalsGrowToTheLongestThatIsAllowed) {
  std::vector<int> cuts;
  for (int ms = 1; ms < 200'000; ms += 10) {
    if (!recorder.wants_cut(at(ms))) continue;
    recorder.cut(at(ms), cuts.size() % 2 == 0 ? second : first);
    cuts.push_back(ms);
  }
  EXPECT_EQ(cuts.at(18) - cuts.at(17), 1000);
  EXPECT_EQ(cuts.back() - cuts.at(cuts.size() - 2), 3000);
}

TEST_F(Recording, TheLastIntervalIsNoSliver) {
  EXPECT_TRUE(recorder.wants_cut(at(999'400)));
  EXPECT_FALSE(recorder.wants_cut(at(999'600)));
}

}  // namespace
}  // namespace hetbench
