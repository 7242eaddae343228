// R3 Truncation: the receiver gets the prefix and the true length, and the endpoint survives.
#include "support/events.hpp"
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

/// `head` and `rest` together must be exactly that message.
void must_be_whole(Result result, Bytes head, const Bytes& rest, std::size_t size, Seed seed,
                   Where where = Where::current()) {
  must(result, Status::ok, where);
  head.resize(std::min(head.size(), size));
  head.insert(head.end(), rest.begin(), rest.end());
  must_hold(result.bytes == size && result.note == seed && head == pattern(seed, size), "the message is whole", where);
}

CONFORMANCE(R3, RecvWholeTakesAnyLength, both_deliveries()) {
  static constexpr auto sizes = [](const Endpoint& endpoint) {
    std::vector<std::size_t> all = typical_sizes(endpoint);
    all.insert(all.end(), {100, 101, 0, 99});
    return all;
  };
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const Seed seed : {1U, 2U}) {
      for (const std::size_t size : sizes(endpoint)) {
        other.await();
        send_pattern(endpoint, size, seed);
      }
    }
    other.await();
  });
  Bytes head(100);
  Bytes rest(7);
  Endpoint endpoint = peer.accept();
  must(endpoint.recv_whole(head, rest, 0s), Status::timed_out);
  for (const std::size_t size : sizes(endpoint)) {
    peer.signal();
    const Result result = endpoint.recv_whole({}, rest, patience);
    must_be_whole(result, {}, rest, size, 1);
  }
  Request request = endpoint.prepare_recv_whole(head, rest);
  must(request.start_prefix(1), Status::invalid_argument);
  for (const std::size_t size : sizes(endpoint)) {
    must(request.start());
    peer.signal();
    const Result result = request.wait(patience);
    must_be_whole(result, head, rest, size, 2);
  }
  peer.signal();
}

CONFORMANCE(R3, RecvWholeTakesALongerMessageThanOneThatWasTakenBack, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    other.await();
    must(endpoint.send(area.block(), 3 * moment, 1), Status::timed_out);
    other.signal();
    send_pattern(endpoint, beyond_buffering + 5000, 2);
    other.await();
  });
  Bytes head(beyond_buffering);
  Bytes rest;
  Endpoint endpoint = peer.accept();
  peer.signal();
  must(endpoint.peek(patience));
  peer.await();
  const Result result = endpoint.recv_whole(head, rest, patience);
  must_be_whole(result, head, rest, beyond_buffering + 5000, 2);
  peer.signal();
}

CONFORMANCE(R3, RecvWholeLosesNothingWhenItIsGivenUp, reliable()) {
  const Peer peer([](Side& other) { stall_in_mid_message(other); });
  Bytes head(100);
  Bytes rest;
  Endpoint endpoint = peer.accept();
  peer.await();
  Request request = started(endpoint.prepare_recv_whole({}, rest));
  must(endpoint.peek(moment), Status::timed_out);
  request = {};  // In mid-message.
  peer.signal();
  request = started(endpoint.prepare_recv_whole(head, rest));
  EXPECT_EQ(must(endpoint.peek(patience)).bytes, 8U);
  request = {};  // With the whole message.
  rest.clear();
  const Result result = endpoint.recv_whole(head, rest, patience);
  must_be_whole(result, head, rest, beyond_buffering, 1);
  receive_pattern(endpoint, 8, 2);
  peer.signal();
}

CONFORMANCE(R3, OnARawStreamRecvWholeTakesTheBytesThatWait, natural().on(raw_stream).any_memory()) {
  Pair pair = make_pair();
  const auto send = [&](std::size_t size) {
    must(pair.connected.send(pattern(1, size), patience));
    must_come_true([&] { return must(pair.accepted.peek(patience)).bytes == size; }, "the bytes arrive");
  };
  Bytes head(100);
  Bytes rest;
  must(pair.accepted.recv_whole({}, rest, moment), Status::timed_out);
  for (const std::size_t size : {5U, 3000U}) {
    send(size);
    EXPECT_EQ(must(pair.accepted.recv_whole(head, rest, patience)).bytes, size);
    EXPECT_EQ(rest.size(), size - std::min(size, head.size()));
    send(size);
    Bytes unfilled(2 * size);
    must(started(pair.accepted.prepare_recv(unfilled)).wait(moment), Status::timed_out);  // It leaves them behind.
    must(pair.accepted.recv_whole({}, rest, patience));
    EXPECT_TRUE(rest == pattern(1, size));
  }
  must(pair.connected.close(patience));
  must(pair.accepted.recv_whole({}, rest, patience), Status::closed);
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
