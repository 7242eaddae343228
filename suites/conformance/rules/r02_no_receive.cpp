// R2 No receive posted: reliable messages wait, and unreliable sends do not.
#include <set>

#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R2, ReliableMessagesWaitInBoundedStorage, reliable()) {
  static constexpr std::array<std::size_t, 3> sizes{40, 3000, 100 * kib};
  // Small messages may need a very long run to fill a socket, so theirs is cut short.
  static constexpr Seed most = 5000;
  const Peer peer([](Side& other) {
    const Area area(sizes.back());
    Endpoint endpoint = other.connect();
    for (const std::size_t size : sizes) {
      Seed sent = 0;
      for (; sent < most; ++sent) {
        area.fill(sent + 1, 0, size);
        const Status status = endpoint.send(area.block(0, size), moment, sent + 1).status;
        if (status == Status::timed_out) break;
        must(status);
      }
      must_hold(sent * size < 256 * mib, "storage for a receiver that makes no call is bounded");
      other.tell(std::to_string(sent));
      send_pattern(endpoint, size, most + 1);
      other.await();
    }
  });
  const Area area(sizes.back());
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : sizes) {
    const auto sent = static_cast<Seed>(std::stoul(peer.hear()));
    for (Seed seed = 1; seed <= sent; ++seed) must_be_pattern(endpoint.recv(area.block(), patience), area, size, seed);
    receive_pattern(endpoint, size, most + 1);
    peer.signal();
  }
}

CONFORMANCE(R2, UnreliableSendsNeverWaitAndArriveWholeOrNotAtAll, unreliable()) {
  static constexpr Seed flood = 1000;
  static constexpr auto size_of = [](Seed seed, const Endpoint& endpoint) -> std::size_t {
    return seed * 7919 % at_most(32 * kib, endpoint);
  };
  Peer peer([](Side& other) {
    const Area area(32 * kib);
    Endpoint endpoint = other.connect();
    for (Seed seed = 1; seed <= flood; ++seed) {
      area.fill(seed, 0, size_of(seed, endpoint));
      must(endpoint.send(area.block(0, size_of(seed, endpoint)), patience, seed));
    }
    other.signal();
    // Any of these may be lost as well, so they go on until one has come through.
    while (!other.readable(1ms)) must(endpoint.send({}, patience, flood + 1));
  });
  const Area area(32 * kib);
  Endpoint endpoint = peer.accept();
  peer.await();
  std::set<Seed> seen;
  for (Result result; (result = must(endpoint.recv(area.block(), patience))).note != flood + 1;) {
    must_be_pattern(result, area, size_of(result.note, endpoint), result.note);
    must_hold(seen.insert(result.note).second, "no message arrives twice");
  }
  peer.signal();
  peer.join();
}

CONFORMANCE(R2, EveryUnreliableMessageIsReceivedOrCountedAsLost, unreliable().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area area(at_most(1000, endpoint));
    std::uint64_t dropped = 0;
    std::uint64_t flood = 0;
    // An emulated device may not manage so many in time.
    for (const auto begin = Clock::now(); flood < 20000 && Clock::now() - begin < 5s; ++flood)
      dropped += must(endpoint.send(area.block(), patience)).route == Route::none ? 1 : 0;
    (void)endpoint.close(moment);
    EXPECT_EQ(endpoint.stats().sent, flood);
    EXPECT_EQ(endpoint.stats().dropped, dropped);
    other.tell(std::to_string(flood));
  });
  const Area area(1000);
  Endpoint endpoint = peer.accept();
  const std::uint64_t flood = std::stoull(peer.hear());
  std::uint64_t received = 0;
  Result result;
  while ((result = endpoint.recv(area.block(), patience)).ok()) ++received;
  must(result, Status::closed);
  EXPECT_EQ(endpoint.stats().received, received);
  EXPECT_EQ(endpoint.stats().lost, flood - received);
}

CONFORMANCE(R2, AnUnreliableMessageOverTheMaximumIsRefused, unreliable()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    receive_pattern(endpoint, endpoint.capabilities().max_message, 2);
    other.signal();
  });
  Endpoint endpoint = peer.accept();
  const std::size_t maximum = endpoint.capabilities().max_message;
  const Area area(maximum + 1, 1);
  must(endpoint.send(area.block(), patience), Status::invalid_argument);
  must(endpoint.send(area.split(3, 1), patience), Status::invalid_argument);
  must_throw(Status::invalid_argument, [&] { (void)endpoint.prepare_send(area.block()); });
  send_pattern(endpoint, maximum, 2);
  peer.await();
}

}  // namespace
}  // namespace hetcomm::conformance
