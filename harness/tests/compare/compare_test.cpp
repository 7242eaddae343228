#include "compare/compare.hpp"

#include <gmock/gmock.h>

#include "support/cases.hpp"

namespace hetbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// On a machine whose speed swings fourfold between rounds.
Case timed(const char* via, double scale, const char* metric = "p50_ns") {
  Case one{.suite = "latency", .via = via, .size = 8, .memory = "host", .wait = "spin", .metric = metric};
  for (const double ns : {100, 100, 400, 400, 100, 100, 400, 400, 100, 100, 100, 100}) one.rounds.push_back(ns * scale);
  one.estimate = median_of(one.rounds);
  one.metrics[metric] = one.estimate.value;
  return one;
}

NamedResults file_of(std::vector<Case> cases, const char* host = "edge") {
  return {"run.json", {.context = {{"host", host}}, .cases = std::move(cases)}};
}

TEST(Compare, OneRunIsPairedByRoundAndTwoRunsAreNot) {
  EXPECT_THAT(side_by_side({file_of({timed("mpi/shm", 1.2), timed("ucx/shm", 1)})}, ""),
              ContainsRegex("mpi/shm +median +120 ns .* 1.20x +1.20[.][.]1.20 +ucx/shm\n"));
  const std::string two = side_by_side({file_of({timed("mpi/shm", 1)}), file_of({timed("mpi/shm", 1.2)})}, "");
  EXPECT_THAT(two, ContainsRegex("2 +mpi/shm .* 1.20x [(]tie[)] .* mpi/shm in 1\n"));
  EXPECT_THAT(two, Not(HasSubstr("not alike")));
}

TEST(Compare, AgainstNamesTheReferenceOfEveryFile) {
  const NamedResults run = file_of({timed("mpi/shm", 2), timed("ucx/shm", 1)});
  EXPECT_THAT(side_by_side({run, run}, "mpi/shm"), ContainsRegex("2 +ucx/shm[^\n]* 0.50x[^\n]* mpi/shm in 1\n"));
}

TEST(Compare, FiguresThatAreNotAlikeAreSaidToBe) {
  Case foreign = timed("osu/mpi", 3, "mean_ns");
  foreign.wait = "sleep";
  Case own = timed("mpi/shm", 1);
  EXPECT_THAT(
      side_by_side({file_of({own}), file_of({foreign}, "other")}, ""),
      ContainsRegex("3.00x +none .* not alike: mean against median, sleep against spin waiting, another machine"));
  own.metrics["mean_ns"] = 150;
  EXPECT_THAT(side_by_side({file_of({own}), file_of({foreign})}, ""), ContainsRegex("2.00x +none .* ratio of means"));
}

TEST(Compare, ARunBetweenTwoHostsStandsBesideAnyOther) {
  Case link = timed("mpi/tcp", 1);
  link.source = "a";
  link.target = "b";
  EXPECT_THAT(side_by_side({file_of({link}), file_of({timed("osu/mpi", 2)})}, ""),
              ContainsRegex("2.00x.* mpi/tcp in 1"));
}

TEST(Compare, JitterFavoursTheSetupThatIsOnTime) {
  Case spinning = jitter_case("hetcomm/shm", 10.8e3, 3986);
  spinning.metrics["p99_ns"] = 42.7e6;
  Case sleeping = jitter_case("hetcomm/shm", 138e3, 0);
  sleeping.metrics["p99_ns"] = 149e3;
  EXPECT_THAT(side_by_side({file_of({spinning}), file_of({sleeping})}, ""),
              ContainsRegex("3986 of 9000 [(]44%[)] past 500 us +p99 +42.7 ms\n"
                            ".* 0 of 9000 past 500 us +p99 +149 us +0.0035x .* better: late less often"));
  sleeping.via = "mpi/shm";
  EXPECT_THAT(side_by_side({file_of({spinning, sleeping})}, ""),
              ContainsRegex(" 287x .* mpi/shm +worse: late more often"));
}

TEST(Compare, ATimersTailAndWorstCaseAreShown) {
  Case timer = timed("cyclictest/timer", 1, "mean_ns");
  timer.suite = "jitter";
  timer.metrics.insert({{"p99_ns", 31e3}, {"max_ns", 2.5e6}});
  EXPECT_THAT(side_by_side({file_of({timer})}, ""), ContainsRegex("p99 +max\n.* mean +100 ns .* 31.0 us +2.50 ms"));
}

TEST(Compare, ARowThatIsLateMoreOftenIsNoTie) {
  const auto with_late = [](double late) {
    return side_by_side({file_of({jitter_case("hetcomm/shm", 20e3, 10), jitter_case("mpi/shm", 20e3, late)})}, "");
  };
  EXPECT_THAT(with_late(10), HasSubstr("1.00x (tie)"));
  EXPECT_THAT(with_late(300), HasSubstr("worse: late more often"));
  EXPECT_THAT(with_late(300), Not(HasSubstr("(tie)")));
}

TEST(Compare, AnotherLinkIsNamedAndAGreatDropIsNotZero) {
  const auto over = [](const char* interface, double scale) {
    NamedResults file = file_of({timed("mpi/tcp", scale, "bytes_per_second")});
    file.results.hosts["a"]["interface"] = interface;
    return file;
  };
  EXPECT_THAT(side_by_side({over("veth0", 300), over("slow0", 1)}, ""),
              ContainsRegex("over slow0.* 0.0033x +0.00[0-9]+[.][.]0.0[0-9]+ .* not alike: another link"));
}

TEST(Compare, AFailedCaseShowsItsReasonAsText) {
  Case failed{
      .suite = "latency", .via = "mpi/shm", .size = 8, .status = CaseStatus::failed, .reason = "it\033[2J\nhung"};
  EXPECT_THAT(side_by_side({file_of({failed})}, ""), HasSubstr("failed: it [2J hung"));
}

}  // namespace
}  // namespace hetbench
