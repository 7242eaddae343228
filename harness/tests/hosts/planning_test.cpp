// What is decided before any host is measured.
#include <set>
#include <span>

#include <gmock/gmock.h>

#include "hosts/addresses.hpp"
#include "hosts/cpu_allocator.hpp"
#include "hosts/launcher.hpp"
#include "hosts/names.hpp"
#include "hosts/schedule.hpp"

namespace hetbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(HostNames, RangesExpandAndRepeatsCollapse) {
  EXPECT_THAT(expand_hosts(" gpu[08-10,3] , me@edge.lab,gpu09,"),
              ElementsAre("gpu08", "gpu09", "gpu10", "gpu3", "me@edge.lab"));
  EXPECT_THAT(expand_hosts("r[1-2]n[1-2]"), ElementsAre("r1n1", "r1n2", "r2n1", "r2n2"));
  EXPECT_THAT(parse_hostfile("# lab\n\na slots=4 max_slots=8\nb:4\n  c 2 # old\nfd00::1\nd, e\na\n", "f"),
              ElementsAre("a", "b", "c", "fd00::1", "d", "e"));
}

TEST(HostNames, NoHostIsEverDropped) {
  for (const char* text : {"a\u00A0slots=4\nb\n", "\u00A0a\u200B\n\uFEFFb\u3000\n", "a:4,b:4", "a:4, b",
                           "a slots=4, b slots=4", "a slots = 4 max_slots = 8\nb 4 all.q@b UNDEFINED\n"}) {
    EXPECT_THAT(parse_hostfile(text, "f"), ElementsAre("a", "b")) << text;
  }
  EXPECT_THAT(expand_hosts("a,\u00A0b"), ElementsAre("a", "b"));
  for (const char* line :
       {"b\xA0slots=4", "b;slots=4", "b,slots=4", "slots=4", "b slots=4 c slots=4", "b 4 c 4", "b:4 c:4"}) {
    EXPECT_THAT([&] { parse_hostfile(std::string("a\n") + line, "f"); },
                ThrowsMessage<UsageError>(HasSubstr("f: line 2: ")))
        << line;
  }
}

TEST(HostNames, WhatIsNotANameIsRefused) {
  for (const char* list :
       {"", "-x", "a,--help", "me@-x", "a;b", "a b", "`id`", "a\nb", "n[1", "n[2-1]", "n[a]", "n[0-99999999999]"}) {
    EXPECT_THROW(expand_hosts(list), UsageError) << list;
  }
  EXPECT_THAT([] { parse_hostfile("a\nb c\n", "f"); }, ThrowsMessage<UsageError>(HasSubstr("f: line 2: ")));
}

TEST(Launcher, WordsAreQuotedOnlyWhereAShellWillReadThem) {
  EXPECT_THAT(reach("kubectl exec -i 'pod/{host}' --", "a").command({"my tool", "x;y"}),
              ElementsAre("kubectl", "exec", "-i", "pod/a", "--", "my tool", "x;y"));
  const std::vector<std::string> ssh = reach("ssh -p 2222", "a").command({"it's"});
  EXPECT_THAT(std::span(ssh).first(3), ElementsAre("ssh", "-p", "2222"));
  EXPECT_THAT(std::span(ssh).last(3), ElementsAre("--", "a", R"('it'\''s')"));
  for (const char* launcher : {"telnet", " ", "ssh {host} | tee", "$(id) {host}"}) {
    EXPECT_THROW(reach(launcher, "a"), UsageError) << launcher;
  }
}

TEST(Schedule, EveryPairComesOnceAndNoHostTwiceInAWave) {
  for (const std::size_t hosts : {2, 3, 8, 9, 64}) {
    const std::vector<Wave> waves = schedule(hosts, SIZE_MAX, 1);
    EXPECT_EQ(waves.size(), hosts - 1 + hosts % 2);
    std::set<Pair> pairs;
    for (const Wave& wave : waves) {
      std::set<std::size_t> busy;
      for (const Pair& pair : wave) {
        ASSERT_TRUE(pair.first < pair.second && pair.second < hosts && pairs.insert(pair).second);
        ASSERT_TRUE(busy.insert(pair.first).second && busy.insert(pair.second).second);
      }
    }
    EXPECT_EQ(pairs.size(), all_pairs(hosts));
  }
}

TEST(Schedule, ASampleFollowsItsSeedAndHasEveryHostAlike) {
  const std::vector<Wave> sample = schedule(1000, 4000, 7);
  EXPECT_EQ(sample, schedule(1000, 4000, 7));
  EXPECT_NE(sample, schedule(1000, 4000, 8));
  std::vector<int> links(1000);
  for (const Wave& wave : sample) {
    for (const auto& [one, other] : wave) ++links[one], ++links[other];
  }
  EXPECT_THAT(links, testing::Each(8));
}

Host host_with(const char* name, std::vector<protocol::NetworkAddress> addresses) {
  addresses.insert(addresses.begin(), {{"lo", "127.0.0.1", "127.0.0.0/8"}, {"docker0", "172.17.0.1", "172.17.0.0/16"}});
  return {
      {.host = name}, "", {.machine = name, .network = name, .cpus = {0, 2, 1, 3}, .cores = 2, .addresses = addresses}};
}

TEST(Addresses, ASharedSubnetComesBeforeAnyOtherAndAChoiceBeforeThat) {
  std::vector hosts{host_with("a", {{"wan", "192.0.2.1", "192.0.2.0/24"}, {"ib0", "10.1.0.1", "10.1.0.0/16"}}),
                    host_with("b", {{"wan", "198.51.100.1", "198.51.100.0/24"}, {"ib1", "10.1.0.2", "10.1.0.0/16"}})};
  const auto chosen = [&](const std::vector<std::string>& wanted) {
    choose_addresses(hosts, wanted);
    return hosts[0].remote.interface + " " + hosts[1].remote.address;
  };
  EXPECT_EQ(chosen({}), "ib0 10.1.0.2");
  EXPECT_EQ(chosen({"wan"}), "wan 198.51.100.1");
  EXPECT_EQ(chosen({"10.0.0.0/8"}), "ib0 10.1.0.2");
  EXPECT_EQ(chosen({"192.0.2.1", "ib1"}), "wan 10.1.0.2");
  EXPECT_THAT([&] { chosen({"docker0"}); }, ThrowsMessage<std::runtime_error>(HasSubstr("host a: ")));
  hosts[1].survey.addresses.pop_back();
  EXPECT_EQ(chosen({}), "wan 198.51.100.1");
}

TEST(CpuAllocator, ContainersOnOneMachineShareItsCores) {
  const Host one = host_with("a", {});
  CpuAllocator allocator;
  EXPECT_EQ(allocator.place(one).cpu, 0);
  EXPECT_EQ(allocator.place(host_with("b", {})).cpu, 0);
  EXPECT_EQ(allocator.place(one).cpu, 2);
  EXPECT_FALSE(allocator.oversubscribed());
  for (int rank = 0; rank < 9; ++rank) EXPECT_NE(allocator.place(one).cpu, 0);
  EXPECT_TRUE(allocator.oversubscribed());
}

}  // namespace
}  // namespace hetbench
