// R7 Destruction: a started request that is destroyed loses nothing.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// Starts a receive, and returns once its message has come without handing that over.
Request landed(Endpoint& endpoint, const Area& area, const Side& sender) {
  Request receive = started(endpoint.prepare_recv(area.block()));
  must(receive.wait(1ms), Status::timed_out);
  sender.signal();
  // A later receive that times out advances the endpoint, and takes nothing.
  while (!sender.readable()) must(endpoint.recv({}, 1ms), Status::timed_out);
  sender.await();
  must(endpoint.recv({}, moment), Status::timed_out);
  return receive;
}

void send_when_told(Endpoint& endpoint, const Side& other, std::size_t size, Seed seed) {
  other.await();
  send_pattern(endpoint, size, seed);
  other.signal();
}

CONFORMANCE(R7, DestroyedSendsAllArrive, reliable().all_waits()) {
  static constexpr std::array<std::size_t, 4> sizes{64, 4 * mib, 20000, 64};
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    std::deque<Area> areas;
    for (const std::size_t size : sizes) {
      const auto seed = static_cast<Seed>(areas.size() + 1);
      started(endpoint.prepare_send(areas.emplace_back(size, seed).block()), seed);
    }
    other.signal();
    must(endpoint.close(patience));
  });
  Endpoint endpoint = peer.accept();
  (void)peer.readable(100ms);  // Memory that a device is reading keeps the destructor waiting for this side.
  for (Seed seed = 1; seed <= sizes.size(); ++seed) receive_pattern(endpoint, sizes[seed - 1], seed);
  must(endpoint.recv({}, patience), Status::closed);
}

CONFORMANCE(R7, ADestroyedSendGoesOnFromACopyOfTheCallersMemory, reliable().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const Seed seed : {1U, 2U, 3U}) {
      const Area area(beyond_buffering, seed, heap_memory());
      const std::span<std::byte> bytes = area.block().bytes();
      Request send = started(endpoint.prepare_send({bytes.first(100), bytes.subspan(100)}), seed);
      // The first is destroyed before the receiver begins, and the others while it is at work.
      if (seed != 1) (void)send.wait(std::chrono::microseconds(300 * seed));
      send = {};
      area.fill(9);
      if (seed == 1) other.signal();
    }
    must(endpoint.close(patience));
  });
  Endpoint endpoint = peer.accept();
  peer.await();
  for (const Seed seed : {1U, 2U, 3U}) receive_pattern(endpoint, beyond_buffering, seed);
  must(endpoint.recv({}, patience), Status::closed);
}

CONFORMANCE(R7, ADestroyedSendThatCannotGoIsNeverACleanEnd, reliable().any_memory()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    for (int count = 0; count < 3; ++count) started(endpoint.prepare_send(area.block()), 1);
    must(endpoint.close(moment), Status::timed_out);
    other.signal();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  peer.await();
  Result result;
  while ((result = endpoint.recv(area.block(), patience)).ok()) area.must_hold(1);
  must(result, Status::disconnected);
}

CONFORMANCE(R7, ASendThatCloseCutsShortIsNotPassedOver, reliable().all_waits()) {
  const Peer peer([](Side& other) {
    const Area frame(beyond_buffering, 1);
    const Area commit(8, 2);
    Endpoint endpoint = other.connect();
    const std::array sends{started(endpoint.prepare_send(frame.block()), 1),
                           started(endpoint.prepare_send(commit.block()), 2)};
    for (int again = 0; again < 2; ++again) must(endpoint.close(moment), Status::timed_out);
    other.signal();
  });
  Endpoint endpoint = peer.accept();
  peer.await();
  must(endpoint.recv(Area(beyond_buffering).block(), patience), Status::disconnected);
}

CONFORMANCE(R7, CloseAfterAbortTellsOfADestroyedSend, reliable().any_memory()) {
  const Area area(beyond_buffering);
  Pair pair = make_pair();
  started(pair.connected.prepare_send(area.block()));
  pair.connected.abort();
  must(pair.connected.close(patience), Status::cancelled);
}

CONFORMANCE(R7, ASendThatIsDestroyedWhileItIsCopiedArrivesWhole, reliable().on(threads).any_memory()) {
  static constexpr Seed count = 40;
  static constexpr std::size_t size = 2 * mib;
  const Peer peer([](Side& other) {
    const Area area(size, blank, heap_memory());
    Endpoint endpoint = other.connect();
    for (Seed seed = 1; seed <= count; ++seed) {
      area.fill(seed);
      other.await();
      started(endpoint.prepare_send(area.block()), seed);
    }
    must(endpoint.close(patience));
  });
  const std::array areas{Area(size), Area(size)};
  Endpoint endpoint = peer.accept();
  for (Seed seed = 1; seed <= count; ++seed) {
    peer.signal();
    Result result;
    std::size_t turn = 0;
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline; ++turn) {
      result = endpoint.recv(areas.at(turn % 2).block(), 0s);
      if (result.status != Status::timed_out) break;
    }
    must_be_pattern(result, areas.at(turn % 2), size, seed);
  }
  must(endpoint.recv({}, patience), Status::closed);
}

CONFORMANCE(R7, DestroyedSendsCountAgainstTheDepthUntilTheyEnd, reliable().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    for (int count = 0; count < 2; ++count) receive_pattern(endpoint, beyond_buffering, 1);
    receive_pattern(endpoint, 8, 2);
  });
  Options shallow = options();
  shallow.depth = 2;
  const Area area(beyond_buffering, 1);
  const Area last(8, 2);
  Endpoint endpoint = peer.accept(shallow);
  for (int count = 0; count < 2; ++count) started(endpoint.prepare_send(area.block()), 1);
  Request send = endpoint.prepare_send(last.block());
  must(send.start(2), Status::busy);
  peer.signal();
  for (const auto deadline = Clock::now() + patience; send.start(2) == Status::busy;) {
    must_hold(Clock::now() < deadline, "starting a request makes room for it");
  }
  must(send.wait(patience));
  must_be_among(endpoint.close(patience), {Status::ok, Status::closed});
}

CONFORMANCE(R7, ADestroyedWriteTakesEffect, one_sided()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area source(beyond_buffering, 1, heap_memory());
    started(endpoint.remote(0).prepare_write(0, source.block()));
    source.fill(9);
    must(endpoint.close(patience));
  });
  const Area target(beyond_buffering);
  Endpoint endpoint = peer.accept(listing(target));
  must(endpoint.recv({}, patience), Status::closed);
  target.must_hold(1);
}

CONFORMANCE(R7, ADestroyedReceiveLeavesItsMessageToTheNext, both_deliveries().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) send_when_told(endpoint, other, size, 1);
    other.await();
    send_pattern(endpoint, 8, 2);
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area area(size);
    landed(endpoint, area, peer);
    area.fill(9);
    receive_pattern(endpoint, size, 1);
  }
  peer.signal();
  receive_pattern(endpoint, 8, 2);
  EXPECT_EQ(endpoint.stats().received, typical_sizes(endpoint).size() + 1);
  peer.signal();
}

CONFORMANCE(R7, LaterReceivesMoveUpBehindOneThatIsDestroyed, reliable()) {
  static constexpr std::size_t size = 3000;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (Seed seed = 1; seed <= 3; ++seed) send_when_told(endpoint, other, size, seed);
    other.await();
    for (const Seed seed : {4U, 5U}) send_pattern(endpoint, size, seed);
    other.await();
  });
  const std::array areas{Area(size), Area(size), Area(size), Area(size)};
  Endpoint endpoint = peer.accept();
  std::array<Request, 4> receives;
  for (std::size_t index = 0; index < 3; ++index) receives[index] = landed(endpoint, areas[index], peer);
  receives[3] = started(endpoint.prepare_recv(areas[3].block()));
  receives[2] = {};
  receives[0] = {};
  const std::array<Request*, 2> left{&receives[3], &receives[1]};
  const Ready first = wait_any(left, patience);
  EXPECT_EQ(first.index, 1U);
  must_be_pattern(first.result, areas[1], size, 1);
  must_be_pattern(receives[3].wait(patience), areas[3], size, 2);
  peer.signal();
  for (const Seed seed : {3U, 4U, 5U}) {
    must(receives[1].start());
    must_be_pattern(receives[1].wait(patience), areas[1], size, seed);
  }
  peer.signal();
}

CONFORMANCE(R7, AMessageThatCannotBeReturnedInOrderFailsTheNextReceive, reliable().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    for (const Seed seed : {1U, 2U, 3U}) send_pattern(endpoint, 100, seed);
    other.meet();
  });
  const Area area(100);
  Endpoint endpoint = peer.accept();
  Request overtaken = started(endpoint.prepare_recv(area.block()));
  peer.signal();
  receive_pattern(endpoint, 100, 2);
  overtaken = {};
  for (int again = 0; again < 2; ++again) must(endpoint.recv(area.block(), patience), Status::failed);
  must(started(endpoint.prepare_recv(area.block())).wait(patience), Status::failed);
  must_mention(endpoint.reason(), "destroyed");
  peer.meet();
}

CONFORMANCE(R7, ADestroyedReceiveLeavesItsBytesInAStream, natural().on(raw_stream).any_memory()) {
  Pair pair = make_pair();
  const Area out(300, 1);
  const Area in(300);
  for (std::size_t sent = 0; sent < 100; sent += 25) {
    must(pair.connected.send(out.block(sent, 25), patience));
    must(started(pair.accepted.prepare_recv(in.block())).wait(moment), Status::timed_out);
    in.fill(blank);
  }
  must(pair.connected.send(out.block(100), patience));
  must(pair.accepted.recv(in.block(0, 30), patience));
  must(pair.accepted.recv(in.block(30), patience));
  in.must_hold(1);
}

CONFORMANCE(R7, NothingIsWrittenToAClaimedReceiveAfterItsEnd, reliable().with(Feature::zero_copy).any_memory()) {
  for (const bool closes : {false, true}) {
    const Peer peer([](Side& other) {
      const Area own(mib);
      Endpoint endpoint = other.connect();
      other.await();
      const Block place = endpoint.claim(own.block());
      must_hold(place.bytes().data() != own.block().bytes().data(), "the receive is claimed");
      other.meet();
      fill(place, 1);
      must_be_among(endpoint.send(place, patience).status, {Status::closed, Status::disconnected});
      other.signal();
    });
    const Area area(mib);
    Endpoint endpoint = peer.accept();
    Request receive = started(endpoint.prepare_recv(area.block()));
    peer.meet();
    closes ? must(endpoint.close(patience)) : void(receive = {});
    area.fill(2);
    peer.meet();
    area.must_hold(2);
    must(endpoint.recv({}, patience), closes ? Status::closed : Status::failed);
  }
}

}  // namespace
}  // namespace hetcomm::conformance
