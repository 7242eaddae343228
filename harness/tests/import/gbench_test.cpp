// The samples are of one program, whose benchmarks have awkward names and counters, built with two versions.
#include "import/support.hpp"

namespace hetbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Gbench : public testing::TestWithParam<const char*> {
 protected:
  [[nodiscard]] const Case& named(std::string_view start) const {
    const auto found =
        std::ranges::find_if(results.cases, [&](const Case& one) { return one.name.starts_with(start); });
    return results.cases.at(found - results.cases.begin());
  }

  const std::string text = sample(GetParam());
  const Results results = import_files({{"log", text}}, {}).results;
};

INSTANTIATE_TEST_SUITE_P(Versions, Gbench, testing::Values("gbench_1.7.1.json", "gbench_1.9.5.json"));

TEST_P(Gbench, EachBenchmarkIsOneCaseUnderItsOwnName) {
  std::vector<std::string> names;
  for (const Case& one : results.cases) {
    if (one.status != CaseStatus::skipped) names.push_back(one.name);
  }
  EXPECT_THAT(names,
              ElementsAre("BM_Pair<int, char>/8/iterations:1000", "BM_Pair<int, char>/64/iterations:1000",
                          "manual/iterations:4/repeats:3/manual_time", "threads/iterations:1000/threads:2",
                          "counters/iterations:1000", "error", "a \"b\" \\ {NaN}\n\x01 é \\xE9/iterations:1000",
                          "twin/iterations:1000", "twin/iterations:1000 #2", "summed/iterations:1000/repeats:3"));
}

TEST_P(Gbench, RepetitionsAreRoundsInNanosecondsAndAggregatesAreNot) {
  EXPECT_THAT(named("manual").rounds, testing::AllOf(testing::SizeIs(3), testing::Each(testing::DoubleNear(2.5e6, 1))));
  EXPECT_EQ(named("manual").samples, 12);
  EXPECT_LT(named("manual").metrics.at("cpu_ns"), 1e6);
  EXPECT_THAT(named("summed").warnings, ElementsAre("only the median of the repetitions was saved"));
  EXPECT_EQ(named("summed").rounds.size(), 1);
}

TEST_P(Gbench, ACounterIsKeptIfItIsFiniteAndNeverTakenForTheLibrarysKey) {
  const Case& one = named("counters");
  EXPECT_THAT(one.counters,
              ElementsAre(Pair("minus", -2.5), Pair("name", 8), Pair("real_time", 7), Pair("skipped", 9)));
  EXPECT_NE(one.estimate.value, 7);
  EXPECT_EQ(parse_results(to_json(results), "saved").cases.at(4).counters, one.counters);
}

TEST_P(Gbench, AnErrorFailsOnlyItsOwnCase) {
  EXPECT_EQ(std::ranges::count(results.cases, CaseStatus::failed, &Case::status), 1);
  EXPECT_EQ(named("error").reason, "no \"device\"");
}

TEST_P(Gbench, TheContextIsKeptAndTheUsersPartOfItBecomesLabels) {
  EXPECT_EQ(results.context.at("host"), "vm");
  EXPECT_THAT(results.context.at("time"), testing::EndsWith("Z"));
  EXPECT_THAT(results.labels, ElementsAre(Pair("compiler", "gcc")));
}

TEST_P(Gbench, WhatTheProgramPrintedAroundItIsIgnoredAndACrashIsNamed) {
  EXPECT_EQ(cases_of("Running {it}\n" + text + "done }\n").size(), results.cases.size());
  for (const std::size_t length : {std::size_t{200}, text.size() / 2, text.size() - 3}) {
    EXPECT_THAT(refusal_of(text.substr(0, length)), HasSubstr("cut short")) << length;
  }
}

std::string document(const std::string& executable, const std::string& entry) {
  return R"({"context": {"date": "2025-01-01T01:00:00+02:00", "executable": ")" + executable +
         R"("}, "benchmarks": [{"name": "a", )" + entry + "}]}\n";
}

const std::string two_us = R"("real_time": 2, "cpu_time": 1, "time_unit": "us")";

TEST(GbenchFiles, ASkipIsNoFailure) {
  const Case one = only(document("x", R"("skipped": true, "skip_message": "not here")"));
  EXPECT_EQ(one.status, CaseStatus::skipped);
  EXPECT_EQ(one.reason, "not here");
}

TEST(GbenchFiles, ATimeThatIsNoneFailsItsCaseAndAnUnknownUnitIsRefused) {
  for (const std::string time : {"NaN", "Infinity", "-1", "1e308"}) {
    EXPECT_EQ(only(document("x", R"("time_unit": "s", "real_time": )" + time)).status, CaseStatus::failed) << time;
  }
  EXPECT_THAT(refusal_of(document("x", R"("real_time": 2, "time_unit": "min")")),
              HasSubstr("at .benchmarks[0].time_unit: 'min' is not one of"));
}

TEST(GbenchFiles, RunsOfOneProgramArePooledAndThoseOfTwoStayApart) {
  const Imported pooled =
      import_files({{"1", document("x", two_us) + document("x", two_us)}, {"2", document("x", two_us)}}, {});
  EXPECT_THAT(pooled.results.cases.at(0).rounds, ElementsAre(2000, 2000, 2000));
  EXPECT_EQ(pooled.results.context.at("time"), "2024-12-31T23:00:00Z");
  const Imported apart = import_files({{"1", document("x", two_us)}, {"2", document("y", two_us)}}, {});
  EXPECT_EQ(apart.results.cases.at(1).via, "user/program#y");
  EXPECT_FALSE(apart.results.context.contains("executable"));
}

TEST(GbenchFiles, OnlyNamesakesAreRenamedAndNotByTheOrderOfTheFiles) {
  const auto vias_of = [](const std::vector<ForeignFile>& files) {
    std::map<double, std::string> vias;
    for (const Case& one : import_files(files, {}).results.cases) vias[one.estimate.value] = one.via;
    return vias;
  };
  const ForeignFile first{"1", document("old/x", R"("real_time": 1, "time_unit": "ns"}, {"name": "b", )" + two_us)};
  const ForeignFile second{"2", document("new/x", R"("real_time": 2, "time_unit": "ns")")};
  EXPECT_THAT(vias_of({first, second}),
              ElementsAre(Pair(1, "user/program#old/x"), Pair(2, "user/program#new/x"), Pair(2000, "user/program")));
  EXPECT_EQ(vias_of({first, second}), vias_of({second, first}));
}

TEST(GbenchFiles, BesideAnotherToolsOutputTheirHostIsNotClaimedForAll) {
  const Results results = import_files({{"1", sample("gbench_1.9.5.json")}, {"2", osu_latency}}, {}).results;
  EXPECT_FALSE(results.context.contains("host"));
  EXPECT_THAT(results.context.at("imported_from"), testing::AllOf(HasSubstr("Google Benchmark"), HasSubstr("OSU")));
}

TEST(GbenchFiles, WhatIsNotItsJsonIsRefusedWithTheCure) {
  EXPECT_THAT(refusal_of("Benchmark      Time     CPU   Iterations\nBM_a  1 ns  1 ns  100\n"),
              HasSubstr("--benchmark_out"));
  EXPECT_THAT(refusal_of("Running ./a\nname,iterations,real_time,cpu_time,time_unit\n\"BM_a\",100,1,1,ns\n"),
              HasSubstr("save JSON, with --benchmark_out"));
  EXPECT_THAT(refusal_of(R"({"context": {}, "benchmarks": []})"), HasSubstr("lists no benchmark"));
  EXPECT_THAT(refusal_of(R"({"benchmarks": )" + std::string(100'000, '{')), HasSubstr("nested deeper"));
}

}  // namespace
}  // namespace hetbench
