// The gates on stored runs, where a case has a baseline in its own rounds, and where there are many runs.
#include "gate/history.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "gate/stored.hpp"
#include "results/named_case.hpp"
#include "support/cases.hpp"

namespace hetbench {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Factors on the times of one night.
struct Night {
  double code = 1;     ///< On hetcomm/tcp alone.
  double sockets = 1;  ///< On its baseline alone.
  double machine = 1;  ///< On both, and on the floor.
};

class History : public testing::Test {
 protected:
  /// Its rounds move together by much more than they differ from each other.
  Results run(const Night& night = {}) {
    const std::vector<double> state =
        rounds_around(night.machine * rounds_around(1, drift, random, 1)[0], 0.02, random);
    const auto measure = [&](const char* via, double level) {
      std::vector<double> rounds = rounds_around(level * rounds_around(1, 0.005, random, 1)[0], 0.02, random);
      std::ranges::transform(rounds, state, rounds.begin(), std::multiplies());
      return case_with(via, rounds);
    };
    Results results{.context = {{"host", "a"}, {"kernel", "6.1"}},
                    .cases = {measure("hetcomm/tcp", 5000 * night.code), measure("sockets/tcp", 4900 * night.sockets),
                              measure("floor/shm", 80)}};
    results.cases[0].baseline = "sockets/tcp";
    return results;
  }

  /// The runs are named by their number, from 0.
  StoredRun& store(Results results) {
    const std::string name = std::to_string(archive.runs.size());
    results.context["commit"] = "c" + name;
    results.labels.try_emplace("night", name);
    return archive.runs.emplace_back(
        StoredRun{name, std::move(results), static_cast<std::time_t>(archive.runs.size())});
  }

  void store(int nights, const Night& night = {}) {
    while (nights-- > 0) store(run(night));
  }

  Gate judge(Results results, const HistoryFilter& filter = {}, const Scope& scope = {}) {
    const StoredRun newest{"new", std::move(results), 1000};
    return judge_history(earlier_runs(archive, newest, filter), newest, {}, scope);
  }

  static std::string first_bad(const Gate& gate) {
    EXPECT_EQ(gate.verdict, Verdict::regression) << gate.cases.at(0).reason;
    return gate.cases.at(0).step ? gate.cases[0].step->first_bad.file : "none";
  }

  Results benchmark(double time, double noise = 0.01) {
    Case one = gbench_case("BM_a");
    set_rounds(one, rounds_around(time, noise, random, 1));
    return {.cases = {one}};
  }

  std::mt19937 random{1};
  double drift = 0.15;
  Archive archive;
};

using Pair = History;

TEST_F(Pair, TheBaselineTakesOutWhatTheMachineDid) {
  drift = 0;
  const Gate gate = judge_stored(run(), run({.machine = 1.5}));
  EXPECT_EQ(gate.verdict, Verdict::pass);
  ASSERT_EQ(gate.cases.size(), 1);
  EXPECT_NEAR(gate.cases[0].own->value, 1.5, 0.05);
  EXPECT_NEAR(gate.cases[0].relative->value, 1, 0.03);
  EXPECT_THAT(gate.notes, Contains(HasSubstr("sockets/tcp +")));
  EXPECT_EQ(judge_stored(run(), run({.code = 1.12, .machine = 0.7})).verdict, Verdict::regression);
}

TEST_F(Pair, ARatioThatMovedWithAMachineInAnotherStateIsNoRegression) {
  drift = 0;
  EXPECT_EQ(judge_stored(run(), run({.code = 1.15, .machine = 0.3})).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(run(), run({.code = 1.5, .machine = 0.3})).verdict, Verdict::regression);
}

TEST_F(Pair, WithinAHostARivalDecidesNothing) {
  drift = 0;
  Results before = run();
  Results after = run({.sockets = 0.8});
  before.cases[0].floor = after.cases[0].floor = "floor/shm";
  EXPECT_EQ(judge_stored(before, after).cases.at(0).verdict, Verdict::pass);
}

TEST_F(Pair, ABaselineThatClearlyMovedGivesNeitherAPassNorARegression) {
  drift = 0;
  const Gate both_slower = judge_stored(run(), run({.code = 1.5, .sockets = 1.5}));
  EXPECT_EQ(both_slower.verdict, Verdict::inconclusive);
  EXPECT_EQ(both_slower.cases.back().verdict, Verdict::inconclusive);
  EXPECT_EQ(judge_stored(run(), run({.code = 1.5, .sockets = 1.5}), {}, {.absolute = true}).verdict,
            Verdict::regression);
  EXPECT_THAT(judge_stored(run(), run({.code = 0.97, .sockets = 0.7})).cases.at(0).reason,
              HasSubstr("sockets/tcp became faster"));
}

TEST_F(Pair, AnotherKernelIsItselfTheChangeAndBothReadingsAreShown) {
  drift = 0;
  Results after = run({.code = 1.5, .sockets = 1.5});
  after.context["kernel"] = "6.2";
  const Gate gate = judge_stored(run(), after);
  EXPECT_THAT(gate.cases, testing::AllOf(testing::SizeIs(2),
                                         testing::Each(testing::Field(&Judgement::verdict, Verdict::regression))));
  const Judgement& ours = *std::ranges::find(gate.cases, "sockets/tcp", &Judgement::baseline);
  EXPECT_NEAR(ours.slowdown->value, 1.5, 0.05);
  EXPECT_NEAR(ours.relative->value, 1, 0.03);
}

TEST_F(Pair, ABaselineWithAnotherLibraryIsJudgedAndIsNoYardstick) {
  drift = 0;
  Results after = run({.code = 1.5, .sockets = 1.5});
  after.libraries["sockets"] = "2";
  const Gate gate = judge_stored(run(), after);
  EXPECT_EQ(std::ranges::count(gate.cases, Verdict::regression, &Judgement::verdict), 2);
}

TEST_F(History, ARatioThatMovesWithTheMachinesStateIsJudgedInLikeRounds) {
  drift = 0.01;
  const auto far_apart = [](double code) { return Night{.code = 0.85 * code, .machine = 3}; };
  for (int lap = 0; lap < 5; ++lap) {
    store(1);
    store(1, far_apart(1));
  }
  for (const Night& night : {Night{}, far_apart(1)}) EXPECT_EQ(judge(run(night)).verdict, Verdict::pass);
  for (const Night& night : {Night{.code = 1.1}, far_apart(1.1)}) EXPECT_EQ(first_bad(judge(run(night))), "new");
}

TEST_F(History, OnADriftingMachineTheSameCodePassesAndASlowdownIsCaught) {
  std::map<Verdict, int> same;
  int named = 0;
  for (int trial = 0; trial < 200; ++trial) {
    archive.runs.clear();
    store(10);
    ++same[judge(run()).verdict];
    const Gate slowed = judge(run({.code = 1.1}));
    EXPECT_NE(slowed.verdict, Verdict::pass);
    if (slowed.cases[0].step && slowed.cases[0].step->first_bad.file == "new") ++named;
  }
  EXPECT_GE(same[Verdict::pass], 190);
  EXPECT_EQ(same[Verdict::regression], 0);
  EXPECT_GE(named, 190);
}

TEST_F(History, AStepIsNamedUntilItIsOldAndThenAccepted) {
  store(10);
  for (std::size_t bad = 1; bad < 10; ++bad) {
    store(1, {.code = 1.1});
    const Gate gate = judge(run({.code = 1.1}));
    ASSERT_EQ(first_bad(gate), "10") << bad;
    const BadStreak& step = *gate.cases[0].step;
    EXPECT_EQ(std::tie(step.first_bad.commit, step.first_bad.labels.at("night"), step.last_good.file, step.bad_runs),
              std::tuple("c10", "10", "9", bad + 1));
    EXPECT_EQ(judge(run()).verdict, Verdict::pass) << bad;
  }
  store(1, {.code = 1.1});
  const Gate gate = judge(run({.code = 1.1}));
  EXPECT_EQ(gate.verdict, Verdict::pass);
  EXPECT_THAT(gate.notes, Contains(HasSubstr("at 10 (commit c10, night=10), 10 runs ago")));
  EXPECT_EQ(first_bad(judge(run({.code = 1.21}))), "new");
}

TEST_F(History, AStepAfterTheVeryFirstRunsIsNamedForJustAsLong) {
  for (const int good : {1, 2, 3}) {
    for (const bool own : {false, true}) {
      const auto measure = [&](double level) { return own ? benchmark(100 * level, 0.002) : run({.code = level}); };
      archive.runs.clear();
      for (int night = 0; night < good; ++night) store(measure(1));
      for (int bad = 0; bad < 10; ++bad) {
        SCOPED_TRACE(testing::Message() << good << " good, " << bad << " bad, own: " << own);
        // Two runs with one round each can show nothing.
        if (!own || good + bad >= 5) {
          EXPECT_EQ(first_bad(judge(measure(1.12))), bad == 0 ? "new" : std::to_string(good));
          EXPECT_EQ(judge(measure(1)).verdict, Verdict::pass);
        }
        store(measure(1.12));
      }
      const Gate gate = judge(measure(1.12));
      EXPECT_EQ(gate.verdict, Verdict::pass);
      EXPECT_THAT(gate.notes, Contains(HasSubstr("10 runs ago")));
    }
  }
}

TEST_F(History, NeitherASlowFirstRunNorALaterFastOneIsALevelToKeep) {
  for (const auto& [odd_night, level] : {std::pair(0, 1.5), {1, 0.7}, {2, 0.7}}) {
    archive.runs.clear();
    for (int night = 0; night < 8; ++night) store(1, {.code = night == odd_night ? level : 1});
    EXPECT_EQ(judge(run()).verdict, Verdict::pass) << odd_night;
  }
}

TEST_F(History, ARivalThatANewLibraryOrKernelSlowedIsARegressionUntilItIsAccepted) {
  drift = 0.01;
  for (const bool is_library : {true, false}) {
    const auto upgraded = [&] {
      Results results = run({.sockets = 1.4});
      (is_library ? results.libraries["sockets"] : results.context["kernel"]) = "9";
      return results;
    };
    archive.runs.clear();
    store(8);
    for (int night = 0; night < 10; ++night) {
      const Gate gate = judge(upgraded());
      EXPECT_EQ(first_bad(gate), night == 0 ? "new" : "8") << night;
      EXPECT_EQ(gate.cases.at(0).key.via, "sockets/tcp");
      store(upgraded());
    }
    EXPECT_EQ(judge(upgraded()).verdict, Verdict::pass);
    EXPECT_THAT(judge(upgraded()).notes, Contains(HasSubstr("counts as accepted")));
    store(upgraded());
    EXPECT_THAT(judge(upgraded()).notes, Contains(HasSubstr("only show what the machine did")));
  }
}

TEST_F(History, ABaselinesNewLibraryDoesNotEraseARegression) {
  store(10);
  for (int night = 0; night < 10; ++night) {
    Results results = run({.code = 1.1});
    results.cases[0].floor = "floor/shm";
    results.libraries["sockets"] = "2";
    EXPECT_EQ(first_bad(judge(results)), night == 0 ? "new" : "10") << night;
    store(results);
  }
}

TEST_F(History, ASlowdownThatWasFixedIsNeverAccepted) {
  store(10);
  store(8, {.code = 1.3});
  store(2);
  EXPECT_EQ(first_bad(judge(run({.code = 1.15}))), "new");
  EXPECT_THAT(judge(run()).notes, testing::Not(Contains(HasSubstr("accepted"))));
}

TEST_F(History, ABaselineDoesNotExcuseWhatTheMachineNeverCameNear) {
  drift = 0.01;
  store(10);
  EXPECT_EQ(judge(run({.machine = 1.7})).verdict, Verdict::pass);
  EXPECT_THAT(judge(run({.machine = 3})).cases.at(0).reason, HasSubstr("over twice as slow"));
}

TEST_F(History, AFailureIsDatedAndAnotherSeriesIsNamed) {
  for (int night = 0; night < 6; ++night) {
    Results& results = store(run()).results;
    results.labels["build"] = "debug";
    if (night >= 4) results.cases[0].status = CaseStatus::failed;
  }
  Results tonight = run();
  tonight.labels = {{"build", "release"}, {"night", "6"}};
  tonight.cases[0].status = CaseStatus::failed;
  const Gate gate = judge(tonight);
  EXPECT_THAT(gate.cases.at(0).reason, HasSubstr("in every run since 4 (commit c4"));
  EXPECT_THAT(gate.notes, Contains(HasSubstr("label build differs: debug in every earlier run, release now")));
  EXPECT_THAT(gate.notes, testing::Not(Contains(HasSubstr("label night"))));
}

TEST_F(History, AStepCanBeAcceptedSooner) {
  store(10);
  store(2, {.code = 1.2});
  EXPECT_EQ(judge(run({.code = 1.2}), {.since = "c10"}).verdict, Verdict::pass);
  EXPECT_THROW(judge(run(), {.since = "c"}), UsageError);
}

TEST_F(History, ASecondStepDoesNotHideTheFirst) {
  store(10);
  store(4, {.code = 1.1});
  const Gate gate = judge(run({.code = 1.3}));
  EXPECT_EQ(first_bad(gate), "10");
  EXPECT_NEAR(gate.cases[0].slowdown->value, 1.3, 0.04);
}

TEST_F(History, NeitherASpoiledNightNorAFixedRegressionBlindsIt) {
  store(4);
  store(1, {.code = 3});
  store(5);
  store(4, {.code = 1.5});
  store(3);
  EXPECT_EQ(judge(run()).verdict, Verdict::pass);
  EXPECT_EQ(first_bad(judge(run({.code = 1.1}))), "new");
}

TEST_F(History, AGainMustBeKept) {
  store(10);
  store(3, {.code = 0.7});
  EXPECT_EQ(judge(run()).verdict, Verdict::inconclusive);
  store(2, {.code = 0.7});
  EXPECT_EQ(first_bad(judge(run())), "new");
  EXPECT_EQ(judge(run({.code = 0.7})).verdict, Verdict::pass);
}

TEST_F(History, SmallStepsAddUp) {
  store(10);
  for (int night = 1; night < 6; ++night) store(1, {.code = 1 + 0.02 * night});
  EXPECT_EQ(judge(run({.code = 1.12})).verdict, Verdict::regression);
}

TEST_F(History, ASlowerKernelIsARegressionUntilItIsAccepted) {
  drift = 0.01;
  const auto upgraded = [&](double factor) {
    Results results = run({.code = factor, .sockets = factor});
    results.context["kernel"] = "6.2";
    return results;
  };
  store(10);
  EXPECT_EQ(judge(run({.code = 1.3, .sockets = 1.3})).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge(run({.machine = 1.3})).verdict, Verdict::pass);
  EXPECT_EQ(first_bad(judge(upgraded(1.3))), "new");
  for (int night = 0; night < 7; ++night) store(upgraded(1.3));
  EXPECT_EQ(first_bad(judge(upgraded(1.3))), "10");
  for (int night = 0; night < 3; ++night) store(upgraded(1.3));
  EXPECT_EQ(judge(upgraded(1.3)).verdict, Verdict::pass);
}

TEST_F(History, ANewKernelDoesNotEraseARegression) {
  store(10);
  store(2, {.code = 1.1});
  for (int night = 0; night < 7; ++night) {
    Results results = run({.code = 1.1});
    results.context["kernel"] = "6.2";
    EXPECT_EQ(first_bad(judge(results)), "10") << night;
    store(results);
  }
}

TEST_F(History, StepsThatAreEachToleratedAddUpThoughTheyAreFarApart) {
  store(11);
  store(11, {.code = 1.035});
  EXPECT_EQ(judge(run({.code = 1.035})).cases.at(0).runs, 11);
  store(2, {.code = 1.07});
  EXPECT_EQ(judge(run({.code = 1.07})).verdict, Verdict::regression);
  archive.runs.clear();
  for (int night = 0; night < 30; ++night) store(benchmark(100 + 0.3 * night, 0.004));
  EXPECT_EQ(judge(benchmark(109, 0.004)).verdict, Verdict::regression);
}

TEST_F(History, GainsAndFixesAreNotTakenForARestlessMachine) {
  const auto verdict_after = [&](std::initializer_list<std::pair<int, double>> periods, double tonight, bool own) {
    const auto measure = [&](double level) { return own ? benchmark(100 * level, 0.005) : run({.code = level}); };
    archive.runs.clear();
    for (const auto& [nights, level] : periods) {
      for (int night = 0; night < nights; ++night) store(measure(level));
    }
    return judge(measure(tonight)).verdict;
  };
  for (const bool own : {false, true}) {
    EXPECT_EQ(verdict_after({{10, 1.2}, {8, 1}, {3, 1.1}, {3, 1.2}}, 1.2, own), Verdict::regression);
    EXPECT_EQ(verdict_after({{12, 1.1}, {5, 1}, {3, 1.1}, {5, 1}}, 1, own), Verdict::pass);
    EXPECT_EQ(verdict_after({{12, 1.1}, {5, 1}, {3, 1.1}, {5, 1}, {4, 1.08}}, 1.08, own),
              own ? Verdict::inconclusive : Verdict::regression);
  }
}

TEST_F(History, ACaseWithNoBaselineIsJudgedByTheSpreadOfItsOwnFigure) {
  for (int night = 0; night < 10; ++night) store(benchmark(100));
  EXPECT_EQ(judge(benchmark(100)).verdict, Verdict::pass);
  EXPECT_EQ(first_bad(judge(benchmark(110))), "new");
  archive.runs.clear();
  for (int night = 0; night < 10; ++night) store(benchmark(100, 0.15));
  for (const double time : {100.0, 110.0}) EXPECT_EQ(judge(benchmark(time)).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge(benchmark(250)).verdict, Verdict::regression);
}

TEST_F(History, AMachineThatKeepsChangingItsSpeedRaisesNoAlarm) {
  for (int night = 0; night < 25; ++night) store(benchmark(night / 5 % 2 == 0 ? 100 : 120));
  EXPECT_EQ(judge(benchmark(120)).verdict, Verdict::inconclusive);
  // These were measured on a virtual machine, with one build.
  archive.runs.clear();
  for (const double time : {4898, 4928, 4805, 3858, 4516, 3722, 4854, 5001, 4932, 4960}) store(benchmark(time, 1e-6));
  EXPECT_EQ(judge(benchmark(5328, 1e-6)).verdict, Verdict::inconclusive);
}

TEST_F(History, WithFewRunsTheRuleForTwoIsUsedAndWithNoneNothingPasses) {
  EXPECT_EQ(judge(run()).verdict, Verdict::inconclusive);
  store(1);
  EXPECT_EQ(judge(run()).verdict, Verdict::pass);
  store(2, {.code = 1.2});
  EXPECT_EQ(first_bad(judge(run({.code = 1.2}))), "1");
  archive.runs.clear();
  store(benchmark(100));
  EXPECT_THAT(judge(benchmark(100)).cases.at(0).reason, HasSubstr("1 of the 5 runs"));
}

TEST_F(History, OnlyLikeRunsCount) {
  store(6);
  for (int night = 0; night < 6; ++night) {
    store(run({.code = 0.5})).results.context["host"] = "b";
    store(run({.code = 0.5})).results.incomplete = true;
    store(run({.code = 0.5})).time = 2000;
    archive.runs.back().results.context["time"] = "later";
    for (Case& one : store(run({.code = 0.5})).results.cases) one.touch = true;
    store(benchmark(100));
  }
  const Results tonight = store(run()).results;
  archive.runs.push_back({"copy", archive.runs[0].results});
  const Gate gate = judge(tonight);
  EXPECT_EQ(gate.verdict, Verdict::pass);
  EXPECT_EQ(gate.cases.at(0).runs, 6);
  for (const char* cause : {"another machine", "interrupted", "measured later", "other cases or settings"}) {
    EXPECT_THAT(gate.notes, Contains(HasSubstr(cause)));
  }
}

TEST_F(History, HostsThatNeverComeTwiceShareAHistoryIfTheyAreOfOneKind) {
  for (int night = 0; night < 8; ++night) {
    store(run()).results.context.insert_or_assign("host", "runner" + std::to_string(night));
    archive.runs.back().results.context["cpu"] = "x";
  }
  Results tonight = run();
  tonight.context["cpu"] = "x";
  EXPECT_EQ(judge(tonight).verdict, Verdict::pass);
  tonight.context["cpu"] = "y";
  EXPECT_EQ(judge(tonight).verdict, Verdict::inconclusive);
}

TEST_F(History, ALabelCanKeepTwoSeriesApart) {
  const auto built_by = [&](const std::string& compiler, double code) {
    Results results = run({.code = code});
    results.labels["compiler"] = compiler;
    return results;
  };
  for (int night = 0; night < 6; ++night) {
    store(built_by("gcc", 1));
    store(built_by("clang", 1.3));
  }
  EXPECT_EQ(judge(built_by("clang", 1.3), {.same_labels = {"compiler"}}).verdict, Verdict::pass);
  EXPECT_EQ(judge(built_by("gcc", 1.3), {.same_labels = {"compiler"}}).verdict, Verdict::regression);
  EXPECT_THROW(judge(run(), {.same_labels = {"compiler"}}), UsageError);
}

TEST_F(History, ACaseThatMostRunsHadMayNotVanishOrFail) {
  const auto with_shm = [&] {
    Results results = run();
    results.cases.push_back(case_with("hetcomm/shm", rounds_around(100, 0.01, random)));
    return results;
  };
  store(6);
  store(with_shm());
  EXPECT_EQ(judge(run()).verdict, Verdict::pass);
  EXPECT_THAT(judge(run()).notes, Contains(HasSubstr("this one did not: latency 8 B hetcomm/shm")));
  store(with_shm());
  EXPECT_EQ(judge(run()).verdict, Verdict::failed);
  for (int night = 0; night < 5; ++night) store(with_shm());
  store(1);
  EXPECT_EQ(judge(run()).verdict, Verdict::failed);
  Results broken = with_shm();
  broken.cases[1].status = CaseStatus::failed;
  EXPECT_EQ(judge(broken).verdict, Verdict::failed);
  broken = with_shm();
  broken.incomplete = true;
  EXPECT_EQ(judge(broken).verdict, Verdict::inconclusive);
}

TEST_F(History, MissedDeadlinesAndTailsHaveAFirstBadRunToo) {
  const auto jitter = [&](double p99_ns, double late) {
    return Results{.cases = {jitter_case("hetcomm/shm", rounds_around(p99_ns, 0.01, random, 1)[0], late)}};
  };
  for (int night = 0; night < 8; ++night) store(jitter(10e3, 10));
  EXPECT_EQ(judge(jitter(10e3, 10)).verdict, Verdict::pass);
  EXPECT_EQ(first_bad(judge(jitter(20e3, 10))), "new");
  store(jitter(10e3, 4000));
  EXPECT_EQ(first_bad(judge(jitter(10e3, 4000))), "8");
}

}  // namespace
}  // namespace hetbench
