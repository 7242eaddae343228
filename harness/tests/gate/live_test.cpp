#include "gate/live.hpp"

#include <gtest/gtest.h>

#include "results/named_case.hpp"
#include "support/cases.hpp"

namespace hetbench {
namespace {

/// Plays the runner, on a machine that moves fourfold and whose workers each have a bias of their own.
struct Simulation {
  double slowdown = 1;  ///< Of the first case.
  double noise = 0.03, bias = 0.02;
  std::size_t cases = 4, most_epochs = 100;
  bool stops_early = true;

  Epoch epoch_of(double factor, std::mt19937& random) const {
    const std::vector<double> biases = rounds_around(1, bias, random, 2);
    std::student_t_distribution<double> heavy_tailed(3);
    Epoch epoch;
    for (int round = 0; round < 3; ++round) {
      const double machine = random() % 3 == 0 ? 400 : 100;
      epoch.baseline.push_back({machine * biases[0] * std::exp(noise * heavy_tailed(random))});
      epoch.candidate.push_back({machine * biases[1] * std::exp(noise * heavy_tailed(random)) * factor});
    }
    return epoch;
  }

  Gate run(std::mt19937& random) const {
    LiveGate gate({}, stops_early);
    Results results;
    for (std::size_t at = 0; at < cases; ++at)
      results.cases.push_back(case_with("hetcomm/" + std::to_string(at), {100}));
    std::vector<Case> open = results.cases;
    for (std::size_t epochs = 0; epochs < most_epochs; ++epochs) {
      std::erase_if(open, [&](const Case& one) {
        return !gate.wants_more(one, epoch_of(one.via == "hetcomm/0" ? slowdown : 1, random));
      });
    }
    return gate.finish(results, results);
  }

  [[nodiscard]] std::map<Verdict, int> tally(int gates) const {
    std::mt19937 random(1);
    std::map<Verdict, int> verdicts;
    for (int at = 0; at < gates; ++at) ++verdicts[run(random).verdict];
    return verdicts;
  }
};

TEST(Live, TheSameCodePasses) {
  auto verdicts = Simulation{}.tally(300);
  EXPECT_EQ(verdicts[Verdict::regression], 0);
  EXPECT_GE(verdicts[Verdict::pass], 297);
}

TEST(Live, TenPercentIsCaught) { EXPECT_EQ(Simulation{.slowdown = 1.1}.tally(300)[Verdict::regression], 300); }

// Noise this large puts half of all estimates past the threshold, so only the test of significance holds alarms down.
TEST(Live, FalseAlarmsStayUnderOneInAHundredThoughEachEpochHasALargeBias) {
  EXPECT_LE((Simulation{.noise = 0.1, .bias = 1, .most_epochs = 40}.tally(500)[Verdict::regression]), 5);
}

TEST(Live, ASlowdownOnTheThresholdSeldomPassesHoweverOftenItIsLookedAt) {
  EXPECT_LE((Simulation{.slowdown = 1.05, .cases = 1}.tally(400)[Verdict::pass]), 400 * 0.025);
}

TEST(Live, ASlowdownWellUnderTheThresholdIsNoRegression) {
  EXPECT_LE((Simulation{.slowdown = 1.025, .cases = 1}.tally(300)[Verdict::regression]), 3);
}

TEST(Live, TooFewEpochsAreInconclusiveWhateverTheyShow) {
  for (const double slowdown : {0.1, 10.0}) {
    EXPECT_EQ((Simulation{.slowdown = slowdown, .cases = 1, .most_epochs = 5}.tally(1)[Verdict::inconclusive]), 1);
  }
}

TEST(Live, AClearCaseStopsEarlyUnlessToldNotTo) {
  std::mt19937 random(1);
  const Gate early = Simulation{.slowdown = 2}.run(random);
  EXPECT_EQ(early.cases.at(0).key.via, "hetcomm/0");
  EXPECT_LE(early.cases[0].rounds, 3 * 13);
  const Judgement full = Simulation{.slowdown = 2, .stops_early = false}.run(random).cases.at(0);
  EXPECT_EQ(full.rounds, 300);
  EXPECT_NEAR(full.slowdown->value, 2, 0.04);
}

TEST(Live, ACaseOnTheThresholdDoesNotHoldUpAGateThatHasFailed) {
  const Results results{.cases = {case_with("hetcomm/shm", {100}), case_with("hetcomm/tcp", {100})}};
  LiveGate live({}, true);
  int epochs = 0;
  for (; epochs < 1000; ++epochs) {
    live.wants_more(results.cases[0], {{{100}}, {{200}}});
    if (!live.wants_more(results.cases[1], {{{100}}, {{epochs % 2 == 0 ? 100.0 : 110.0}}})) break;
  }
  EXPECT_LT(epochs, 60);
  EXPECT_EQ(live.finish(results, results).cases.at(1).reason, "left undecided, since another case had regressed");
}

TEST(Live, BriefSlicesDecideNothingUntilALongOneAgrees) {
  const Results results{.cases = {case_with("hetcomm/shm", {100})}};
  const Case& one = results.cases[0];
  LiveGate live({}, true);
  const auto offer = [&](double before, double after) {
    const SliceLength length = live.length_for(one);
    return live.wants_more(one, {{{.figure = before, .length = length}}, {{.figure = after, .length = length}}});
  };
  while (live.length_for(one) == SliceLength::brief) ASSERT_TRUE(offer(100, 100));
  EXPECT_TRUE(offer(100, 110)) << "it is past the threshold";
  EXPECT_TRUE(offer(10, 10)) << "it timed other work";
  EXPECT_EQ(live.finish(results, results).verdict, Verdict::inconclusive);
  EXPECT_FALSE(offer(120, 122));
  EXPECT_EQ(live.finish(results, results).verdict, Verdict::pass);
}

TEST(Live, ACommandThatIsFarSlowerInSomeOfItsRunsRegresses) {
  const auto judge = [](int old_period, int new_period) {
    Results results{.cases = {command_case("convert")}};
    set_rounds(results.cases[0], {100});
    LiveGate live({}, true);
    const auto run = [](int round, int period) { return Observation{round % period == 0 ? 1000.0 : 100.0}; };
    for (int round = 1; live.wants_more(results.cases[0], {{run(round + 2, old_period)}, {run(round, new_period)}});)
      if (++round == 500) break;
    return live.finish(results, results).cases.at(0);
  };
  const Judgement slower = judge(1000, 4);
  EXPECT_EQ(slower.verdict, Verdict::regression);
  EXPECT_EQ(slower.reason, "some runs were much slower, and the change of all runs together is +225%");
  EXPECT_EQ(judge(4, 4).verdict, Verdict::pass);
  EXPECT_EQ(judge(4, 1000).verdict, Verdict::pass);
}

TEST(Live, ATailWaitsForEnoughSamples) {
  const auto observation = [](double tail_ns) {
    Histogram samples;
    for (int at = 0; at < 200; ++at) samples.record(at < 190 ? 1000 : tail_ns);
    return Observation{1000, samples.contents()};
  };
  const Results results{.cases = {case_with("hetcomm/shm", {1000})}};
  LiveGate live({.tails = {"p99_ns", "p9999_ns"}}, true);
  for (int epoch = 0; epoch < 100; ++epoch)
    live.wants_more(results.cases[0], {{observation(5000)}, {observation(10'000)}});
  const Gate gate = live.finish(results, results);
  ASSERT_EQ(gate.cases.size(), 3);
  EXPECT_EQ(gate.cases[0].metric, "p99_ns");
  EXPECT_EQ(gate.cases[0].verdict, Verdict::regression);
  EXPECT_NEAR(gate.cases[0].slowdown->value, 2, 0.02);
  EXPECT_EQ(gate.cases[1].reason, "too few samples for this percentile");
  EXPECT_EQ(gate.cases[2].verdict, Verdict::pass);
}

TEST(Live, LostMessagesALateFailureOrAnInterruptionIsNoPass) {
  const Results sound{.cases = {case_with("hetcomm/shm", {100})}};
  LiveGate live({}, true);
  while (live.wants_more(sound.cases[0], {{{100}}, {{100}}})) {
  }
  EXPECT_EQ(live.finish(sound, sound).verdict, Verdict::pass);
  Results lossy = sound;
  lossy.cases[0].metrics["lost_share"] = 0.1;
  EXPECT_EQ(live.finish(sound, lossy).verdict, Verdict::inconclusive);
  EXPECT_EQ(live.finish(lossy, lossy).verdict, Verdict::pass);
  Results other = sound;
  other.incomplete = true;
  EXPECT_EQ(live.finish(sound, other).verdict, Verdict::inconclusive);
  other.cases[0].status = CaseStatus::failed;
  EXPECT_EQ(live.finish(sound, other).verdict, Verdict::failed);
}

TEST(LiveGate, AnUndecidedCaseSaysWhatEndedIt) {
  const Results whole{.cases = {case_with("hetcomm/shm", {100})}};
  LiveGate live({}, true);
  ASSERT_TRUE(live.wants_more(whole.cases[0], {{{100}}, {{100}}}));
  EXPECT_EQ(live.finish(whole, whole).cases.at(0).reason, "undecided when the time ran out");
  Results cut_short = whole;
  cut_short.incomplete = true;
  EXPECT_EQ(live.finish(whole, cut_short).cases.at(0).reason, "undecided when the gate was interrupted");
}

}  // namespace
}  // namespace hetbench
