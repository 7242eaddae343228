#include "gate/budgets.hpp"

#include <gtest/gtest.h>

#include "support/cases.hpp"

namespace hetbench {
namespace {

class Budgets : public testing::Test {
 protected:
  [[nodiscard]] Verdict verdict(const std::string& metric, double limit, const std::string& rival = {}) const {
    const Budget budget{.suite = "latency", .via = "hetcomm/tcp", .metric = metric, .limit = limit, .rival = rival};
    const std::vector<Judgement> judgements = judge_budgets(results, {budget});
    EXPECT_EQ(judgements.size(), 1);
    return judgements.at(0).verdict;
  }

  std::mt19937 random{1};
  Results results{.cases = {case_with("hetcomm/tcp", rounds_around(100, 0.05, random))}};
};

TEST_F(Budgets, ALimitInsideTheIntervalIsInconclusive) {
  EXPECT_EQ(verdict("p50_ns", 110), Verdict::pass);
  EXPECT_EQ(verdict("p50_ns", results.cases[0].estimate.value), Verdict::inconclusive);
  EXPECT_EQ(verdict("p50_ns", 90), Verdict::over_budget);
}

TEST_F(Budgets, ARateMustReachItsLimit) {
  results.cases[0] = case_with("hetcomm/tcp", rounds_around(8e6, 0.05, random), "bytes_per_second");
  results.cases[0].metrics["messages_per_second"] = results.cases[0].estimate.value / 8;
  EXPECT_EQ(verdict("bytes_per_second", 7e6), Verdict::pass);
  EXPECT_EQ(verdict("bytes_per_second", 9e6), Verdict::over_budget);
  EXPECT_EQ(verdict("messages_per_second", results.cases[0].estimate.value / 8), Verdict::inconclusive);
  EXPECT_EQ(verdict("messages_per_second", 1.1e6), Verdict::over_budget);
}

TEST_F(Budgets, ATailsIntervalComesFromTheHistogram) {
  Histogram samples;
  for (int ns = 1; ns <= 2000; ++ns) samples.record(ns > 1950 ? 1000 * (ns - 1950) : 100);
  Case& one = results.cases[0];
  one.histogram = samples.contents();
  one.metrics["p99_ns"] = quantile(one.histogram, 0.99);  // 30 us, give or take 9.
  EXPECT_EQ(verdict("p99_ns", 45'000), Verdict::pass);
  EXPECT_EQ(verdict("p99_ns", 35'000), Verdict::inconclusive);
  EXPECT_EQ(verdict("p99_ns", 15'000), Verdict::over_budget);
  EXPECT_EQ(verdict("p999_ns", 1e9), Verdict::inconclusive);
  EXPECT_EQ(verdict("bytes_per_second", 1), Verdict::failed);
}

TEST_F(Budgets, ARivalIsComparedRoundByRound) {
  EXPECT_EQ(verdict("p50_ns", 1.1, "sockets/tcp"), Verdict::failed);
  results.cases = {case_with("hetcomm/tcp", {105, 420, 105, 420, 105, 420}),
                   case_with("sockets/tcp", {100, 400, 100, 400, 100, 400})};
  EXPECT_EQ(verdict("p50_ns", 1.06, "sockets/tcp"), Verdict::pass);
  EXPECT_EQ(verdict("p50_ns", 1.04, "sockets/tcp"), Verdict::over_budget);
  results.cases[1].tool = "sockperf";  // Its rounds were not ours.
  EXPECT_EQ(verdict("p50_ns", 1.06, "sockets/tcp"), Verdict::inconclusive);
}

TEST_F(Budgets, ACountMayHaveALimitOfZero) {
  results.cases[0].metrics["late"] = 0;
  EXPECT_EQ(verdict("late", 0), Verdict::pass);
  results.cases[0].metrics["late"] = 1;
  EXPECT_EQ(verdict("late", 0), Verdict::over_budget);
  EXPECT_EQ(verdict("late", 1), Verdict::pass);
}

TEST_F(Budgets, WhatWasNotMeasuredNeverPasses) {
  results.cases[0] = case_with("hetcomm/tcp", {0, 0, 0, 0, 0, 0});
  EXPECT_EQ(verdict("p50_ns", 1e9), Verdict::inconclusive);
  results.cases[0] = case_with("hetcomm/tcp", {1, 1, 1});
  EXPECT_EQ(verdict("p50_ns", 1e9), Verdict::inconclusive);
  results.cases[0].status = CaseStatus::skipped;
  EXPECT_EQ(verdict("p50_ns", 1e9), Verdict::failed);
  EXPECT_EQ(judge_presence(results, {"hetcomm/tcp"}).size(), 1);
  results.cases.clear();
  EXPECT_EQ(verdict("p50_ns", 1e9), Verdict::failed);
}

}  // namespace
}  // namespace hetbench
