#include "hosts/outliers.hpp"

#include <random>

#include <gmock/gmock.h>

namespace hetbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// `slowdown` is told the two hosts, and whether the link has been measured before.
std::vector<std::string> outliers_among(int hosts, const std::function<double(int, int, bool)>& slowdown) {
  std::mt19937 random(1);
  const auto measure = [&](int one, int other, bool again) {
    Case link{.suite = "latency",
              .via = "hetcomm/tcp",
              .source = std::to_string(one),
              .target = std::to_string(other),
              .metric = "p50_ns"};
    std::lognormal_distribution<double> noise(0, 0.1);
    const double level = 1000 * slowdown(one, other, again) * noise(random);
    for (int round = 0; round < 10; ++round) link.rounds.push_back(level * noise(random));
    link.estimate = median_of(link.rounds);
    return link;
  };
  std::vector<Case> cases;
  for (int one = 0; one < hosts; ++one) {
    for (int other = one + 1; other < hosts; ++other) cases.push_back(measure(one, other, false));
  }
  std::vector<std::string> names;
  const auto remeasure = [&](const std::string& source, const std::string& target) {
    return std::vector{measure(std::stoi(source), std::stoi(target), true)};
  };
  for (const Outlier& outlier : find_outliers(cases, remeasure)) names.push_back(outlier.source + "-" + outlier.target);
  return names;
}

TEST(Outliers, ASoundClusterHasNone) {
  EXPECT_THAT(outliers_among(64, [](int, int, bool) { return 1; }), IsEmpty());
  // Four switches, with a longer way between them.
  EXPECT_THAT(outliers_among(32, [](int one, int other, bool) { return one / 8 == other / 8 ? 1 : 1.8; }), IsEmpty());
}

TEST(Outliers, ABadLinkOrHostIsNamedAtAnySize) {
  for (const int hosts : {3, 4, 5, 8, 64}) {
    EXPECT_THAT(outliers_among(hosts, [](int one, int other, bool) { return one == 0 && other == 2 ? 4 : 1; }),
                ElementsAre("0-2"))
        << hosts;
    EXPECT_THAT(outliers_among(hosts, [](int one, int other, bool) { return one == 1 || other == 1 ? 6 : 1; }),
                ElementsAre("1-"))
        << hosts;
  }
}

TEST(Outliers, AHostThatAloneLacksAContenderIsNamed) {
  std::vector<Case> cases{{.source = "a", .target = "b", .metric = "p50_ns", .estimate = {9}},
                          {.source = "a", .target = "c", .status = CaseStatus::skipped, .reason = "no adapter"},
                          {.source = "b", .target = "c", .status = CaseStatus::skipped, .reason = "no adapter"}};
  EXPECT_THAT(find_outliers(cases, {}), ElementsAre(testing::FieldsAre("c", "", testing::HasSubstr("no adapter"))));
  cases[0].status = CaseStatus::skipped;
  EXPECT_THAT(find_outliers(cases, {}), IsEmpty());
}

TEST(Outliers, APassingStallOfTheLinkOrOfEverythingIsNot) {
  EXPECT_THAT(outliers_among(8, [](int one, int other, bool again) { return one + other == 1 && !again ? 9 : 1; }),
              IsEmpty());
  EXPECT_THAT(outliers_among(8, [](int one, int other, bool again) { return one + other == 1 || again ? 9 : 1; }),
              IsEmpty());
}

}  // namespace
}  // namespace hetbench
