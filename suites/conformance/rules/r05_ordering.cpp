// R5 Write, then signal: earlier writes are visible before a later send or atomic, with no flush.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr Seed rounds = 12;
constexpr std::size_t largest = mib;
std::size_t size_in(Seed round) { return round % 3 == 0 ? largest : round * 100; }

// In odd rounds the write is only started, so the signal has every chance to overtake it.
void write_then(Endpoint& endpoint, const std::function<void(const Remote&, Seed)>& signal, const Side& other) {
  const Area source(largest);
  const Remote remote = endpoint.remote(0);
  Request write = remote.prepare_write(8, source.block());
  for (Seed round = 1; round <= rounds; ++round) {
    source.fill(round, 0, size_in(round));
    const bool as_request = round % 2 == 1;
    must(as_request ? write.start_prefix(size_in(round))
                    : remote.write(8, source.block(0, size_in(round)), patience).status);
    signal(remote, round);
    if (as_request) must(write.wait(patience));
    other.await();
  }
}

void must_see_write(const Area& target, Seed round) {
  target.must_hold(round, size_in(round), 8, size_in(round) - 8);
  target.must_hold(round, 8, size_in(round));
}

CONFORMANCE(R5, WritesAreVisibleBeforeALaterSendIsReceived, one_sided().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    write_then(endpoint, [&](const Remote&, Seed round) { must(endpoint.send({}, patience, round)); }, other);
  });
  const Area target(8 + largest);
  Endpoint endpoint = peer.accept(listing(target));
  for (Seed round = 1; round <= rounds; ++round) {
    ASSERT_EQ(must(endpoint.recv({}, patience)).note, round);
    must_see_write(target, round);
    peer.signal();
  }
}

CONFORMANCE(R5, WritesAreVisibleBeforeALaterAtomicTakesEffect, one_sided().with(Feature::atomics)) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    write_then(endpoint, [](const Remote& remote, Seed) { must(remote.atomic(0, AtomicOp::add(1), patience)); }, other);
  });
  const Area target(8 + largest);
  const Endpoint endpoint = peer.accept(listing(target));
  // The flag is watched with atomics through a second connection, which works for memory that has no pointer.
  Pair watcher = make_pair();
  const Remote flag = watcher.connected.attach(watcher.accepted.expose(target.buffer(), Access::read_write));
  const auto deadline = Clock::now() + patience;
  for (Seed round = 1; round <= rounds; ++round) {
    while (must(flag.atomic(0, AtomicOp::add(0), patience)).previous != round) {
      must_hold(Clock::now() < deadline, "the atomic takes effect");
      std::this_thread::yield();
    }
    must_see_write(target, round);
    peer.signal();
  }
  must_hold(peer.readable(patience), "the peer ends");
}

}  // namespace
}  // namespace hetcomm::conformance
