// R3 Truncation: the receiver gets the prefix and the true length, and the endpoint survives.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

std::array<std::size_t, 3> too_short_for(std::size_t size) { return {0, size / 3, size - 1}; }

CONFORMANCE(R3, TheReceiverGetsThePrefixAndTheTrueLength, both_deliveries()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      const Area area(size, 6);
      for (std::size_t i = 0; i < 2 * too_short_for(size).size(); ++i) {
        other.await();
        must(endpoint.send(area.split(1 + i % 3, 1), patience, 6));
      }
    }
    answer(endpoint);
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area area(size);
    for (const std::size_t room : too_short_for(size)) {
      for (const bool posted_first : {false, true}) {
        area.fill(blank);
        Request request = endpoint.prepare_recv(area.split(2, 2, room));
        if (posted_first) must(request.start());
        peer.signal();
        const Result result = posted_first ? request.wait(patience) : endpoint.recv(area.block(0, room), patience);
        must(result, Status::truncated);
        EXPECT_EQ(result.bytes, size);
        EXPECT_EQ(result.note, 6U);
        area.must_hold(6, 0, room);
        area.must_hold(blank, room);
      }
    }
  }
  ask(endpoint);
  peer.signal();
}

CONFORMANCE(R3, TheRestIsNotTakenForTheNextMessage, reliable()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      send_pattern(endpoint, size, 1);
      send_pattern(endpoint, size, 2);
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area area(size);
    Request request = endpoint.prepare_recv(area.block());
    must(request.start_prefix(5));
    EXPECT_EQ(must(request.wait(patience), Status::truncated).bytes, size);
    area.must_hold(1, 0, 5);
    area.must_hold(blank, 5);
    receive_pattern(endpoint, size, 2);
  }
  peer.signal();
}

}  // namespace
}  // namespace hetcomm::conformance
