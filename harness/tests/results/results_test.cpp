#include <gmock/gmock.h>

#include "contenders/catalog.hpp"
#include "control/tally.hpp"
#include "results/table.hpp"

namespace hetbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string locality_of(std::string_view via) {
  return std::string(std::ranges::find(all_contenders(), via, &Contender::name)->locality);
}

/// A round of 1,000 trips for each tail: `slow` of them take that long, and the rest 500 ns. The deadline is 500 us.
Case jittered(const char* via, const std::vector<double>& tails_ns, int slow = 20) {
  Tally tally({.suite = "jitter", .via = via, .size = 8, .locality = locality_of(via)}, {.shape = Shape::open_loop},
              {.duration = std::chrono::seconds(1), .rate = 1000, .deadline = std::chrono::microseconds(500)});
  for (const double tail_ns : tails_ns) {
    Histogram trips;
    for (int trip = 0; trip < 1000; ++trip) trips.record(trip < slow ? tail_ns : 500);
    tally.add({Outcome{
        .samples = trips.contents(),
        .totals = {{"offered", 1000}, {"issued", 1000}, {"late", tail_ns > 500e3 ? slow : 0}, {"timed_ns", 1e9}}}});
  }
  return tally.finish();
}

/// A stream of 1 MiB messages, with a round of one second for each count.
Case streamed(const char* via, const std::vector<double>& counts, const std::map<std::string, double>& totals = {}) {
  Tally tally({.suite = "throughput", .via = via, .size = mebibyte, .locality = locality_of(via)},
              {.shape = Shape::stream}, {});
  for (const double messages : counts) {
    Outcome outcome{.totals = totals};
    outcome.totals.insert({{"messages", messages}, {"timed_ns", 1e9}});
    tally.add({outcome});
  }
  return tally.finish();
}

TEST(Results, KnownBytesAndTimeGiveTheExactFigureInEveryOutput) {
  const Results results{.cases = {streamed("mpi/shm", {1000})}};
  EXPECT_THAT(to_json(results), HasSubstr(R"("bytes_per_second":1048576000.0,"messages_per_second":1000.0)"));
  EXPECT_THAT(to_table(results), ContainsRegex("1.05 GB/s +1.00 k/s"));
  EXPECT_THAT(to_json(results), Not(HasSubstr("\"interval\"")));
}

TEST(Results, TotalLossIsStillStrictJson) {
  const std::string json =
      to_json({.cases = {streamed("sockets/udp", {50}, {{"lossy", 1}, {"sent", 50}, {"received", 0}})}});
  EXPECT_THAT(json, HasSubstr(R"("bytes_per_second":0.0,"lost":50.0)"));
  EXPECT_THAT(json, Not(ContainsRegex("null|nan|inf")));
}

TEST(Results, ASliceWithNoSampleIsNoFigure) {
  Tally tally({}, {}, {});
  EXPECT_THROW(tally.add({Outcome{}}), std::runtime_error);
  EXPECT_EQ(tally.finish().status, CaseStatus::skipped);
}

TEST(Results, TheTableRanksShowsTiesAndStandsEachFigureBesideItsBaselineAndFloor) {
  Results results{
      .cases = {streamed("mpi/shm", {10, 11, 10, 11, 10, 10}), streamed("ucx/shm", {11, 10, 11, 10, 11, 11}),
                streamed("hetcomm/shm", {33, 30, 33, 30, 33, 33}), streamed("floor/shm", {66, 60, 66, 60, 66, 660})}};
  relate(results.cases);
  const std::string table = to_table(results);
  EXPECT_THAT(table, ContainsRegex(" 1  hetcomm/shm[^\n]* 0.50x  3.00x ucx/shm\n +=2  ucx/shm[^\n]*\n +=2  mpi/shm"));
  EXPECT_THAT(table, HasSubstr("between processes: hetcomm/shm"));
  EXPECT_THAT(table, HasSubstr("the floor moved"));
}

TEST(Results, TheValueIsTheMetricThatItNames) {
  Tally tally({}, {}, {});
  // The fast round holds most of the samples.
  for (const double ns : {100, 400, 400}) {
    Histogram halves;
    for (int trip = 0; trip * ns < 40'000; ++trip) halves.record(ns);
    tally.add({Outcome{.samples = halves.contents()}});
  }
  const Case one = tally.finish();
  EXPECT_EQ(one.estimate.value, 400);
  EXPECT_EQ(one.metrics.at(one.metric), 400);
}

TEST(Results, JitterIsRankedByMissedDeadlinesAndThenByTheTailOfAllSamples) {
  // The usual round of each is quicker than that of the one before.
  Results results{.cases = {jittered("sockets/unix", std::vector<double>(6, 138e3), 200),
                            jittered("mpi/shm", {20e3, 20e3, 20e3, 20e3, 20e3, 400e3}, 200),
                            jittered("hetcomm/shm", {10e3, 10e3, 10e3, 10e3, 10e3, 4e6}, 200),
                            jittered("floor/shm", std::vector<double>(6, 9e3))}};
  relate(results.cases);
  const std::string table = to_table(results);
  EXPECT_THAT(table, HasSubstr("jitter 8 B at 1.00 k/s, late after 500 us"));
  EXPECT_THAT(table, ContainsRegex(" 1  sockets/unix +0 of 6000 [^\n]*\n +2  mpi/shm [^\n]*\n"
                                   " +3  hetcomm/shm +200 of 6000 [(]3.3%[)] +50. ns +[34][.0-9]+ ms"));
  EXPECT_THAT(table, HasSubstr("between processes: sockets/unix, first or tied in 1 of 1\n"));
  EXPECT_THAT(table, HasSubstr("the machine's own stalls set the tail"));
}

TEST(Results, JittersBaselineIsTheRivalThatIsOnTime) {
  Results results{.cases = {jittered("hetcomm/shm", std::vector<double>(6, 50e3)),
                            jittered("mpi/shm", std::vector<double>(6, 100e3)),
                            jittered("ucx/shm", {2e3, 2e3, 2e3, 2e3, 2e3, 4e6}, 200)}};
  relate(results.cases);
  EXPECT_THAT(to_table(results), ContainsRegex("hetcomm/shm[^\n]* 0.50x mpi/shm"));
}

TEST(Results, AdviceSaysWhenNobodyMeetsTheDeadline) {
  const std::string table = to_table({.cases = {jittered("mpi/shm", {2e3, 2e3, 2e3, 2e3, 4e6, 4e6}, 600),
                                                jittered("ucx/shm", {9e3, 9e3, 9e3, 9e3, 9e3, 9e6}, 341)}});
  EXPECT_THAT(table, HasSubstr("between processes: nobody met the deadline of 500 us in jitter 8 B; the least late was "
                               "ucx/shm, with 341 of 6000 (5.7%)\n"));
}

TEST(Results, NoiseAloneMovesNoContenderDown) {
  EXPECT_THAT(to_table({.cases = {streamed("hetcomm/shm", std::vector<double>(6, 30)),
                                  streamed("sockets/unix", std::vector<double>(6, 10)),
                                  streamed("ucx/shm", {60, 60, 8, 8, 1, 1})}}),
              ContainsRegex("=1  hetcomm/shm[^\n]*\n +=1  ucx/shm[^\n]*\n +3  sockets/unix.*go round by round"));
}

TEST(Results, AdviceNamesItsSetupAndTheTableMarksWhatIsUnreliable) {
  const std::vector<double> rounds(6, 10);
  Results results{.cases = {streamed("sockets/tcp", rounds),
                            streamed("sockets/udp", rounds, {{"lossy", 1}, {"sent", 10}, {"received", 10}})}};
  for (Case& one : results.cases) {
    one.memory = "heap";
    one.wait = "sleep";
  }
  EXPECT_THAT(to_table(results),
              ContainsRegex("sockets/udp [(]unreliable[)].*What to use with heap memory, sleep waiting "
                            "and payloads untouched.*Only network transports.*flatters"));
  for (Case& one : results.cases) one.touch = true;
  EXPECT_THAT(to_table(results), testing::AllOf(HasSubstr("payloads touched"), Not(HasSubstr("flatters"))));
}

TEST(Results, AdviceNeedsAContenderForTheLocalityAndEnoughRounds) {
  const std::vector<double> rounds(6, 10);
  const std::string tcp = to_table({.cases = {streamed("sockets/tcp", rounds), streamed("mpi/tcp", rounds)}});
  EXPECT_THAT(tcp, HasSubstr("between hosts:"));
  EXPECT_THAT(tcp, Not(ContainsRegex("between (threads|processes)")));
  EXPECT_THAT(to_table({.cases = {streamed("mpi/shm", rounds)}}), HasSubstr("mpi/shm, the only candidate"));
  EXPECT_THAT(to_table({.cases = {streamed("mpi/shm", {1}), streamed("ucx/shm", {9})}}), Not(HasSubstr("What to use")));
}

}  // namespace
}  // namespace hetbench
