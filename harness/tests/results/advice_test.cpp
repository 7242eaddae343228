#include "results/advice.hpp"

#include <set>

#include <gmock/gmock.h>

#include "results/headline.hpp"
#include "support/cases.hpp"

namespace hetbench {
namespace {

using testing::ElementsAre;
using Runs = std::vector<Results>;
using Names = std::set<std::string>;

std::vector<RunCase> cases_of(const Runs& runs) {
  std::vector<RunCase> cases;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const Case& one : runs[run].cases) cases.push_back({run, one.via, &one});
  }
  return cases;
}

Names leaders_at(const std::string& locality, const std::vector<RunCase>& cases) {
  Names names;
  for (const Advice& advice : advise(cases)) {
    for (const RunCase& leader : advice.leaders) {
      if (advice.locality == locality) names.insert(leader.contender);
    }
  }
  return names;
}

Case steady(const std::string& via, double ns) { return case_with(via, std::vector<double>(8, ns)); }

TEST(Advice, ALaterRunOfOtherContendersDisplacesNobody) {
  const Runs runs{{.cases = {steady("hetcomm/shm", 80), steady("mpi/shm", 160)}},
                  {.cases = {steady("sockets/tcp", 4000), steady("mpi/tcp", 5000)}},
                  {.cases = {steady("libfabric/shm", 400), steady("sockets/unix", 2000)}}};
  EXPECT_THAT(leaders_at("process", cases_of(runs)), ElementsAre("hetcomm/shm"));
  EXPECT_THAT(leaders_at("host", cases_of(runs)), ElementsAre("sockets/tcp"));
}

TEST(Advice, OnFlowsItIsForAllOfThemTogether) {
  const auto flow = [](const std::string& via, std::size_t number, double p99_ns, double late) {
    Case one = jitter_case(via, p99_ns, late);
    one.suite = "flows";
    one.variant = number;
    one.metrics["deadline_ns"] = number == 1 ? 5e6 : 500e3;
    return one;
  };
  const auto leaders = [&](double ours_late, double theirs_late, double ours_late_in_bulk) {
    const Runs runs{{.cases = {flow("hetcomm/shm", 1, 900e3, ours_late_in_bulk), flow("ucx/shm", 1, 100e3, 0),
                               flow("hetcomm/shm", 2, 10e3, ours_late), flow("ucx/shm", 2, 90e3, theirs_late)}}};
    return leaders_at("process", cases_of(runs));
  };
  // To lead in a flow that everybody keeps counts for nothing.
  EXPECT_THAT(leaders(0, 0, 0), ElementsAre("hetcomm/shm"));
  EXPECT_THAT(leaders(0, 900, 0), ElementsAre("hetcomm/shm"));
  EXPECT_THAT(leaders(0, 900, 100), ElementsAre("hetcomm/shm"));
  EXPECT_THAT(leaders(0, 100, 900), ElementsAre("ucx/shm"));
  EXPECT_THAT(leaders(400, 800, 900), ElementsAre("ucx/shm"));
}

TEST(Advice, ANetworkIsNotAdvisedWithinAHostForWantOfAnythingElse) {
  Runs runs{{.cases = {steady("hetcomm/shm", 80), steady("sockets/tcp", 4000)}}};
  runs[0].cases[1].size = 64;
  EXPECT_THAT(leaders_at("process", cases_of(runs)), ElementsAre("hetcomm/shm"));
}

TEST(Advice, ASlowerMachineDoesNotOverturnWhatARunOfBothFound) {
  const auto later = [](double floor) {
    return Runs{{.cases = {steady("hetcomm/shm", 100), steady("mpi/shm", 200), steady("floor/shm", 80)}},
                {.cases = {steady("hetcomm/shm", 400), steady("floor/shm", floor)}}};
  };
  const Runs slower_machine = later(320);
  const Advice advice = advise(cases_of(slower_machine)).at(0);
  EXPECT_EQ(advice.best().via, "hetcomm/shm");
  EXPECT_EQ(advice.margin->run, 0);
  EXPECT_EQ(advice.margin->factor.value, 2);
  EXPECT_EQ(advice.margin->of_figures, 0.5);
  EXPECT_THAT(leaders_at("process", cases_of(later(80))), ElementsAre("mpi/shm"));
}

TEST(Advice, ABriefLaterRunLeavesAContenderInAndAFailureTakesItOut) {
  Runs runs{{.cases = {steady("hetcomm/shm", 100), steady("mpi/shm", 200)}},
            {.cases = {case_with("hetcomm/shm", {99})}}};
  EXPECT_THAT(leaders_at("process", cases_of(runs)), ElementsAre("hetcomm/shm"));
  runs[1].cases[0].status = CaseStatus::failed;
  EXPECT_THAT(leaders_at("process", cases_of(runs)), ElementsAre("mpi/shm"));
}

TEST(Advice, CountsOfLateMessagesAreComparedOnlyUnderOneDeadline) {
  Runs runs{{.cases = {jitter_case("hetcomm/shm", 50e3, 3)}}, {.cases = {jitter_case("sockets/unix", 50e3, 0)}}};
  runs[1].cases[0].metrics["deadline_ns"] = 1e9;
  const std::vector<Advice> advice = advise(cases_of(runs));
  ASSERT_EQ(advice.size(), 2);
  EXPECT_FALSE(advice[0].contested() || advice[1].contested());
}

TEST(Ranking, SomeThatBeatEachOtherInACircleTie) {
  std::array<std::vector<double>, 3> rounds;
  for (std::size_t round = 0; round < 300; ++round) {
    for (std::size_t at = 0; at < 3; ++at) rounds.at(at).push_back(static_cast<double>(1 + (round + at) % 3));
  }
  const std::array cases{case_with("a/shm", rounds[0]), case_with("b/shm", rounds[1]), case_with("c/shm", rounds[2])};
  ASSERT_TRUE(beats(cases[0], cases[1]) && beats(cases[1], cases[2]) && beats(cases[2], cases[0]));
  EXPECT_EQ(tiers_of({cases.data(), &cases[1], &cases[2]}).size(), 1);
}

/// Made-up archives of one subject: a few runs, each of some contenders, on a machine that moves.
class Archives : public testing::Test {
 protected:
  static constexpr unsigned seeds = 300;

  Runs archive(unsigned seed) {
    random.seed(seed);
    const unsigned kind = seed % 3;
    std::map<std::string, double> levels;
    for (const char* via : {"a/shm", "b/shm", "c/shm", "d/tcp", "e/tcp", "f/udp", "floor/shm"}) {
      levels[via] = rounds_around(1000, seed % 2 == 0 ? 0.1 : 1, random, 1)[0];
    }
    Runs runs(1 + random() % 3);
    for (Results& run : runs) {
      const std::vector<double> machine = rounds_around(rounds_around(1, 0.3, random, 1)[0], 0.2, random, 9);
      for (const auto& [via, level] : levels) {
        if (random() % 4 == 0) continue;
        std::vector<double> rounds = rounds_around(level, 0.05, random, machine.size());
        std::ranges::transform(rounds, machine, rounds.begin(), std::multiplies());
        Case one = kind == 2 ? jitter_case(via, rounds[0], static_cast<double>(random() % 3 * 100))
                             : case_with(via, rounds, kind == 0 ? "p50_ns" : "bytes_per_second");
        if (via.ends_with("udp")) one.metrics["lost"] = 0;
        run.cases.push_back(std::move(one));
      }
    }
    return runs;
  }

  /// From the raw figures, and not by the ranking's own tests. Both are the newest of their contender.
  static bool plainly_beats(const RunCase& one, const RunCase& other, const Runs& runs) {
    const Case& ours = *one.measured;
    const Case& theirs = *other.measured;
    if (ours.suite == "jitter") {
      return std::pair(ours.metrics.at("late"), ours.metrics.at("p99_ns")) <
             std::pair(theirs.metrics.at("late"), theirs.metrics.at("p99_ns"));
    }
    const auto cost = [&](double figure) { return ours.lower_is_better() ? figure : 1 / figure; };
    if (one.run == other.run) return std::ranges::equal(ours.rounds, theirs.rounds, std::less(), cost, cost);
    const Case& floor = runs[one.run].cases.back();
    const Case& other_floor = runs[other.run].cases.back();
    const bool witnessed = floor.via == "floor/shm" && other_floor.via == "floor/shm";
    const double help = witnessed ? std::max(1.0, cost(other_floor.estimate.value) / cost(floor.estimate.value)) : 1;
    return cost(std::ranges::max(ours.rounds, {}, cost)) * help * 1.11 <
           cost(std::ranges::min(theirs.rounds, {}, cost));
  }

  std::mt19937 random;
};

TEST_F(Archives, AdviceNeverNamesAContenderThatAComparableOneBeats) {
  int beaten = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Runs runs = archive(seed);
    std::map<std::string, RunCase> newest;
    for (const RunCase& one : cases_of(runs)) newest.insert_or_assign(one.contender, one);
    newest.erase("floor/shm");
    newest.erase("f/udp");
    for (const std::string locality : {"process", "host"}) {
      const Names leaders = leaders_at(locality, cases_of(runs));
      for (const auto& [name, one] : newest) {
        for (const auto& [rival_name, rival] : newest) {
          const bool serves = locality == "process" || rival.measured->locality == "host";
          if (!serves || !plainly_beats(rival, one, runs)) continue;
          ++beaten;
          EXPECT_FALSE(leaders.contains(name)) << rival_name << " beats " << name << " with seed " << seed;
        }
      }
    }
  }
  EXPECT_GT(beaten, seeds);
}

TEST_F(Archives, AMarginIsALeadOverSomeoneWhoIsNotAdvised) {
  int margins = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Runs runs = archive(seed);
    for (const Advice& advice : advise(cases_of(runs))) {
      if (!advice.margin) continue;
      ++margins;
      EXPECT_GT(advice.margin->factor.interval.value_or(Interval{advice.margin->factor.value, 0}).low, 1) << seed;
      EXPECT_EQ(std::ranges::count(advice.leaders, advice.next->contender, &RunCase::contender), 0) << seed;
    }
  }
  EXPECT_GT(margins, seeds / 2);
}

TEST_F(Archives, MakingACaseWorseNeverImprovesItsRankOrGetsItAdvised) {
  int demoted = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Runs runs = archive(seed);
    Results& run = runs[random() % runs.size()];
    if (run.cases.empty()) continue;
    Case& victim = run.cases[random() % run.cases.size()];
    if (!is_ranked(victim)) continue;
    for (int step = 0; step < 3; ++step) {
      const std::size_t rank = ranks_in(run).at(&victim);
      const bool advised = leaders_at("process", cases_of(runs)).contains(victim.via);
      worsen(victim, random, true);
      EXPECT_GE(ranks_in(run).at(&victim), rank) << seed;
      EXPECT_LE(leaders_at("process", cases_of(runs)).contains(victim.via), advised) << seed;
      demoted += ranks_in(run).at(&victim) > rank ? 1 : 0;
    }
  }
  EXPECT_GT(demoted, seeds / 10);
}

TEST_F(Archives, TheOrderOfTheCasesDoesNotMatter) {
  const auto outline = [](const std::vector<RunCase>& cases) {
    std::vector<std::string> words;
    for (const Advice& advice : advise(cases)) {
      words.push_back(advice.locality);
      for (const RunCase& leader : advice.leaders) words.push_back(leader.contender);
      if (advice.next) words.push_back("then " + advice.next->contender);
    }
    return words;
  };
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Runs runs = archive(seed);
    std::vector<RunCase> shuffled = cases_of(runs);
    std::ranges::shuffle(shuffled, random);
    EXPECT_EQ(outline(shuffled), outline(cases_of(runs))) << seed;
  }
}

}  // namespace
}  // namespace hetbench
