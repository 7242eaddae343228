// Every form of the gate on `jitter`, and what holds of any verdict.
#include <gmock/gmock.h>

#include "gate/budgets.hpp"
#include "gate/live.hpp"
#include "gate/render.hpp"
#include "gate/stored.hpp"
#include "support/cases.hpp"

namespace hetbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

const Judgement& judgement_of(const Gate& gate, const std::string& metric) {
  return gate.cases.at(std::ranges::find(gate.cases, metric, &Judgement::metric) - gate.cases.begin());
}

class Jitter : public testing::Test {
 protected:
  /// No two runs agree in every digit.
  Results run(double round_p99_ns, double late, double pooled_p99_ns = 0) {
    Results results{.cases = {jitter_case("hetcomm/shm", round_p99_ns, late)}};
    Case& one = results.cases[0];
    one.rounds = rounds_around(round_p99_ns, 0.002, random, one.rounds.size());
    one.round_metrics["p50_ns"] = rounds_around(one.metrics["p50_ns"], 0.002, random, one.rounds.size());
    one.estimate = median_of(one.rounds);
    if (pooled_p99_ns != 0) one.metrics["p99_ns"] = pooled_p99_ns;
    return results;
  }

  static Judgement budget(const Results& results, double limit, const std::string& rival = {}) {
    return judge_budgets(
               results, {{.suite = "jitter", .via = "hetcomm/shm", .metric = "p99_ns", .limit = limit, .rival = rival}})
        .at(0);
  }

  std::mt19937 random{1};
};

TEST_F(Jitter, TheTailAndTheLateShareAreJudgedUnlessToldOtherwise) {
  EXPECT_EQ(judge_stored(run(100e3, 89), run(100e3, 89)).verdict, Verdict::pass);
  const Gate later = judge_stored(run(100e3, 89), run(100e3, 9000));
  EXPECT_EQ(later.verdict, Verdict::regression);
  EXPECT_THAT(to_text(later),
              ContainsRegex("REGRESSION +jitter 8 B hetcomm/shm +late +1.0% +100% .*9000 of 9000 missed"));
  EXPECT_EQ(judge_stored(run(100e3, 0), run(150e3, 0)).verdict, Verdict::regression);
  EXPECT_EQ(judge_stored(run(100e3, 0), run(150e3, 0), {.tail_threshold = 1}).verdict, Verdict::pass);
  EXPECT_EQ(judge_stored(run(100e3, 89), run(150e3, 9000), {.median_only = true}).verdict, Verdict::pass);
}

TEST_F(Jitter, ATailThatRoseIsNeverShownAsAGain) {
  const Gate gate = judge_stored(run(43e3, 0, 1.03e6), run(10.8e3, 0, 42.7e6), {.tails = {"p99_ns"}});
  const Judgement& tail = judgement_of(gate, "p99_ns");
  EXPECT_EQ(tail.verdict, Verdict::inconclusive);
  EXPECT_NEAR(tail.slowdown->value, 42.7 / 1.03, 0.01);
  EXPECT_THAT(tail.reason, HasSubstr("some rounds were worse, while a usual one changed by -74.9%"));
}

TEST_F(Jitter, OneStallOrALaterFloorIsNeitherARegressionNorAPass) {
  EXPECT_EQ(judge_stored(run(100e3, 0), run(100e3, 100)).verdict, Verdict::inconclusive);
  Results before = run(100e3, 0);
  Results after = run(100e3, 4000);
  before.cases.push_back(jitter_case("floor/shm", 50e3, 0));
  after.cases.push_back(jitter_case("floor/shm", 50e3, 3900));
  const Gate gate = judge_stored(before, after);
  EXPECT_EQ(gate.verdict, Verdict::inconclusive);
  EXPECT_THAT(gate.cases.at(0).reason, HasSubstr("the floor was late more often too"));
}

TEST_F(Jitter, ALongerDeadlineBuysNoPass) {
  Results lenient = run(100e3, 0);
  lenient.cases[0].metrics["deadline_ns"] *= 10;
  EXPECT_EQ(judge_stored(run(100e3, 89), lenient).verdict, Verdict::inconclusive);
}

TEST_F(Jitter, ABudgetCountsWhatWasLateOrNeverCameBack) {
  EXPECT_EQ(budget(run(10e3, 5), 500e3).verdict, Verdict::pass);
  EXPECT_EQ(budget(run(10e3, 3986, 42.7e6), 500e3).verdict, Verdict::over_budget);
  EXPECT_EQ(budget(run(10e3, 3986), 500e3).verdict, Verdict::over_budget);
  // These missed the run's deadline, and not the budget's limit.
  Results results = run(700e3, 3986);
  EXPECT_EQ(budget(results, 1e6).verdict, Verdict::pass);
  results.cases[0].samples -= 3000;
  EXPECT_EQ(budget(results, 1e6).verdict, Verdict::over_budget);
  EXPECT_THAT(budget(results, 1e6).reason, HasSubstr("3000 never came back"));
}

TEST_F(Jitter, ARivalIsComparedByTheTailOfAllSamplesAndByLateness) {
  const auto verdict = [&](Results results) {
    results.cases.push_back(jitter_case("mpi/shm", 138e3, 0));
    return budget(results, 1.1, "mpi/shm").verdict;
  };
  EXPECT_EQ(verdict(run(10e3, 0)), Verdict::pass);
  EXPECT_EQ(verdict(run(10e3, 0, 42.7e6)), Verdict::over_budget);
  EXPECT_EQ(verdict(run(10e3, 9000)), Verdict::over_budget);
}

TEST_F(Jitter, ALiveGateJudgesThemToo) {
  const auto verdict = [&](double tail_ns, double late, double late_before = 89) {
    const auto observation = [](double ns) {
      Histogram samples;
      for (int at = 0; at < 1000; ++at) samples.record(at < 950 ? 1000 : ns);
      return Observation{ns, samples.contents()};
    };
    const Results baseline = run(10e3, late_before);
    LiveGate live({}, false);
    for (int epoch = 0; epoch < 30; ++epoch)
      live.wants_more(baseline.cases[0], {{observation(10e3)}, {observation(tail_ns)}});
    return live.finish(baseline, run(tail_ns, late)).verdict;
  };
  EXPECT_EQ(verdict(12e3, 150), Verdict::pass);
  EXPECT_EQ(verdict(30e3, 89), Verdict::regression);
  EXPECT_EQ(verdict(10e3, 3986), Verdict::regression);
  EXPECT_NE(verdict(10e3, 7000, 4000), Verdict::pass);
}

class Verdicts : public Jitter {
 protected:
  Results any_run(unsigned seed) {
    const double level = rounds_around(100e3, 0.05, random, 1)[0];
    if (seed % 3 == 2) return run(level, static_cast<double>(random() % 120));
    const std::vector<double> rounds = rounds_around(level, seed % 2 == 0 ? 0.01 : 0.1, random);
    return {.cases = {case_with("hetcomm/shm", rounds, seed % 3 == 0 ? "p50_ns" : "bytes_per_second")}};
  }
};

TEST_F(Verdicts, MakingACaseWorseNeverImprovesOne) {
  std::map<Verdict, int> seen;
  for (unsigned seed = 0; seed < 300; ++seed) {
    random.seed(seed);
    const Results baseline = any_run(seed);
    Results candidate = any_run(seed);
    Case& victim = candidate.cases[0];
    const std::vector<Budget> budgets{
        {.suite = victim.suite, .via = victim.via, .metric = seed % 3 == 2 ? "p99_ns" : victim.metric, .limit = 110e3}};
    for (int step = 0; step < 4; ++step) {
      const Verdict stored = judge_stored(baseline, candidate).verdict;
      const Verdict budgeted = judge_budgets(candidate, budgets).at(0).verdict;
      ++seen[stored];
      ++seen[budgeted];
      Results uneven = candidate;
      worsen(uneven.cases[0], random, true);
      EXPECT_GE(judge_budgets(uneven, budgets).at(0).verdict, budgeted) << seed;
      // Between runs, the spread of the rounds is the measure of noise, so more of it can undo a narrow regression.
      EXPECT_GE(judge_stored(baseline, uneven).verdict, std::min(stored, Verdict::inconclusive)) << seed;
      worsen(victim, random, false);
      EXPECT_GE(judge_stored(baseline, candidate).verdict, stored) << seed;
    }
  }
  EXPECT_EQ(seen.size(), 4);
}

TEST_F(Verdicts, ASlowdownAgreesWithItsFiguresOrSaysWhyNot) {
  int explained = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    random.seed(seed);
    const auto restless = [&] {
      Results results = run(rounds_around(100e3, 0.3, random, 1)[0], 0, rounds_around(200e3, 1, random, 1)[0]);
      const std::vector<double> floor = rounds_around(80, 0.3, random, 60);
      results.cases.push_back(case_with("floor/shm", floor));
      results.cases.push_back(case_with("hetcomm/shm", floor));
      return results;
    };
    for (const Judgement& one : judge_stored(restless(), restless()).cases) {
      if (!one.slowdown || std::abs(std::log(one.slowdown->value * *one.reference / *one.value)) <= 0.05) continue;
      ++explained;
      EXPECT_THAT(one.reason, HasSubstr("the two figures alone give")) << seed;
    }
  }
  EXPECT_GT(explained, 100);
}

}  // namespace
}  // namespace hetbench
