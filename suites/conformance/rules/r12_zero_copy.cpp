// R12 True zero-copy: the same code copies nothing on mapped memory, and still works everywhere else.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

bool can_lend(const Endpoint& endpoint) {
  return endpoint.capabilities().has(Feature::zero_copy) && current().memory->shareable;
}

Result build_and_send(Endpoint& endpoint, const Area& own, Seed seed) {
  const Block place = endpoint.claim(own.block());
  must_hold(place.size() == own.size(), "a claimed block is as long as the caller's own");
  fill(place, seed);
  return must(endpoint.send(place, patience, seed));
}

CONFORMANCE(R12, AClaimedMessageIsBuiltInThePostedReceive, natural()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      const Area own(size);
      for (const Seed seed : {1U, 2U}) {
        other.await();
        const Result result = build_and_send(endpoint, own, seed);
        if (!can_lend(endpoint)) continue;
        EXPECT_EQ(result.route, Route::in_place) << size << " bytes";
        own.must_hold(blank);
      }
    }
    other.await();
  });
  const Area area(2 * mib);
  Endpoint endpoint = peer.accept();
  Request receive = endpoint.prepare_recv(area.block(8));
  for (const std::size_t size : typical_sizes(endpoint)) {
    for (const Seed seed : {1U, 2U}) {
      must(receive.start());
      peer.signal();
      const Result result = must(receive.wait(patience));
      EXPECT_EQ(result.bytes, size);
      EXPECT_EQ(result.note, seed);
      area.must_hold(seed, 8, size);
      area.must_hold(blank, 8 + size, 64);
    }
  }
  peer.signal();
}

CONFORMANCE(R12, WithNoSuitableReceiveTheClaimIsTheCallersOwn, natural()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area own(at_most(20000, endpoint));
    fill(endpoint.claim(own.block()), 1);
    own.must_hold(1);
    other.meet();
    EXPECT_NE(build_and_send(endpoint, own, 2).route, Route::in_place);
    own.must_hold(2);
    other.await();
  });
  Endpoint endpoint = peer.accept();
  const std::size_t size = at_most(20000, endpoint);
  const Area area(size);
  peer.await();
  Request too_short = started(endpoint.prepare_recv(area.block(0, size - 1)));
  peer.signal();
  must(too_short.wait(patience), Status::truncated);
  area.must_hold(2, 0, size - 1);
  area.must_hold(blank, size - 1);
  peer.signal();
}

CONFORMANCE(R12, ClaimsAndPlainSendsTakeReceivesInOrder, reliable()) {
  static constexpr Seed count = 9;
  static constexpr std::size_t size = 50000;
  const Peer peer([](Side& other) {
    const Area own(size);
    Endpoint endpoint = other.connect();
    other.await();
    for (Seed seed = 1; seed <= count; seed += 3) {
      send_pattern(endpoint, 8, seed);
      (void)build_and_send(endpoint, own, seed + 1);
      // Less than was claimed may be sent, and by a request as well.
      const Block place = endpoint.claim(own.block());
      fill(place, seed + 2);
      must(started(endpoint.prepare_send(place.first(8)), seed + 2).wait(patience));
    }
    other.await();
  });
  std::deque<Area> areas;
  Endpoint endpoint = peer.accept();
  std::vector<Request> receives(count);
  for (Request& receive : receives) receive = started(endpoint.prepare_recv(areas.emplace_back(size).block()));
  peer.signal();
  for (Seed i = 0; i < count; ++i) must_be_pattern(receives[i].wait(patience), areas[i], i % 3 == 1 ? size : 8, i + 1);
  peer.signal();
}

CONFORMANCE(R12, AMessageSentBeforeAClaimedOneSpoilsNeither, reliable()) {
  static constexpr std::size_t size = 50000;
  const Peer peer([](Side& other) {
    const Area own(size);
    Endpoint endpoint = other.connect();
    other.await();
    for (const Seed seed : {1U, 3U}) {
      const Block place = endpoint.claim(own.block());
      fill(place, seed + 1);
      send_pattern(endpoint, 100, seed);
      must(endpoint.send(place, patience, seed + 1));
    }
    other.await();
  });
  std::deque<Area> areas;
  Endpoint endpoint = peer.accept();
  std::vector<Request> receives(4);
  for (Request& receive : receives) receive = started(endpoint.prepare_recv(areas.emplace_back(size).block()));
  peer.signal();
  for (Seed i = 0; i < 4; ++i) must_be_pattern(receives[i].wait(patience), areas[i], i % 2 == 0 ? 100 : size, i + 1);
  peer.signal();
}

CONFORMANCE(R12, ClaimsForDifferentMemoryNeverShareAPlace, reliable().any_memory()) {
  static constexpr std::size_t size = 5000;
  static constexpr Seed count = 40;
  const Peer peer([](Side& other) {
    const Area own(2 * count * size);
    Endpoint endpoint = other.connect();
    other.await();
    // Each frame is held back, and is overtaken by a heartbeat that is claimed too.
    std::vector<Block> frames;
    for (Seed seed = 1; seed <= count; ++seed) {
      fill(frames.emplace_back(endpoint.claim(own.block((seed - 1) * size, size))), count + seed);
      const Block heartbeat = endpoint.claim(own.block(count * size, size));
      fill(heartbeat, seed);
      must(endpoint.send(heartbeat, patience, seed));
    }
    for (Seed seed = 1; seed <= count; ++seed) must(endpoint.send(frames[seed - 1], patience, count + seed));
    other.await();
  });
  const Area area(2 * count * size);
  Endpoint endpoint = peer.accept();
  std::vector<Request> receives(area.size() / size);
  for (Seed i = 0; i < 2 * count; ++i) receives[i] = started(endpoint.prepare_recv(area.block(i * size, size)));
  peer.signal();
  for (Seed i = 0; i < 2 * count; ++i) {
    EXPECT_EQ(must(receives[i].wait(patience)).note, i + 1);
    area.must_hold(i + 1, i * size, size);
  }
  peer.signal();
}

CONFORMANCE(R12, ACancelledReceiveIsNeverOneThatIsClaimed, reliable().with(Feature::zero_copy)) {
  static constexpr std::size_t size = 50000;
  const Peer peer([](Side& other) {
    const Area own(size);
    Endpoint endpoint = other.connect();
    other.await();
    const Block place = endpoint.claim(own.block());
    other.meet();
    fill(place, 1);
    must(endpoint.send(place, patience, 1));
    other.await();
  });
  const Area area(size);
  Endpoint endpoint = peer.accept();
  Request receive = started(endpoint.prepare_recv(area.block()));
  peer.meet();
  const bool cancelled = receive.cancel();
  peer.signal();
  if (cancelled) {
    receive_pattern(endpoint, size, 1);
    area.must_hold(blank);
  } else {
    must_be_pattern(receive.wait(patience), area, size, 1);
  }
  peer.signal();
}

CONFORMANCE(R12, AClaimStaysValidAfterThePeerDies, reliable().with(Feature::zero_copy).on(processes)) {
  Peer peer([](Side& other) {
    const Area area(mib);
    Endpoint endpoint = other.connect();
    const Request receive = started(endpoint.prepare_recv(area.block()));
    other.meet();
  });
  const Area own(mib);
  Endpoint endpoint = peer.accept();
  peer.await();
  const Block place = endpoint.claim(own.block());
  peer.kill();
  must(endpoint.recv({}, patience), Status::disconnected);
  fill(place, 1);
  must(endpoint.send(place, patience), Status::disconnected);
}

}  // namespace
}  // namespace hetcomm::conformance
