// Group: a mesh, a barrier and a collective allocation, with mapped and networked peers in one job.
#include <optional>
#include <sstream>

#include <hetcomm/group.hpp>

#include "support/far_host.hpp"
#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::size_t ranks = 3;
constexpr std::size_t share = 5000;

// Returns the transport to each other rank.
std::string play_rank(std::size_t rank, const std::string& address_list) {
  std::istringstream words(address_list);
  std::vector<std::string> addresses(ranks);
  for (std::string& address : addresses) words >> address;
  Group group(rank, addresses, options(), patience);
  const GroupBuffer shared = group.allocate(ranks * share + rank, patience);
  const Area area(share, static_cast<Seed>(rank + 1));
  for (std::size_t target = 0; target < ranks; ++target) {
    EXPECT_EQ(shared.remotes.at(target).size(), ranks * share + target);
    must(shared.remotes[target].write(rank * share, area.block(), patience));
  }
  if (rank == 1) sleep_for(moment);  // The others' barriers time out, and are taken up again.
  Status status{};
  for (const auto deadline = Clock::now() + patience; (status = group.barrier(1ms)) == Status::timed_out;) {
    must_hold(Clock::now() < deadline, "the barrier ends");
  }
  must(status);
  std::string transports;
  for (Seed other = 0; other < ranks; ++other) {
    must(shared.remotes[(rank + 1) % ranks].read(other * share, area.block(), patience));
    area.must_hold(other + 1);
    if (other == rank) continue;
    Endpoint& endpoint = group.peer(other);
    (other > rank ? ask : answer)(endpoint, Where::current());
    transports += endpoint.capabilities().transport + " ";
  }
  must(group.barrier(patience));
  return transports;
}

void join_job(Side& leader) {
  const std::size_t rank = std::stoul(leader.hear());
  leader.tell(play_rank(rank, leader.hear()));
}

std::string lead_job(const Peer& second, const Peer& third, const std::string& addresses) {
  second.tell("1");
  third.tell("2");
  second.tell(addresses);
  third.tell(addresses);
  const std::string own = play_rank(0, addresses);
  const std::string of_second = second.hear();
  return own + of_second + third.hear();
}

CONFORMANCE(Group, RanksShareMemoryAndMeetAtBarriers, one_sided()) {
  forget_far_host();  // The ranks listen on addresses that are reserved here.
  const std::array<ReservedAddress, ranks> at;
  const auto member = [](Side& leader) { join_job(leader); };
  const std::string transports =
      lead_job(Peer(member), Peer(member), at[0].get() + " " + at[1].get() + " " + at[2].get());
  EXPECT_TRUE(transports.starts_with(current().transport->resolves_to)) << transports;
}

CONFORMANCE(Group, ABarrierFailsOnEveryRankIfAWriteWasLost, one_sided().any_memory()) {
  forget_far_host();
  const std::array<ReservedAddress, ranks> at;
  const std::vector<std::string> addresses{at[0].get(), at[1].get(), at[2].get()};
  const Area target(64, blank, heap_memory());
  const Area area(8, 1);
  std::array<std::optional<Group>, ranks> groups;
  const auto on_each = [&](const std::function<void(std::size_t)>& step) {
    std::array<std::jthread, ranks> threads;
    for (std::size_t rank = 0; rank < ranks; ++rank) threads.at(rank) = in_background([&, rank] { step(rank); });
  };
  on_each([&](std::size_t rank) { groups.at(rank).emplace(rank, addresses, options(), patience); });
  must_hold(std::ranges::all_of(groups, &std::optional<Group>::has_value), "the group forms");

  const Token token = groups[2]->peer(1).expose(target.buffer(), Access::write);
  const Remote remote = groups[1]->peer(2).attach(token);
  must(remote.write(0, area.block(), patience));
  groups[2]->peer(1).withdraw(token);
  // Where the write itself is refused, one whose request is destroyed has nobody else to tell.
  if (!remote.write(8, area.block(), patience).ok()) started(remote.prepare_write(8, area.block()));
  std::array<Status, ranks> outcomes{};
  on_each([&](std::size_t rank) { outcomes.at(rank) = groups.at(rank)->barrier(patience); });
  for (const Status outcome : outcomes) EXPECT_EQ(outcome == Status::ok, target.word(8) != 0) << to_string(outcome);
}

CONFORMANCE(Group, MappedAndNetworkedPeersMix, one_sided().on(automatic)) {
  in_own_process([] {
    enter_own_network();
    Peer far([](Side& leader) {
      become_far_host(leader);
      join_job(leader);
    });
    link_to(far);
    const Peer near([](Side& leader) { join_job(leader); });
    EXPECT_EQ(lead_job(near, far, "auto://10.77.0.1:4700 auto://10.77.0.1:4701 auto://10.77.0.2:4702"),
              "shm tcp shm tcp tcp tcp ");
  });
}

}  // namespace
}  // namespace hetcomm::conformance
