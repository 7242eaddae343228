#include <gmock/gmock.h>

#include "results/table.hpp"
#include "results/tally.hpp"

namespace hetbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// A stream of 1 MiB messages, with a round of one second for each count.
Case streamed(const char* via, const std::vector<double>& counts, const std::map<std::string, double>& totals = {}) {
  Tally tally({.suite = "throughput", .via = via, .size = mebibyte, .locality = "process"}, {.shape = Shape::stream},
              {});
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

}  // namespace
}  // namespace hetbench
