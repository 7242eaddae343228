#include "rounds/scheduler.hpp"

#include <csignal>
#include <deque>
#include <set>

#include <gtest/gtest.h>

#include "os/interrupts.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// Writes its letter to a log for each slice, and gives the number of that slice as its figure.
struct Logger : Subject {
  Logger(char own_letter, std::string& shared_log) : letter(own_letter), log(shared_log) { state.via = {letter}; }

  [[nodiscard]] const Case& so_far() const override { return state; }
  std::optional<Observation> measure(std::uint64_t /*seed*/) override {
    log += letter;
    if (++slices == interrupted_in) throw Interrupted{SIGINT};
    if (slices != fails_in) return Observation{static_cast<double>(slices)};
    state.status = CaseStatus::failed;
    return {};
  }

  char letter;
  std::string& log;
  Case state;
  int slices = 0, fails_in = 0, interrupted_in = 0;
};

struct Rounds : testing::Test {
  Subject* add(char letter) { return &subjects.emplace_back(letter, log); }

  /// Of the cases a and b, whose candidates are A and B.
  Schedule comparison(std::size_t rounds, const WantsMore& wants_more) {
    return {.groups = {{{{add('a'), add('A')}, {add('b'), add('B')}}}},
            .pace = {.budget = 1h, .most_rounds = rounds},
            .wants_more = wants_more};
  }

  std::string log;
  std::deque<Logger> subjects;
};

bool always(const Case& /*one*/, const Epoch& /*epoch*/) { return true; }

TEST_F(Rounds, TheTwoSidesOfACaseRunBackToBackInEveryOrderThatTheSeedGives) {
  const Schedule schedule = comparison(100, always);
  EXPECT_EQ(run_rounds(schedule), 0);
  std::set<std::string> orders;
  for (std::size_t at = 0; at < log.size(); at += 4) orders.insert(log.substr(at, 4));
  EXPECT_EQ(orders, (std::set<std::string>{"aAbB", "aABb", "AabB", "AaBb", "bBaA", "bBAa", "BbaA", "BbAa"}));
  const std::string first = std::exchange(log, {});
  run_rounds(schedule);
  EXPECT_EQ(log, first);
}

TEST_F(Rounds, EachEpochIsJudgedOnceAndASettledCaseRunsNoMore) {
  std::map<std::string, std::vector<double>> figures;
  Schedule schedule = comparison(7, [&](const Case& one, const Epoch& epoch) {
    EXPECT_EQ(epoch.baseline.size(), epoch.candidate.size());
    for (const Observation& observation : epoch.candidate) figures[one.via].push_back(observation.figure);
    return one.via == "B";
  });
  schedule.pace.least_age = 1h;
  schedule.pace.most_rounds_in_epoch = 3;
  std::string epochs;
  schedule.begin_epoch = [&](std::uint64_t /*seed*/) { epochs += '('; };
  schedule.end_epoch = [&] { epochs += ')'; };
  run_rounds(schedule);
  EXPECT_EQ(figures["A"], (std::vector<double>{1, 2, 3}));
  EXPECT_EQ(figures["B"], (std::vector<double>{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(subjects[0].slices, 3);
  EXPECT_EQ(epochs, "()()()");
}

TEST_F(Rounds, AFailureEndsOnlyItsOwnCase) {
  const Schedule schedule = comparison(5, always);
  subjects[0].fails_in = 2;
  run_rounds(schedule);
  EXPECT_EQ(subjects[1].slices, 2);
  EXPECT_EQ(subjects[2].slices, 5);
}

TEST_F(Rounds, AnInterruptionEndsTheRunAndItsEpochIsNotJudged) {
  int judged = 0;
  const Schedule schedule = comparison(5, [&](const Case& /*one*/, const Epoch& /*epoch*/) { return ++judged != 0; });
  subjects[3].interrupted_in = 3;
  EXPECT_EQ(run_rounds(schedule), SIGINT);
  EXPECT_EQ(log.back(), 'B');
  EXPECT_EQ(judged, 4);
}

TEST_F(Rounds, ASparseGroupTakesTheLeastRoundsAndThenEveryThird) {
  run_rounds(
      {.groups = {{{{add('a')}}}, {{{add('b')}}, true}}, .pace = {.budget = 1h, .least_rounds = 2, .most_rounds = 7}});
  EXPECT_EQ(log, "ababaabaaab");
}

}  // namespace
}  // namespace hetbench
