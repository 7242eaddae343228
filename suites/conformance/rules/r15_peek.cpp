// R15 Peek: the size and note of the next message that no started receive is for, which stays where it is.
#include "support/events.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

void must_show(Result peeked, std::size_t size, Seed seed, Where where = Where::current()) {
  must(peeked, Status::ok, where);
  if (peeked.bytes == size && peeked.note == seed) return;
  throw Failure("expected a peek at " + std::to_string(size) + " bytes with note " + std::to_string(seed) + ", got " +
                    std::to_string(peeked.bytes) + " with " + std::to_string(peeked.note),
                where);
}

std::vector<std::size_t> all_sizes(const Endpoint& endpoint) {
  std::vector<std::size_t> sizes = typical_sizes(endpoint);
  sizes.insert(sizes.end(), {0, 40, at_most(beyond_buffering, endpoint)});
  return sizes;
}

CONFORMANCE(R15, APeekTellsSizeAndNoteAndTheMessageStays, both_deliveries().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    Seed seed = 0;
    for (const std::size_t size : all_sizes(endpoint)) {
      other.await();
      sleep_for(1ms);
      send_pattern(endpoint, size, ++seed);
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  const auto begin = Clock::now();
  Seed seed = 0;
  for (const std::size_t size : all_sizes(endpoint)) {
    must(endpoint.peek(0s), Status::timed_out);
    peer.signal();
    must_show(endpoint.peek(patience), size, ++seed);
    must_show(endpoint.peek(0s), size, seed);
    EXPECT_EQ(endpoint.stats().received, seed - 1);
    receive_pattern(endpoint, size, seed);
  }
  must_hold(Clock::now() - begin < patience, "no peek sleeps through its message");
  must(endpoint.peek(moment), Status::timed_out);
  peer.signal();
}

CONFORMANCE(R15, APeekLooksPastTheMessagesOfStartedReceives, reliable()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    send_pattern(endpoint, beyond_buffering, 1);
    send_pattern(endpoint, 8, 2);
    other.await();
    for (const Seed seed : {3U, 4U}) send_pattern(endpoint, 100 * seed, seed);
    other.await();
  });
  const std::array areas{Area(beyond_buffering), Area(8)};
  Endpoint endpoint = peer.accept();
  std::array receives{started(endpoint.prepare_recv(areas[0].block())),
                      started(endpoint.prepare_recv(areas[1].block()))};
  must(endpoint.peek(2 * moment), Status::timed_out);
  peer.signal();
  must_show(endpoint.peek(patience), 300, 3);
  for (const Seed seed : {1U, 2U}) {
    must_be_pattern(receives.at(seed - 1).wait(patience), areas.at(seed - 1), areas.at(seed - 1).size(), seed);
  }
  Request third = started(endpoint.prepare_recv({}));
  must_show(endpoint.peek(patience), 400, 4);
  EXPECT_EQ(must(third.wait(patience), Status::truncated).note, 3U);
  receive_pattern(endpoint, 400, 4);
  peer.signal();
}

CONFORMANCE(R15, APeekMayBeARequest, both_deliveries().any_memory().all_waits()) {
  Pair pair = make_pair();
  Request peek = started(pair.accepted.prepare_peek());
  must(peek.start(), Status::busy);
  must(peek.wait(1ms), Status::timed_out);
  must_hold(peek.cancel(), "a peek that has seen nothing can be cancelled");
  must(peek.wait(0s), Status::cancelled);
  started(pair.accepted.prepare_peek());  // Destroying one takes nothing either.

  must(peek.start());
  Request second = started(pair.accepted.prepare_peek());
  for (const Seed seed : {1U, 2U}) send_pattern(pair.connected, 10 * seed, seed);
  must_show(wait_any(std::array{&peek}, patience).result, 10, 1);
  must_show(second.wait(patience), 10, 1);
  for (const Seed seed : {1U, 2U}) {
    must(peek.start());
    must_show(peek.wait(patience), 10 * seed, seed);
    receive_pattern(pair.accepted, 10 * seed, seed);
  }
  must(peek.start());
  must(pair.accepted.close(patience));
  must(peek.wait(0s), Status::cancelled);
  must(pair.accepted.peek(patience), Status::closed);
}

CONFORMANCE(R15, TheEndShowsAfterTheLastMessage, both_deliveries().with(Feature::peer_detection).any_memory()) {
  for (const Status end : {Status::closed, Status::disconnected}) {
    Pair pair = make_pair();
    send_pattern(pair.connected, 50, 1);
    must_show(pair.accepted.peek(patience), 50, 1);
    if (end == Status::disconnected) pair.connected.abort();
    (void)pair.connected.close(patience);
    must_come_true([&] { return pair.accepted.send({}, patience).status == end; }, "a send learns of the end");
    must_show(pair.accepted.peek(patience), 50, 1);
    receive_pattern(pair.accepted, 50, 1);
    must(pair.accepted.peek(patience), end);
    must(started(pair.accepted.prepare_peek()).wait(patience), end);
    must(pair.accepted.recv({}, patience), end);
  }
}

CONFORMANCE(R15, AMessageShowsWholeAfterItsReceiveTimedOut, reliable()) {
  const Peer peer([](Side& other) { stall_in_mid_message(other); });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  peer.await();
  const Status first = endpoint.recv(area.block(), moment).status;
  peer.signal();
  if (first != Status::ok) {
    must(first, Status::timed_out);
    must_show(endpoint.peek(patience), area.size(), 1);
    receive_pattern(endpoint, area.size(), 1);
  }
  must_show(endpoint.peek(patience), 8, 2);
  peer.signal();
}

CONFORMANCE(R15, TheMessageOfADestroyedReceiveShowsAgain, both_deliveries()) {
  const Area area(100);
  Pair pair = make_pair();
  Request receive = started(pair.accepted.prepare_recv(area.block()));
  for (const Seed seed : {1U, 2U}) send_pattern(pair.connected, 10 * seed, seed);
  must_show(pair.accepted.peek(patience), 20, 2);
  receive = {};
  must_show(pair.accepted.peek(patience), 10, 1);
  receive_pattern(pair.accepted, 10, 1);

  // So it does to a peek that was already waiting.
  receive = started(pair.accepted.prepare_recv(area.block()));
  Request peek = started(pair.accepted.prepare_peek());
  must(peek.wait(moment), Status::timed_out);
  receive = {};
  must_show(peek.wait(patience), 20, 2);
  receive_pattern(pair.accepted, 20, 2);
}

CONFORMANCE(R15, AMessageThatIsTakenBackIsReplacedByTheNext, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    other.await();
    must(endpoint.send(area.block(), 3 * moment, 1), Status::timed_out);
    send_pattern(endpoint, 20, 2);
    other.await();
  });
  Endpoint endpoint = peer.accept();
  peer.signal();
  const auto is_replaced = [&] {
    const Result peeked = endpoint.peek(patience);
    must_show(peeked, peeked.note == 1 ? beyond_buffering : 20, peeked.note == 1 ? 1 : 2);
    return peeked.note == 2;
  };
  must_come_true(is_replaced, "a peek moves on from a message that was taken back");
  receive_pattern(endpoint, 20, 2);
  peer.signal();
}

CONFORMANCE(R15, OnARawStreamAPeekCountsTheBytesThatWait, natural().on(raw_stream).any_memory().all_waits()) {
  const Area out(1000, 1);
  const Area in(1000);
  Pair pair = make_pair();
  must(pair.accepted.peek(moment), Status::timed_out);
  for (const std::size_t sent : {500U, 1000U}) {
    must(pair.connected.send(out.block(sent - 500, 500), patience));
    must_come_true([&] { return must(pair.accepted.peek(patience)).bytes == sent; }, "a peek counts what has come");
  }
  must(pair.connected.close(patience));
  must(pair.accepted.recv(in.block(0, 300), patience));
  must_show(pair.accepted.peek(patience), 700, 0);
  must(pair.accepted.recv(in.block(300), patience));
  in.must_hold(1);
  must(pair.accepted.peek(patience), Status::closed);
}

CONFORMANCE(R15, ARawDatagramShowsItsLength, natural().on(raw_datagrams).any_memory().all_waits()) {
  const Area out(5000, 1);
  Pair pair = make_pair();
  must(pair.accepted.peek(moment), Status::timed_out);
  constexpr std::array<std::size_t, 3> sizes{5000, 0, 1};
  for (const std::size_t size : sizes) must(pair.connected.send(out.block(0, size), patience));
  for (const std::size_t size : sizes) {
    const Area in(size);
    for (int again = 0; again < 2; ++again) must_show(pair.accepted.peek(patience), size, 0);
    EXPECT_EQ(must(pair.accepted.recv(in.block(), patience)).bytes, size);
    in.must_hold(1);
  }
}

}  // namespace
}  // namespace hetcomm::conformance
