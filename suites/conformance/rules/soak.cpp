// R8 over time: checksummed traffic while peers are killed, stopped and replaced, with nothing left to grow.
//
// Afterwards the listener's process may hold no more descriptors or shared mappings than after warming up, fewer than
// 10 more heap blocks, and under 16 MiB more resident memory. A GPU driver's files are not counted, and beside its
// runtime, neither is memory.
#include <csignal>
#include <iostream>
#include <random>

#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr Seed last_of_a_full_life = 40;
constexpr Seed window = 4;

// A window of datagrams fits any receive buffer, so that on one host even they have no excuse for a loss.
std::size_t size_of(Seed seed, const Endpoint& endpoint) {
  const bool large = seed % 7 == 0 && endpoint.capabilities().delivery == Delivery::reliable;
  return std::size_t{seed} * 104729 % at_most(large ? 400 * kib : 4 * kib, endpoint);
}

void client(Side& server) {
  const Area area(400 * kib);
  Endpoint endpoint = server.connect();
  const bool ends = server.hear() == "end";
  for (Seed seed = 1; !ends || seed <= last_of_a_full_life; ++seed) {
    area.fill(seed, 0, size_of(seed, endpoint));
    must(endpoint.send(area.block(0, size_of(seed, endpoint)), patience, seed));
    if (seed % window == 0) must_be_pattern(endpoint.recv(area.block(), patience), area, size_of(seed, endpoint), seed);
  }
}

enum class Fate : std::uint8_t { ends, stopped, killed };

/// Serves one client to its end, and returns the number of its messages.
Seed serve(Listener& listener, Fate fate, std::chrono::microseconds delay) {
  const Area area(400 * kib);
  Peer peer([](Side& server) { client(server); });
  peer.tell(listener.address());
  Endpoint endpoint = listener.accept(patience);
  peer.tell(fate == Fate::killed ? "go on" : "end");
  const auto meddler = in_background([&] {
    if (fate == Fate::ends) return;
    sleep_for(delay);
    if (fate == Fate::killed) return peer.kill();
    peer.process().stop();
    sleep_for(delay);
    peer.process().send_signal(SIGCONT);
  });
  Seed seed = 0;
  Result result;
  while ((result = endpoint.recv(area.block(), patience)).ok()) {
    const std::size_t size = size_of(++seed, endpoint);
    must_be_pattern(result, area, size, seed);
    if (seed % window == 0)
      must_be_among(endpoint.send(area.block(0, size), patience, seed).status, {Status::ok, Status::disconnected});
  }
  must(result, fate == Fate::killed ? Status::disconnected : Status::closed);
  must_hold(fate == Fate::killed || seed == last_of_a_full_life, "a client that closes loses no message");
  return seed;
}

void soak(std::uint64_t most_kills, Clock::duration longest) {
  std::mt19937_64 random(settings().seed);
  Listener listener(fresh_address(), options());
  for (const Fate fate : {Fate::killed, Fate::stopped, Fate::ends}) serve(listener, fate, 1ms);
  const Resources before = Resources::now();
  std::uint64_t kills = 0;
  std::uint64_t stops = 0;
  std::uint64_t messages = 0;
  for (const auto begin = Clock::now(); kills < most_kills && Clock::now() - begin < longest;) {
    const auto fate = static_cast<Fate>(std::min<std::uint64_t>(random() % 8, 2));
    messages += serve(listener, fate, std::chrono::microseconds(random() % 3000));
    kills += fate == Fate::killed ? 1 : 0;
    stops += fate == Fate::stopped ? 1 : 0;
  }
  serve(listener, Fate::ends, 0us);
  const Resources after = Resources::now();
  EXPECT_LE(after.descriptors, before.descriptors);
  EXPECT_LE(after.shared_mappings, before.shared_mappings);
  // A GPU's runtime shares the heap, and grows its own pools there.
  const auto is_named = [](const char* kind) { return current().memory->name.find(kind) != std::string::npos; };
  const bool shares_heap = is_named("cuda") || is_named("hip") || is_named("ze");
  if (!shares_heap) {
    EXPECT_LT(after.heap_blocks, before.heap_blocks + 10);
  }
  EXPECT_TRUE(is_sanitized || shares_heap || after.resident_kib < before.resident_kib + 16384) << "memory grew";
  if (current().check->scope.tier == Tier::quick) return;
  std::cout << kills << " kills, " << stops << " stops, " << messages << " messages checked; descriptors "
            << before.descriptors << " to " << after.descriptors << ", heap blocks " << before.heap_blocks << " to "
            << after.heap_blocks << ", resident KiB " << before.resident_kib << " to " << after.resident_kib << '\n';
}

Scope mortal() { return natural().with(Feature::peer_detection).on(processes); }

CONFORMANCE(R8, AFewKillsStopsAndReconnects, mortal()) { soak(10, 1h); }
CONFORMANCE(R8, AThousandKillsLeakNothing, mortal().any_memory().in(Tier::slow)) { soak(1000, 1h); }
CONFORMANCE(R8, Soak, mortal().in(Tier::soak)) { soak(settings().soak_kills, settings().soak_time); }

}  // namespace
}  // namespace hetcomm::conformance
