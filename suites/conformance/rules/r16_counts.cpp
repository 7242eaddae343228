// R16 Counts: `delivered` tells a sender where to resume, and the other counts add up.
#include <numeric>

#include "support/events.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// `delivered` must reach `count` while this side only asks for it, and not pass it while this side waits.
void delivered_must_settle_at(Endpoint& endpoint, std::uint64_t count, Where where = Where::current()) {
  must_come_true([&] { return endpoint.stats().delivered >= count; }, "delivered catches up", where);
  must(endpoint.recv({}, 3 * moment), Status::timed_out, where);
  const std::uint64_t delivered = endpoint.stats().delivered;
  if (delivered == count) return;
  throw Failure("delivered is " + std::to_string(delivered) + ", but the first " + std::to_string(count) +
                    " messages are all that the peer's application has had",
                where);
}

/// Keeps the endpoint in waits that take nothing, until the other side signals.
void idle_in_waits(Endpoint& endpoint, const Side& other) {
  while (!other.readable()) must(endpoint.peek(moment), Status::timed_out);
  other.await();
}

CONFORMANCE(R16, DeliveredCountsOnlyWhatTheApplicationWasHandedInOrder, reliable().any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    Poller poller;
    std::array inboxes{Inbox(endpoint), Inbox(endpoint), Inbox(endpoint), Inbox(endpoint)};
    for (Inbox& inbox : inboxes) must(inbox.request.start());
    must(inboxes[2].request.wait(patience));  // The first two are filled by now, but have not been handed over.
    other.signal();
    idle_in_waits(endpoint, other);
    must(inboxes[0].request.wait(patience));
    idle_in_waits(endpoint, other);
    poller.add(inboxes[1].request, 1);
    must_get(poller, 1);
    idle_in_waits(endpoint, other);
    inboxes[3].request = {};  // Its message goes to the next receive, which is too short.
    must(endpoint.recv({}, patience), Status::truncated);
    idle_in_waits(endpoint, other);
    other.signal();
  });
  Endpoint endpoint = peer.accept();
  for (std::uint64_t number = 0; number < 4; ++number) send_number(endpoint, number);
  peer.await();
  for (const std::uint64_t count : {0U, 1U, 3U, 4U}) {
    delivered_must_settle_at(endpoint, count);
    peer.signal();
  }
  peer.await();
}

CONFORMANCE(R16, DeliveredCatchesUpSoonWhileThePeerWaits, both_deliveries().any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    while (endpoint.recv({}, patience).ok()) {
    }
  });
  Endpoint endpoint = peer.accept();
  const auto lag = [&] {
    for (int count = 0; count < 3; ++count) must(endpoint.send({}, patience));
    const auto begin = Clock::now();
    must_come_true([&] { return endpoint.stats().delivered == endpoint.stats().sent; }, "delivered catches up");
    return Clock::now() - begin;
  };
  for (int again = 0; again < 2; ++again) must_be_quick(10 * moment, lag, "delivered lags by some 10 ms at most");
}

CONFORMANCE(R16, DeliveredIsExactAfterThePeersClose, both_deliveries().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    for (int count = 0; count < 3; ++count) (void)receive_number(endpoint);
    // The fourth is in a receive that nobody waits for, and the fifth has only been seen.
    Inbox fourth(endpoint);
    must(fourth.request.start());
    must(endpoint.peek(patience));
    (void)endpoint.close(patience);
  });
  Endpoint endpoint = peer.accept();
  for (std::uint64_t number = 0; number < 5; ++number) send_number(endpoint, number);
  peer.signal();
  must(endpoint.recv({}, patience), Status::closed);
  EXPECT_EQ(endpoint.stats().delivered, 3U);
  (void)endpoint.close(patience);
  EXPECT_EQ(endpoint.stats().delivered, 3U);
  EXPECT_EQ(endpoint.stats().sent, 5U);
}

CONFORMANCE(R16, DeliveredStillAnswersAfterADeathOrAnAbort, reliable().on(processes).any_memory()) {
  for (const bool peer_dies : {true, false}) {
    Peer peer([](Side& other) {
      Endpoint endpoint = other.connect();
      for (int count = 0; count < 3; ++count) (void)receive_number(endpoint);
      idle_in_waits(endpoint, other);
      other.meet();
    });
    Endpoint endpoint = peer.accept();
    for (std::uint64_t number = 0; number < 3; ++number) send_number(endpoint, number);
    delivered_must_settle_at(endpoint, 3);
    peer.meet();
    for (std::uint64_t number = 3; number < 5; ++number) send_number(endpoint, number);
    if (peer_dies) {
      peer.kill();
      must(endpoint.recv({}, patience), Status::disconnected);
    } else {
      endpoint.abort();
      peer.signal();
    }
    EXPECT_EQ(endpoint.stats().delivered, 3U);
    (void)endpoint.close(patience);
    EXPECT_EQ(endpoint.stats().delivered, 3U);
    EXPECT_EQ(endpoint.stats().sent, 5U);
  }
}

/// What one direction's counts must be, from the results that its calls gave.
struct Tally {
  void add(const Result& result) {
    ++messages;
    bytes += result.bytes;
    ++routes.counts.at(static_cast<std::size_t>(result.route));
  }
  void must_be_sent(const Stats& stats) const {
    EXPECT_EQ(stats.sent, messages);
    EXPECT_EQ(stats.bytes_sent, bytes);
    EXPECT_EQ(stats.sent_by_route.counts, routes.counts);
    EXPECT_EQ(stats.dropped, routes[Route::none]);
  }
  void must_be_received(const Stats& stats) const {
    EXPECT_EQ(stats.received, messages);
    EXPECT_EQ(stats.bytes_received, bytes);
    EXPECT_EQ(stats.received_by_route.counts, routes.counts);
  }

  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  RouteCounts routes;
};

CONFORMANCE(R16, BytesAndRoutesAreThoseOfTheResults, both_deliveries()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area area(typical_sizes(endpoint).back());
    Request send = endpoint.prepare_send(area.block());
    Tally tally;
    for (const std::size_t size : typical_sizes(endpoint)) {
      other.await();
      tally.add(must(endpoint.send(endpoint.claim(area.block(0, size)), patience)));
      other.await();
      must(send.start_prefix(size));
      tally.add(must(send.wait(patience)));
      other.await();
      tally.add(must(endpoint.send(area.block(0, size), patience)));
    }
    must(endpoint.send(std::vector<Block>(max_blocks + 1), patience), Status::invalid_argument);
    tally.must_be_sent(endpoint.stats());
    other.await();
    (void)endpoint.close(patience);
    tally.must_be_sent(endpoint.stats());
    Tally().must_be_received(endpoint.stats());
  });
  Endpoint endpoint = peer.accept();
  const Area area(typical_sizes(endpoint).back());
  Request receive = endpoint.prepare_recv(area.block());
  Tally tally;
  for (const std::size_t size : typical_sizes(endpoint)) {
    must(receive.start());
    peer.signal();
    tally.add(must(receive.wait(patience)));
    must(endpoint.recv(area.block(), 0s), Status::timed_out);
    peer.signal();
    tally.add(must(endpoint.recv(area.block(), patience)));
    peer.signal();
    tally.add(must(endpoint.recv(area.block(0, size / 2), patience), Status::truncated));
    tally.must_be_received(endpoint.stats());
  }
  peer.signal();
  must(endpoint.recv({}, patience), Status::closed);
  tally.must_be_received(endpoint.stats());
  Tally().must_be_sent(endpoint.stats());
}

std::uint64_t sum_of(const RouteCounts& routes) {
  return std::accumulate(routes.counts.begin(), routes.counts.end(), std::uint64_t{0});
}

CONFORMANCE(R16, AMessageCountsOnceThoughItsRequestsAreDestroyed, reliable()) {
  const Area out(100, 1);
  const Area in(100);
  Pair pair = make_pair();
  Request receive = started(pair.accepted.prepare_recv(in.block()));
  started(pair.connected.prepare_send(out.block()), 1);
  send_pattern(pair.connected, 10, 2);
  must(pair.accepted.peek(patience));
  receive = {};
  receive_pattern(pair.accepted, 100, 1);
  receive_pattern(pair.accepted, 10, 2);
  const Stats sender = pair.connected.stats();
  const Stats receiver = pair.accepted.stats();
  for (const std::uint64_t count :
       {sender.sent, sum_of(sender.sent_by_route), receiver.received, sum_of(receiver.received_by_route)}) {
    EXPECT_EQ(count, 2U);
  }
  EXPECT_EQ(sender.bytes_sent, 110U);
  EXPECT_EQ(receiver.bytes_received, 110U);
}

CONFORMANCE(R16, MessagesThatAreDroppedHaveNoRouteAndAreNotDelivered, unreliable().any_memory()) {
  Pair pair = make_pair();
  const Area area(at_most(8000, pair.connected));
  Tally sent;
  for (int count = 0; count < 2000; ++count) sent.add(must(pair.connected.send(area.block(), patience)));
  sent.must_be_sent(pair.connected.stats());
  Tally received;
  for (Result result; (result = pair.accepted.recv(area.block(), moment)).ok();) received.add(result);
  received.must_be_received(pair.accepted.stats());
  (void)pair.accepted.close(patience);
  must(pair.connected.recv({}, patience), Status::closed);
  EXPECT_EQ(pair.connected.stats().delivered, received.messages);
}

CONFORMANCE(R16, AThirdPartyConfirmsNothing, natural().on(raw_stream | raw_datagrams).any_memory()) {
  const Area area(100);
  Pair pair = make_pair();
  Tally sent;
  Tally received;
  for (int count = 0; count < 3; ++count) {
    sent.add(must(pair.connected.send(area.block(), patience)));
    received.add(must(pair.accepted.recv(area.block(), patience)));
  }
  sent.must_be_sent(pair.connected.stats());
  received.must_be_received(pair.accepted.stats());
  EXPECT_EQ(pair.connected.stats().delivered, 0U);
}

}  // namespace
}  // namespace hetcomm::conformance
