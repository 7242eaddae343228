#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "results/results.hpp"

namespace hetbench {
namespace {

using testing::HasSubstr;

Results everything() {
  Histogram trips;
  for (const double ns : {90, 91, 400}) trips.record(ns);
  const Case measured{.suite = "blocks",
                      .via = "hetcomm/tcp",
                      .size = 8,
                      .axis = "blocks",
                      .variant = 16,
                      .memory = "heap",
                      .locality = "host",
                      .wait = "sleep",
                      .touch = true,
                      .source = "a\"\n",
                      .target = "b",
                      .warnings = {"noisy"},
                      .metric = "p50_ns",
                      .spans = "half a trip",
                      .transport = "tcp",
                      .route = "copied",
                      .rounds = {90, 92},
                      .estimate = {91, Interval{90, 92}},
                      .samples = 3,
                      .metrics = {{"p50_ns", 91}, {"min_ns", 90}, {"max_ns", 400}},
                      .histogram = trips.contents(),
                      .cpu = {{1, 2, 0.5}},
                      .baseline = "sockets/tcp",
                      .ratios = {{"sockets/tcp", {1.05, Interval{1, 1.1}}}},
                      .variant_ratio = Estimate{0.9},
                      .adapters = {"mlx5_0", ""}};
  const Case failed{.suite = "read", .via = "mpi/shm", .size = 4, .status = CaseStatus::failed, .reason = "it hung"};
  return {.context = {{"host", "edge"}},
          .libraries = {{"mpi", "4.1"}},
          .pinning = {0, 1},
          .seed = 18446744073709551615U,
          .incomplete = true,
          .cases = {measured, failed},
          .gate = Gate{"live",
                       0.05,
                       Verdict::regression,
                       {{measured.key(), "p50_ns", Verdict::regression, 80, 91, Estimate{1.1}, "slower"}},
                       {"another kernel"}},
          .validation = {{"R1.Order", "R1", "hetcomm/shm", "host", "fail", "out of order", 0.25}},
          .hosts = {{"b", {{"cpu", "Arm"}}}},
          .outliers = {{"a", "b", "slow"}}};
}

std::string refusal_of(const std::string& text) {
  try {
    parse_results(text, "old.json");
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.rfind(from), from.size(), to);
}

TEST(ReadResults, WhatWasWrittenComesBackWhole) {
  const std::string text = to_json(everything());
  const Results back = parse_results(text, "");
  EXPECT_EQ(to_json(back), text);
  EXPECT_THAT(back.cases[0].adapters, testing::ElementsAre("mlx5_0", ""));
  EXPECT_EQ(back.cases[0].key(), back.gate->cases[0].key);
  EXPECT_EQ(quantile(back.cases[0].histogram, 1), quantile(everything().cases[0].histogram, 1));
}

TEST(ReadResults, UnknownKeysAreIgnored) {
  const std::string text = to_json(everything());
  EXPECT_EQ(to_json(parse_results(replaced(text, R"("seed")", R"("later":[{}],"seed")"), "")), text);
}

TEST(ReadResults, EveryTruncationIsRefusedWithThePlace) {
  const std::string text = to_json(everything());
  for (std::size_t length = 0; length < text.size() - 1; ++length) {
    ASSERT_THAT(refusal_of(text.substr(0, length)), testing::ContainsRegex("^old.json: .* line [0-9]")) << length;
  }
  EXPECT_THAT(refusal_of(text.substr(0, text.size() - 2)), HasSubstr("cut short"));
}

TEST(ReadResults, AWrongValueIsNamedWithItsPlace) {
  const std::string text = to_json(everything());
  EXPECT_THAT(refusal_of(replaced(text, R"("size":4)", R"("size":"4k")")),
              HasSubstr(R"(at .cases[1].size: expected a number that is not negative, and found "4k")"));
  EXPECT_THAT(refusal_of(replaced(text, "[90.0,92.0]", "[90,-1]")), HasSubstr("at .cases[0].rounds[1]: "));
  EXPECT_THAT(refusal_of(replaced(text, R"("status":"failed",)", "")), HasSubstr("at .cases[1]: 'status' is missing"));
  EXPECT_THAT(refusal_of(replaced(text, "[1,1,1]", "[1,1]")), HasSubstr("differ in length"));
}

TEST(ReadResults, ForeignNewerAndDeepFilesAreRefused) {
  EXPECT_THAT(refusal_of(R"({"benchmarks":[]})"), HasSubstr("not hetbench results"));
  EXPECT_THAT(refusal_of("[]"), HasSubstr("not hetbench results"));
  EXPECT_THAT(refusal_of(R"({"format":"hetbench-results","version":2})"), HasSubstr("version 2"));
  EXPECT_THAT(refusal_of(std::string(1'000'000, '[')), HasSubstr("nested deeper than the limit of 32"));
  EXPECT_EQ(refusal_of(replaced(to_json(everything()), "it hung", "\\\"" + std::string(99, '['))), "accepted");
}

}  // namespace
}  // namespace hetbench
