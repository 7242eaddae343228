#include "profile/profile.hpp"

#include <gtest/gtest.h>

#include "profile/draft.hpp"

namespace hetbench {
namespace {

using Texts = std::vector<std::string>;

std::string refusal_of(const std::string& text) {
  try {
    parse_profile(text, "p.toml");
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- != 0) all += text;
  return all;
}

const std::string budget = "[[budget]]\nsuite = 'latency'\nvia = 'hetcomm/shm'\n";

TEST(Profile, GivesEachOptionItsValues) {
  const Profile profile = parse_profile(
      "cpus = [2, 3]\nsizes = '8, 4 KiB'\nsuites = ['read']\nmemory = ['heap', 'host']\nwait = 'sleep'\ntouch = true\n"
      "hosts = ['a', 'b']\nlauncher = 'ssh -o Ciphers=x,y'",
      "boards/p.toml");
  EXPECT_EQ(profile.name, "p");
  EXPECT_EQ(profile.values_of("--cpus"), (Texts{"2", "3"}));
  EXPECT_EQ(profile.values_of("--size"), (Texts{"8", "4 KiB"}));
  EXPECT_EQ(profile.values_of("--hosts"), (Texts{"a", "b"}));
  EXPECT_EQ(profile.values_of("--launcher"), Texts{"ssh -o Ciphers=x,y"});
  EXPECT_EQ(profile.values_of("--memory"), (Texts{"heap", "host"}));
  EXPECT_EQ(profile.values_of("--touch"), Texts{"true"});
  EXPECT_EQ(profile.values_of("--time"), Texts{});
}

TEST(Profile, ABudgetsLimitIsInTheUnitOfItsFigure) {
  const Profile profile =
      parse_profile(budget + "size = '4k'\nfigure = 'P99.9'\nat_most = '20 us'\n" + budget +
                        "within = '1.1x'\nof = 'Sockets/TCP'\n"
                        "[[budget]]\nsuite = 'Throughput'\nvia = 'hetcomm/tcp'\nat_least = '8 Gbit/s'",
                    "p.toml");
  ASSERT_EQ(profile.budgets.size(), 3);
  const auto terms = [&](std::size_t at) {
    const Budget& one = profile.budgets[at];
    return std::tuple(one.place, one.size.value_or(0), one.metric, one.limit, one.rival);
  };
  EXPECT_EQ(terms(0), std::tuple("p.toml:1", 4096U, "p999_ns", 20'000, ""));
  EXPECT_EQ(terms(1), std::tuple("p.toml:7", 0U, "p50_ns", 1.1, "sockets/tcp"));
  EXPECT_EQ(terms(2), std::tuple("p.toml:12", 0U, "bytes_per_second", 1e9, ""));
}

TEST(Profile, AMistakeIsNamedWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"name = 'x'\n  suits = ['latency']", "p.toml:2:3: unknown key 'suits' in a profile; choose from name"},
      {"suites = ['latency',\n 'latncy']", "p.toml:2:2: suites: unknown suite 'latncy'"},
      {"suites = ['latency',", "p.toml:1:21: not valid TOML"},
      {"time = 10", "p.toml:1:8: time: bad time '10'"},
      {"threshold = 0.05", "p.toml:1:13: threshold: bad threshold '0.05'"},
      {"touch = 'yes'", "p.toml:1:9: touch: expected true or false"},
      {"cpus = [[0, 1]]", "p.toml:1:9: cpus: expected one string or number"},
      {"budget = 3", "p.toml:1:10: budget: expected a table"},
      {"# Nothing.", "p.toml: the profile has no keys"},
      {budget + "at_mots = '1us'", "p.toml:4:1: unknown key 'at_mots' in a budget"},
      {budget, "p.toml:1:1: budget: give either at_most, or within and of"},
      {budget + "within = 1.1", "p.toml:1:1: budget: 'of' is missing"},
      {budget + "at_least = '1us'", "p.toml:4:12: at_least: the figure 'p50' takes at_most"},
      {budget + "at_most = 20", "p.toml:4:11: at_most: bad time '20'"},
      {"\"\\u001b[2J\" = 1", "p.toml:1:1: unknown key ' [2J'"},
      {"sizes = [" + repeated("8,", 1001) + "]", "p.toml:1:9: sizes: more than the limit of 1000 items"},
      {"sizes = " + repeated("[", 100'000), "p.toml:1:265: not valid TOML"},
      {repeated("a.", 100'000) + "a = 1", "p.toml: the file has more than the limit of 5000 dots"},
      {repeated("a.", 5000) + "a = 1", "p.toml:1:1: unknown key 'a'"}};
  for (const auto& [text, start] : mistakes) EXPECT_EQ(refusal_of(text).substr(0, start.size()), start);
}

TEST(Profile, QuotesAreSuggestedOnlyForAValue) {
  for (const char* text : {"time = 50ms", "name = board", "name = “board”", "suites = [latency]"})
    EXPECT_NE(refusal_of(text).find("straight quotes"), std::string::npos) << text;
  for (const char* text : {"touch = true\ntouch = false", "[[budget]"})
    EXPECT_EQ(refusal_of(text).find("straight quotes"), std::string::npos) << text;
}

TEST(Profile, ADraftReadsBackWhateverTheMachineIsCalled) {
  const std::string text = draft_profile({.host = "a\"b\\c\nmünchen",
                                          .cpu = "two\nlines",
                                          .topology = {{{"same core", 0, 8}}, {{"rdma", "mlx5_0", "0-7"}}},
                                          .cpus = {0, 1},
                                          .contenders = {"hetcomm/shm"},
                                          .memory_kinds = {"host"}});
  const Profile profile = parse_profile(text, "p.toml");
  EXPECT_EQ(profile.name, "a\"b\\c münchen");
  EXPECT_EQ(profile.values_of("--via"), Texts{"hetcomm/shm"});
  EXPECT_NE(text.find("# cpus = [0, 8]  # same core\n"), std::string::npos);
  EXPECT_NE(text.find("# rdma_devices = [\"mlx5_0\"]"), std::string::npos);
}

TEST(Profile, EveryShippedOneReadsAndOnlyTemplatesAreUnmeasured) {
  int profiles = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(HW_PROFILES)) {
    const Profile profile = read_profile(file);
    EXPECT_EQ(profile.measured, !file.stem().string().ends_with("-template")) << file;
    EXPECT_FALSE(profile.budgets.empty()) << file;
    ++profiles;
  }
  EXPECT_GE(profiles, 5);
}

}  // namespace
}  // namespace hetbench
