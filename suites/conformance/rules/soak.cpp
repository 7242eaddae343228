// R8 over time: checksummed traffic while peers are killed, stopped and replaced, with nothing left to grow.
#include "support/soak.hpp"

#include <csignal>
#include <random>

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
  Endpoint endpoint = server.hear() == "listen" ? server.accept() : server.connect();
  const bool ends = server.hear() == "end";
  for (Seed seed = 1; !ends || seed <= last_of_a_full_life; ++seed) {
    area.fill(seed, 0, size_of(seed, endpoint));
    must(endpoint.send(area.block(0, size_of(seed, endpoint)), patience, seed));
    if (!ends) server.write(".");  // One for each send that was `ok`.
    if (seed % window == 0) must_be_pattern(endpoint.recv(area.block(), patience), area, size_of(seed, endpoint), seed);
  }
}

enum class Fate : std::uint8_t { ends, stopped, killed };

class SoakServer {
 public:
  /// Serves one client to its end. Every other client is the side that listens.
  void serve(Fate fate, std::chrono::microseconds delay) {
    Peer peer([](Side& server) { client(server); });
    const bool listens = ++clients_ % 2 == 0;
    peer.tell(listens ? "listen" : "connect");
    if (!listens) peer.tell(listener_.address());
    Endpoint endpoint = listens ? peer.connect() : listener_.accept(patience);
    peer.tell(fate == Fate::killed ? "go on" : "end");
    std::jthread meddler = in_background([&] { meddle(peer, fate, delay); });
    Seed seed = 0;
    Result result;
    while ((result = endpoint.recv(area_.block(), patience)).ok()) {
      const std::size_t size = size_of(++seed, endpoint);
      must_be_pattern(result, area_, size, seed);
      if (seed % window == 0)
        must_be_among(endpoint.send(area_.block(0, size), patience, seed).status, {Status::ok, Status::disconnected});
    }
    meddler.join();
    must(result, fate == Fate::killed ? Status::disconnected : Status::closed);
    const std::size_t sent = fate == Fate::killed ? peer.read_to_end().size() : last_of_a_full_life;
    must_hold(seed >= sent, "every message whose send was ok arrives");
    messages += seed;
    stops += fate == Fate::stopped ? 1 : 0;
  }

  std::uint64_t messages = 0;
  std::uint64_t stops = 0;

 private:
  static void meddle(Peer& peer, Fate fate, std::chrono::microseconds delay) {
    if (fate == Fate::ends) return;
    // On a busy machine, most kills would otherwise come before the first message.
    if (fate == Fate::killed && delay > 100us) (void)peer.readable(patience);
    sleep_for(delay);
    if (fate == Fate::killed) return peer.kill();
    peer.process().stop();
    sleep_for(delay);
    peer.process().send_signal(SIGCONT);
  }

  const Area area_{400 * kib};
  Listener listener_{fresh_address(), options()};
  std::uint64_t clients_ = 0;
};

void soak(SoakLimits limits) {
  std::mt19937_64 random(settings().seed);
  SoakServer server;
  for (const Fate fate : {Fate::killed, Fate::stopped, Fate::ends}) server.serve(fate, 1ms);
  const auto delay = [&] { return std::chrono::microseconds(random() % 2000); };
  const std::string report = repeat_kills(limits, "peers", [&] {
    if (const auto draw = random() % 16; draw < 2) server.serve(static_cast<Fate>(draw), delay());
    server.serve(Fate::killed, delay());
  });
  server.serve(Fate::ends, 0us);
  report_soak(report + ", " + std::to_string(server.stops) + " stops, " + std::to_string(server.messages) +
              " messages checked");
}

Scope mortal() { return natural().with(Feature::peer_detection).on(processes); }

CONFORMANCE(R8, AFewKillsStopsAndReconnects, mortal()) { soak({10}); }
CONFORMANCE(R8, AThousandKillsLeakNothing, mortal().any_memory().in(Tier::slow)) { soak({1000}); }
CONFORMANCE(R8, Soak, mortal().in(Tier::soak)) { soak(SoakLimits::chosen()); }

}  // namespace
}  // namespace hetcomm::conformance
