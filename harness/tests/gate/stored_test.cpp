#include "gate/stored.hpp"

#include <gtest/gtest.h>

#include "support/cases.hpp"

namespace hetbench {
namespace {

class Stored : public testing::Test {
 protected:
  /// On a steady machine.
  Results run(double code = 1, double machine = 1) {
    return {.cases = {case_with("hetcomm/shm", rounds_around(100 * code * machine, 0.01, random)),
                      case_with("floor/shm", rounds_around(80 * machine, 0.01, random))}};
  }

  /// On one that changes between two states every few rounds, and in which each run has a bias of its own.
  Results restless_run(double code) {
    std::vector<double> floor = rounds_around(80, 0.04, random, 60);
    std::vector<double> shm = rounds_around(30, 0.1, random, 60);
    std::vector<double> tcp = rounds_around(7000 * rounds_around(1, 0.02, random)[0], 0.08, random, 60);
    bool far = random() % 2 == 0;
    for (std::size_t round = 0; round < floor.size(); ++round) {
      far ^= random() % 8 == 0;
      floor[round] *= far ? 4 : 1;
      shm[round] = (shm[round] + floor[round]) * code;
      tcp[round] *= far ? 1.3 : 1;
    }
    return {.cases = {case_with("hetcomm/shm", shm), case_with("hetcomm/tcp", tcp), case_with("floor/shm", floor)}};
  }

  std::mt19937 random{1};
};

TEST_F(Stored, OnASteadyMachineTheSameCodePassesAndSlowerCodeRegresses) {
  EXPECT_EQ(judge_stored(run(), run()).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(run(), run(0.5)).verdict, Verdict::pass);
  const Gate gate = judge_stored(run(), run(1.1));
  EXPECT_EQ(gate.verdict, Verdict::regression);
  ASSERT_EQ(gate.cases.size(), 1);
  EXPECT_NEAR(gate.cases[0].slowdown->value, 1.1, 0.01);
  EXPECT_EQ(judge_stored(run(), run(1.1), {.threshold = 0.2}).verdict, Verdict::pass);
}

TEST_F(Stored, AChangeOfMethodIsNotTakenForOneOfCodeOrMachine) {
  Results better_floor = run(2, 0.5);
  better_floor.cases[1].transport = "shm, the best of several methods";
  EXPECT_EQ(judge_stored(run(), better_floor).verdict, Verdict::pass);
  Results one_buffer = run(0.8);
  one_buffer.cases[0].metrics["buffers"] = 1;
  EXPECT_EQ(judge_stored(run(), one_buffer).verdict, Verdict::inconclusive);
}

TEST_F(Stored, ALowerRateIsASlowdown) {
  const auto at = [&](double rate) {
    return Results{.cases = {case_with("hetcomm/shm", rounds_around(rate, 0.01, random), "bytes_per_second")}};
  };
  EXPECT_NEAR(judge_stored(at(1e9), at(0.8e9)).cases.at(0).slowdown->value, 1.25, 0.02);
  EXPECT_EQ(judge_stored(at(1e9), at(2e9)).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(at(1e9), at(0)).verdict, Verdict::regression);
}

TEST_F(Stored, TheFloorTellsASlowerMachineFromSlowerCode) {
  const Gate slower = judge_stored(run(), run(1, 1.5));
  EXPECT_EQ(slower.verdict, Verdict::inconclusive);
  EXPECT_TRUE(slower.cases.at(0).reason.starts_with("the machine was slower"));
  EXPECT_EQ(judge_stored(run(), run(1.3, 1.5)).verdict, Verdict::regression);
  EXPECT_EQ(judge_stored(run(), run(1.5, 1 / 1.5)).verdict, Verdict::inconclusive);
}

TEST_F(Stored, ARestlessMachineRaisesFewFalseAlarmsAndHidesNoLargeSlowdown) {
  int alarms = 0;
  int caught = 0;
  for (int trial = 0; trial < 400; ++trial) {
    alarms += judge_stored(restless_run(1), restless_run(1)).verdict == Verdict::regression ? 1 : 0;
    const Verdict verdict = judge_stored(restless_run(1), restless_run(1.5)).verdict;
    caught += verdict == Verdict::regression ? 1 : 0;
    EXPECT_NE(verdict, Verdict::pass);
  }
  EXPECT_LE(alarms, 400 * 0.05);
  EXPECT_GE(caught, 400 * 0.7);
}

TEST_F(Stored, BeingSlowerStillInSomeRoundsIsNoExcuseAndBeingFasterIsNoFault) {
  const auto uneven = [&](double code, double at_first) {
    Results results = run(code);
    std::vector<double> rounds = results.cases[0].rounds;
    for (std::size_t round = 0; round < 13; ++round) rounds[round] *= at_first;
    results.cases[0] = case_with("hetcomm/shm", rounds);
    return results;
  };
  EXPECT_EQ(judge_stored(run(), uneven(1.1, 10)).verdict, Verdict::regression);
  EXPECT_EQ(judge_stored(run(), uneven(1, 0.1)).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(run(), uneven(1, 10)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(run(), uneven(1.1, 0.1)).verdict, Verdict::inconclusive);
}

TEST_F(Stored, SomeRoundsWithALikeFloorDoNotSpeakForTheRest) {
  const auto spoiled = [&](std::size_t rounds, double code) {
    std::vector<double> shm = rounds_around(100, 0.004, random);
    std::vector<double> floor = rounds_around(80, 0.004, random);
    for (std::size_t round = 0; round < rounds; ++round) {
      shm[round] *= code;
      floor[round] *= 1.25;
    }
    return Results{.cases = {case_with("hetcomm/shm", shm), case_with("floor/shm", floor)}};
  };
  const Gate gate = judge_stored(spoiled(0, 1), spoiled(21, 10));
  EXPECT_EQ(gate.verdict, Verdict::inconclusive);
  EXPECT_TRUE(gate.cases.at(0).reason.starts_with("the floor was alike in only 30%")) << gate.cases.at(0).reason;
  EXPECT_EQ(judge_stored(spoiled(0, 1), spoiled(21, 1)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(spoiled(0, 1), spoiled(15, 10)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(spoiled(0, 1), spoiled(5, 10)).verdict, Verdict::pass);
}

TEST_F(Stored, SpeedThatComesOfLosingMessagesIsNoPass) {
  const auto with = [&](const std::string& metric, double figure, double code = 1) {
    Results results = run(code);
    results.cases[0].samples = 1000;
    results.cases[0].metrics[metric] = figure;
    return results;
  };
  EXPECT_EQ(judge_stored(with("lost_share", 0.5), with("lost_share", 0.54)).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(with("lost_share", 0.5), with("lost_share", 0.56)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(run(), with("lost", 1000)).cases.at(0).reason, "lost messages rose from 0.0% to 50.0%");
  EXPECT_EQ(judge_stored(run(), with("lost_share", 0.9, 2)).verdict, Verdict::regression);
}

TEST_F(Stored, AFigureThatCannotBeRightIsNoPass) {
  EXPECT_EQ(judge_stored(run(), run(0)).cases.at(0).reason, "the candidate has a time of zero");
  Results edited = run();
  edited.cases[0].estimate.value = 150;
  EXPECT_EQ(judge_stored(run(), edited).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(edited, run()).cases.at(0).reason, "the baseline has a value outside the range of its rounds");
}

TEST_F(Stored, AnotherSpanIsNoPassAndAnotherToolIsNamed) {
  Results before = run();
  Results after = run();
  after.cases[0].spans = "a round trip";
  EXPECT_EQ(judge_stored(before, after).verdict, Verdict::pass);
  before.cases[0].spans = "one way";
  EXPECT_EQ(judge_stored(before, after).verdict, Verdict::inconclusive);
  after.cases[0].tool = "osu";
  before.cases[0].spans.clear();
  EXPECT_EQ(judge_stored(before, after).verdict, Verdict::inconclusive);
  before.cases[0].spans = "a round trip";
  const Gate gate = judge_stored(before, after);
  EXPECT_EQ(gate.verdict, Verdict::pass);
  EXPECT_EQ(gate.notes, std::vector<std::string>{"the tool of hetcomm/shm differs: hetbench then, osu now"});
}

TEST_F(Stored, AMissingOrFailedCaseNeverPasses) {
  for (const CaseStatus status : {CaseStatus::skipped, CaseStatus::failed}) {
    Results broken = run();
    broken.cases[0].status = status;
    EXPECT_EQ(judge_stored(run(), broken).verdict, Verdict::failed);
    EXPECT_EQ(judge_stored(broken, run()).verdict, Verdict::inconclusive);
  }
  EXPECT_EQ(judge_stored(run(), {}).verdict, Verdict::failed);
  EXPECT_EQ(judge_stored({}, {}).verdict, Verdict::inconclusive);
}

TEST_F(Stored, ANewCaseIsNamedAndBlocksNothing) {
  Results more = run();
  more.cases.push_back(case_with("hetcomm/tcp", rounds_around(7000, 0.01, random)));
  const Gate gate = judge_stored(run(), more);
  EXPECT_EQ(gate.verdict, Verdict::pass);
  EXPECT_EQ(gate.notes, std::vector<std::string>{"latency 8 B hetcomm/tcp is new, and so was not judged"});
}

TEST_F(Stored, TooFewRoundsOrUnlikeFiguresAreInconclusive) {
  const Results brief{.cases = {case_with("hetcomm/shm", {50, 50, 50, 50, 50})}};
  EXPECT_EQ(judge_stored(run(), brief).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(brief, brief).verdict, Verdict::inconclusive);
  const Results mean{.cases = {case_with("hetcomm/shm", rounds_around(50, 0.01, random), "mean_ns")}};
  EXPECT_EQ(judge_stored(run(), mean).cases.at(0).reason, "the figures are not alike: p50_ns and mean_ns");
}

TEST_F(Stored, ContendedCpusAreNoEvidence) {
  Results busy = run(2);
  busy.cases[0].cpu = {{.wall_seconds = 1, .queued_seconds = 0.5}};
  EXPECT_EQ(judge_stored(run(), busy).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(busy, run()).verdict, Verdict::inconclusive);
}

TEST_F(Stored, ATailIsJudgedOnlyWhenAskedFor) {
  const auto with_tail = [&](double ns) {
    Results results = run();
    results.cases[0].metrics["p99_ns"] = ns;
    results.cases[0].round_metrics["p99_ns"] = rounds_around(ns, 0.02, random);
    return results;
  };
  EXPECT_EQ(judge_stored(with_tail(200), with_tail(300)).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(with_tail(200), with_tail(300), {.tails = {"p99_ns"}}).verdict, Verdict::regression);
  EXPECT_EQ(judge_stored(with_tail(200), with_tail(300), {.tails = {"p99_ns"}, .tail_threshold = 1}).verdict,
            Verdict::pass);
  EXPECT_EQ(judge_stored(run(), run(), {.tails = {"p99_ns"}}).verdict, Verdict::inconclusive);
}

TEST_F(Stored, AnInterruptedRunIsNoPassAndWhatItDidNotReachHasNotFailed) {
  const auto interrupted = [&](double code) {
    Results results = run(code);
    results.incomplete = true;
    return results;
  };
  EXPECT_EQ(judge_stored(run(), interrupted(1)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(interrupted(1), run()).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(run(), interrupted(2)).verdict, Verdict::regression);
  Results cut = interrupted(1);
  cut.cases[0].status = CaseStatus::skipped;
  EXPECT_EQ(judge_stored(run(), cut).verdict, Verdict::inconclusive);
  cut.cases[0].status = CaseStatus::failed;
  EXPECT_EQ(judge_stored(run(), cut).verdict, Verdict::failed);
}

TEST_F(Stored, OtherHardwareIsInconclusiveWhetherFasterOrSlower) {
  const auto reason = [&](Results before, Results after) {
    before.cases = run().cases;
    for (const double code : {0.5, 2.0}) {
      after.cases = run(code).cases;
      if (judge_stored(before, after).verdict != Verdict::inconclusive) return std::string("judged");
    }
    return judge_stored(before, after).cases.at(0).reason;
  };
  const std::string lead = "the baseline was measured on ";
  EXPECT_EQ(reason({.context = {{"host", "a"}}}, {.context = {{"host", "b"}}}), lead + "another machine");
  EXPECT_EQ(reason({.context = {{"cpu", "a"}}}, {.context = {{"cpu", "b"}}}), lead + "another machine");
  EXPECT_EQ(reason({.pinning = {0, 1}}, {.pinning = {0, 0}}), lead + "other CPUs");
  const auto over = [](const char* interface, const char* address) {
    return Results{.hosts = {{"a", {{"interface", interface}, {"address", address}}}}};
  };
  EXPECT_EQ(reason(over("eth0", "10.0.0.1"), over("ib0", "10.0.0.1")), lead + "another link");
  EXPECT_EQ(reason(over("eth0", "10.0.0.1"), over("eth0", "10.0.0.7")), "judged");
  EXPECT_EQ(reason({.context = {{"kernel", "6.1"}}}, {.context = {{"kernel", "6.2"}}}), "judged");
}

TEST_F(Stored, OtherSettingsAreInconclusiveAndTheCureIsNamed) {
  Results touched = run(3);
  for (Case& one : touched.cases) one.touch = true;
  const Gate gate = judge_stored(run(), touched);
  EXPECT_EQ(gate.verdict, Verdict::inconclusive);
  ASSERT_EQ(gate.cases.size(), 1);
  EXPECT_EQ(
      gate.cases[0].reason,
      "only the baseline left its payloads untouched; run the candidate with --no-touch, or measure a new baseline");
  EXPECT_TRUE(gate.notes.empty());
  touched.cases[0].wait = "sleep";
  EXPECT_NE(judge_stored(touched, run()).cases.at(0).reason.find("with --touch --wait sleep,"), std::string::npos);
}

TEST_F(Stored, EveryDifferenceOfContextIsNamed) {
  Results before = run();
  Results after = run();
  before.context = {{"kernel", "6.1"}, {"cpu", "same"}, {"time", "noon"}};
  after.context = {{"kernel", "6.2"}, {"cpu", "same"}, {"time", "dusk"}, {"gate_time", "night"}};
  after.libraries = {{"ucx", "1.13"}};
  EXPECT_EQ(
      judge_stored(before, after).notes,
      (std::vector<std::string>{"kernel differs: 6.1 then, 6.2 now", "library ucx differs: nothing then, 1.13 now"}));
}

}  // namespace
}  // namespace hetbench
