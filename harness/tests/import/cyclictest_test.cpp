#include "import/support.hpp"

namespace hetbench {
namespace {

using testing::HasSubstr;

const std::string slow = "T: 0 (10630) P: 0 I:1000 C:    300 Min:  24884 Act:   68244 Avg:   67420 Max:  225589\n";

TEST(Cyclictest, TheThreadsOfASummaryArePooled) {
  const Case one = only(sample("cyclictest.txt"));
  EXPECT_EQ(one.suite + " " + one.via, "jitter cyclictest/timer");
  EXPECT_EQ(one.samples, 515);
  EXPECT_EQ(one.metrics.at("min_ns"), 57e3);
  EXPECT_EQ(one.metrics.at("max_ns"), 4128e3);
  EXPECT_NEAR(one.metrics.at("mean_ns"), (300 * 83e3 + 215 * 72e3) / 515, 1e-6);
  EXPECT_FALSE(one.metrics.contains("p50_ns"));
}

TEST(Cyclictest, OfALiveDisplayTheLastLinesCount) {
  const Case one = only(sample("cyclictest_live.txt"));
  EXPECT_EQ(one.samples, 60 + 47);
  EXPECT_EQ(one.rounds.size(), 1);
}

TEST(Cyclictest, OverflowsAreCountedAndGiveNoPercentile) {
  const Case one = only(sample("cyclictest_histogram.txt"));
  EXPECT_EQ(one.samples, 3000);
  EXPECT_EQ(one.metrics.at("max_ns"), 5710e3);
  EXPECT_FALSE(one.metrics.contains("p50_ns"));
}

TEST(Cyclictest, AHistogramGivesPercentilesWithOrWithoutAColumnOfSums) {
  const std::string text =
      "# Histogram\n000004 000300 000300 000600\n000005 000190 000190 000380\n000009 000010 000005 000015\n"
      "# Min Latencies: 00004 00004\n# Avg Latencies: 00004 00005\n# Max Latencies: 00009 00031 00031\n"
      "# Histogram Overflows: 00000 00005 00005\n";
  const Case one = only(text);
  EXPECT_EQ(one.samples, 1000);
  EXPECT_EQ(one.metrics.at("p50_ns"), 4e3);
  EXPECT_EQ(one.metrics.at("p99_ns"), 9e3);
  EXPECT_FALSE(one.metrics.contains("p999_ns"));
  EXPECT_THAT(refusal_of(text.substr(0, text.find("# Max"))), HasSubstr("cut short"));
}

TEST(Cyclictest, JsonStatesItsUnit) {
  std::string text = sample("cyclictest.json");
  EXPECT_EQ(only(text).metrics.at("min_ns"), 58e3);
  EXPECT_EQ(only(text).metric, "p50_ns");
  text.replace(text.find("_in_ns\": 0"), 10, "_in_ns\": 1");
  EXPECT_EQ(only(text).metrics.at("min_ns"), 58);
  EXPECT_THAT(refusal_of(text.substr(0, text.size() / 2)), HasSubstr("log"));
}

TEST(Cyclictest, TextThatMayBeInNanosecondsNeedsItsCommand) {
  EXPECT_THAT(refusal_of(slow), HasSubstr("with -N, nanoseconds"));
  for (const char* flags : {"-q -N", "-qmN", "--nsecs -q"}) {
    EXPECT_EQ(only(std::string("$ sudo cyclictest ") + flags + "\n" + slow).metrics.at("max_ns"), 225589) << flags;
  }
  EXPECT_EQ(only("$ cyclictest -q\n" + slow).metrics.at("max_ns"), 225589e3);
}

TEST(Cyclictest, RunsInOneFileStayApart) {
  std::string second = sample("cyclictest.txt");
  second.replace(second.find("10620"), 5, "10999");
  EXPECT_EQ(only(sample("cyclictest.txt") + second).rounds.size(), 2);
}

}  // namespace
}  // namespace hetbench
