// R14 Event loops: a Poller hands over each result exactly once, whoever brought it about.
#include <map>
#include <optional>

#include "support/events.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R14, ARequestMayBeAddedBeforeItsStartOrAfterItsEnd, everywhere().all_waits()) {
  Pair pair = make_pair();
  Poller poller;
  std::array inboxes{Inbox(pair.accepted), Inbox(pair.accepted), Inbox(pair.accepted)};
  poller.add(inboxes[0].request, 0);
  must_be_quiet(poller);
  for (Inbox& inbox : inboxes) must(inbox.request.start());
  poller.add(inboxes[1].request, 99);
  poller.add(inboxes[1].request, 1);
  must_be_quiet(poller);
  for (std::uint64_t number = 10; number < 14; ++number) send_number(pair.connected, number);
  EXPECT_EQ(receive_number(pair.accepted), 13U);  // So a blocking call has completed all three.
  poller.add(inboxes[2].request, 2);
  must(inboxes[0].request.start(), Status::busy);
  for (std::uint64_t key = 0; key < inboxes.size(); ++key) {
    EXPECT_EQ(must_get(poller, key).bytes, 8U);
    EXPECT_EQ(inboxes.at(key).number, 10 + key);
    must(inboxes.at(key).request.wait(0s), Status::invalid_argument);
  }
  must_be_quiet(poller);
}

CONFORMANCE(R14, OneThreadDrivesBothEndsOfLongMessages, reliable().all_waits()) {
  const Area out(beyond_buffering, 1);
  const Area in(beyond_buffering);
  Pair pair = make_pair();
  Poller poller;
  std::array requests{pair.connected.prepare_send(out.block()), pair.accepted.prepare_recv(in.block())};
  for (const std::uint64_t key : {0U, 1U}) poller.add(requests.at(key), key);
  for (const std::size_t size : {std::size_t{0}, std::size_t{1000}, 40 * kib, out.size()}) {
    must(requests[0].start_prefix(size, 1));
    must(requests[1].start());
    std::map<std::uint64_t, Result> results;
    for (int count = 0; count < 2; ++count) {
      const Event event = next_event(poller);
      results[event.key] = event.result;
    }
    ASSERT_EQ(results.size(), 2U);
    EXPECT_EQ(must(results[0]).bytes, size);
    must_be_pattern(results[1], in, size, 1);
  }
  must_be_quiet(poller);
}

CONFORMANCE(R14, AccessesAndPeeksAreEventsToo, one_sided().with(Feature::atomics).all_waits()) {
  static constexpr std::size_t size = 100 * kib;
  const Peer peer([](Side& other) {
    const Area target(size + 8);
    Endpoint endpoint = other.connect(listing(target));
    other.await();
    send_pattern(endpoint, 30, 5);
    other.await();
  });
  const Area out(size);
  const Area in(size);
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  Poller poller;
  std::array requests{remote.prepare_write(0, out.block()), remote.prepare_atomic(size, AtomicOp::add(1)),
                      remote.prepare_read(0, in.block()), started(endpoint.prepare_peek())};
  for (std::uint64_t key = 0; key < requests.size(); ++key) poller.add(requests.at(key), key);
  for (Seed round = 0; round < 3; ++round) {
    out.fill(round + 1);
    must(requests[0].start());
    EXPECT_EQ(must_get(poller, 0).bytes, size);
    must(requests[1].start());
    EXPECT_EQ(must_get(poller, 1).previous, round);
    must(requests[2].start());
    must_get(poller, 2);
    in.must_hold(round + 1);
  }
  peer.signal();
  EXPECT_EQ(must_get(poller, 3).note, 5U);
  must_be_quiet(poller);
  peer.signal();
}

CONFORMANCE(R14, AnEndpointsReceivesComeInOrder, reliable().any_memory().all_waits()) {
  static constexpr std::uint64_t count = 900;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (std::uint64_t number = 0; number < count; ++number) {
      send_number(endpoint, number);
      if (number % 37 == 0) sleep_for(std::chrono::microseconds(number % 300));
    }
    must(endpoint.close(patience));
  });
  Endpoint endpoint = peer.accept();
  Poller poller;
  std::deque<Inbox> inboxes;
  for (std::uint64_t key = 0; key < 8; ++key) inboxes.emplace_back(endpoint, poller, key);
  std::array<Event, 11> events;
  std::uint64_t next = 0;
  for (std::size_t turn = 0, closed = 0; closed < inboxes.size(); ++turn) {
    const std::size_t found = poller.wait(std::span(events).first(1 + turn % events.size()), patience);
    must_hold(found != 0, "an event comes");
    for (const Event& event : std::span(events).first(found)) {
      must(event.result, next < count ? Status::ok : Status::closed);
      closed += event.result ? 0 : 1;
      if (!event.result) continue;
      must_hold(inboxes.at(event.key).number == next++, "events come in the order of their messages");
      must(inboxes.at(event.key).request.start());
    }
  }
  must_be_quiet(poller);
}

CONFORMANCE(R14, NothingStarvesBehindWhatIsAlwaysReady, everywhere()) {
  std::array pairs{make_pair(), make_pair(), make_pair()};
  Poller poller;
  Inbox late(pairs[2].accepted, poller, 3);
  must_be_quiet(poller);
  // A peek at a message that stays is ready again as soon as it is started. Two of them are on one endpoint.
  std::array peeks{pairs[0].accepted.prepare_peek(), pairs[0].accepted.prepare_peek(),
                   pairs[1].accepted.prepare_peek()};
  for (Pair& pair : std::span(pairs).first(2)) {
    send_number(pair.connected, 1);
    must(pair.accepted.peek(patience));
  }
  for (std::uint64_t key = 0; key < peeks.size(); ++key) {
    poller.add(peeks.at(key), key);
    must(peeks.at(key).start());
  }
  std::array<int, 4> served{};
  const auto serve = [&] {
    const Event event = next_event(poller);
    must(event.result);
    ++served.at(event.key);
    if (event.key < peeks.size()) must(peeks.at(event.key).start());
  };
  for (int turn = 0; turn < 60; ++turn) serve();
  for (const int count : std::span(served).first(3)) EXPECT_GE(count, 10);
  send_number(pairs[2].connected, 1);
  for (const auto deadline = Clock::now() + patience; served[3] == 0; serve()) {
    must_hold(Clock::now() < deadline, "an endpoint that was idle is heard among busy ones");
  }
}

CONFORMANCE(R14, AResultGoesToTheRequestsOwnWaitOrToThePollerButNotBoth, everywhere().all_waits()) {
  Pair pair = make_pair();
  Poller poller;
  Inbox inbox(pair.accepted, poller, 1);
  must(inbox.request.wait(1ms), Status::timed_out);
  send_number(pair.connected, 1);
  must(inbox.request.wait(patience));
  must_be_quiet(poller);

  // The same where the result was there before the wait, and the request is at once started again.
  must(inbox.request.start());
  for (const std::uint64_t number : {2U, 3U}) send_number(pair.connected, number);
  EXPECT_EQ(receive_number(pair.accepted), 3U);
  must(inbox.request.wait(0s));
  must(inbox.request.start());
  must_be_quiet(poller);
  send_number(pair.connected, 4);
  must(wait_any(std::array{&inbox.request}, patience).result);
  must_be_quiet(poller);

  must(inbox.request.start());
  must_be_quiet(poller);
  must_hold(inbox.request.cancel(), "a receive that nothing has matched can be cancelled");
  must_get(poller, 1, Status::cancelled);
  must(inbox.request.start());
  send_number(pair.connected, 5);
  must_get(poller, 1);
  EXPECT_EQ(inbox.number, 5U);
}

CONFORMANCE(R14, ARemovedRequestGoesOnWithoutEvents, everywhere()) {
  Pair pair = make_pair();
  Poller poller;
  Poller another;
  std::array inboxes{Inbox(pair.accepted, poller, 0), Inbox(pair.accepted, poller, 1), Inbox(pair.accepted, poller, 2)};
  Request empty;
  must_throw(Status::invalid_argument, [&] { poller.add(empty, 9); });
  must_throw(Status::invalid_argument, [&] { another.add(inboxes[2].request, 9); });
  poller.remove(empty);
  another.remove(inboxes[2].request);
  must_be_quiet(poller);

  poller.remove(inboxes[0].request);
  for (std::uint64_t number = 0; number < 4; ++number) send_number(pair.connected, number);
  EXPECT_EQ(receive_number(pair.accepted), 3U);
  poller.remove(inboxes[1].request);  // Its event is due by now.
  must_get(poller, 2);
  must_be_quiet(poller);
  must(inboxes[0].request.wait(0s));
  another.add(inboxes[1].request, 7);
  must_get(another, 7);
  EXPECT_EQ(inboxes[1].number, 1U);
}

CONFORMANCE(R14, EitherSideMayBeMoved, everywhere()) {
  Pair pair = make_pair();
  Poller first;
  Inbox inbox(pair.accepted, first, 1);
  must_be_quiet(first);
  Request moved = std::move(inbox.request);
  Endpoint endpoint = std::move(pair.accepted);
  Poller second = std::move(first);
  Poller third;
  Inbox orphan(endpoint, third, 2);
  third = std::move(second);
  for (const std::uint64_t number : {5U, 6U}) send_number(pair.connected, number);
  must_get(third, 1);
  EXPECT_EQ(inbox.number, 5U);
  must_be_quiet(third);
  must(orphan.request.wait(patience));

  // A request that is assigned to is a new one, and in no poller.
  moved = started(endpoint.prepare_recv(Block::of(inbox.number)));
  send_number(pair.connected, 7);
  must_be_quiet(third);
  must(moved.wait(patience));
}

CONFORMANCE(R14, AnyOrderOfDestructionIsSafeAndFreesEverything, natural().any_memory()) {
  const auto destroy_in = [](const std::array<int, 4>& order) {
    std::optional<Poller> poller(std::in_place);
    std::optional<Listener> listener(std::in_place, fresh_address(), options());
    Pair pair = make_pair(*listener);
    // One request has ended, one is pending, and one is idle.
    std::array requests{started(pair.accepted.prepare_send({})), started(pair.accepted.prepare_recv({})),
                        pair.accepted.prepare_peek()};
    poller->add(requests[1], 1);
    poller->add(requests[2], 2);
    poller->add(*listener, 3);
    std::array<Event, 4> events;
    EXPECT_EQ(poller->wait(events, 0s), 0U);
    poller->add(requests[0], 0);
    bool has_requests = true;
    for (const int step : order) {
      if (step == 0) (void)std::exchange(pair.accepted, {}).close(0s);
      if (step == 1) poller.reset();
      if (step == 2) requests = {};
      if (step == 3) listener.reset();
      has_requests = has_requests && step != 2;
      if (!poller) continue;
      for (const Event& event : std::span(events).first(poller->wait(events, 0s))) {
        must_hold(has_requests && event.key <= 1, "what has been destroyed has no event");
      }
    }
  };
  must_leak_in_no_order(destroy_in);
}

CONFORMANCE(R14, ARequestThatOutlivesItsEndpointStillHasEvents, everywhere()) {
  Pair pair = make_pair();
  Poller poller;
  Inbox inbox(pair.accepted, poller, 1);
  must_be_quiet(poller);
  pair.accepted = {};
  // This one may get the descriptor numbers of the one that is gone.
  Pair successor = make_pair();
  const Inbox next(successor.accepted, poller, 2);
  must_get(poller, 1, Status::cancelled);
  must(inbox.request.start());
  must_get(poller, 1, Status::closed);
  inbox.request = {};
  must_be_quiet(poller);
  send_number(successor.connected, 1);
  must_get(poller, 2);
}

CONFORMANCE(R14, WhatAnotherThreadDoesWakesTheWait, everywhere().all_waits()) {
  Pair pair = make_pair();
  Poller poller;
  const auto must_wake = [&](std::uint64_t key, Status status, const std::function<void()>& deed) {
    const auto doer = in_background([&] {
      sleep_for(moment / 2);
      deed();
    });
    must_get(poller, key, status);
  };
  Inbox inbox(pair.accepted);
  must_wake(1, Status::ok, [&] {
    must(inbox.request.start());
    poller.add(inbox.request, 1);
    sleep_for(moment / 2);
    send_number(pair.connected, 1);
  });
  must_wake(1, Status::ok, [&] {
    must(inbox.request.start());
    for (const std::uint64_t number : {2U, 3U}) send_number(pair.connected, number);
    EXPECT_EQ(receive_number(pair.accepted), 3U);
  });
  must(inbox.request.start());
  must_wake(1, Status::cancelled, [&] { EXPECT_TRUE(inbox.request.cancel()); });
  Request send = pair.connected.prepare_send("text");
  poller.add(send, 2);
  must_wake(2, Status::ok, [&] { must(send.start()); });
  Inbox last(pair.connected, poller, 3);
  must_wake(3, Status::cancelled, [&] { pair.connected.abort(); });
}

CONFORMANCE(R14, TwoPollersInTwoThreadsShareAnEndpoint, reliable().all_waits()) {
  static constexpr std::size_t longest = 200 * kib;
  static constexpr auto exchange = [](Endpoint endpoint, const Side& other) {
    const auto size_of = [](Seed seed) { return seed % 5 == 0 ? longest : seed; };
    const Area out(longest);
    const Area in(longest);
    {
      const auto sender = in_background([&] {
        Poller poller;
        Request send = endpoint.prepare_send(out.block());
        poller.add(send, 1);
        for (Seed seed = 1; seed <= rounds(150); ++seed) {
          out.fill(seed, 0, size_of(seed));
          must(send.start_prefix(size_of(seed), seed));
          must_get(poller, 1);
        }
      });
      Poller poller;
      Request receive = endpoint.prepare_recv(in.block());
      poller.add(receive, 2);
      for (Seed seed = 1; seed <= rounds(150); ++seed) {
        must(receive.start());
        must_be_pattern(must_get(poller, 2), in, size_of(seed), seed);
      }
    }
    other.meet();
  };
  const Peer peer([](Side& other) { exchange(other.connect(), other); });
  exchange(peer.accept(), peer);
}

CONFORMANCE(R14, ThreadsThatShareAPollerGetEachResultOnce, reliable().any_memory().all_waits()) {
  const std::uint64_t each = rounds(200);
  std::array pairs{make_pair(), make_pair(), make_pair()};
  Poller poller;
  std::deque<Inbox> inboxes;
  for (Pair& pair : pairs) inboxes.emplace_back(pair.accepted, poller, inboxes.size());
  std::array<std::uint64_t, pairs.size()> next{};
  // Each thread serves until it has seen one endpoint's last message.
  const auto serve = [&] {
    for (;;) {
      const Event event = next_event(poller);
      must(event.result);
      Inbox& inbox = inboxes.at(event.key);
      must_hold(inbox.number == next.at(event.key)++, "each result is one thread's event");
      if (inbox.number == each - 1) return;
      must(inbox.request.start());
    }
  };
  const std::array servers{in_background(serve), in_background(serve), in_background(serve)};
  for (std::uint64_t number = 0; number < each; ++number) {
    for (Pair& pair : pairs) send_number(pair.connected, number);
    if (number % 16 == 0) sleep_for(300us);
  }
}

CONFORMANCE(R14, SteadyEventsAllocateNothing, natural().any_memory().all_waits()) {
  if (is_sanitized && (current().transport->reach & encrypted) != 0) throw Unsupported("OpenSSL allocates");
  std::array pairs{make_pair(), make_pair()};
  const std::size_t size = at_most(100 * kib, pairs[0].accepted);
  const Area area(2 * size);
  Poller poller;
  std::vector<Request> requests;
  for (Pair& pair : pairs) {
    requests.push_back(pair.connected.prepare_send(area.block(0, size)));
    requests.push_back(pair.accepted.prepare_peek());
    requests.push_back(pair.accepted.prepare_recv(area.block(size)));
  }
  for (std::uint64_t key = 0; key < requests.size(); ++key) poller.add(requests[key], key);
  const auto round = [&] {
    for (std::size_t first = 0; first < requests.size(); first += 3) {
      for (const std::size_t length : {std::size_t{8}, size}) {
        must(requests[first].start_prefix(length));
        must(requests[first + 1].start());
        for (int count = 0; count < 3; ++count) {
          const Event event = next_event(poller);
          must(event.result);
          if (event.key == first + 1) must(requests[first + 2].start());
        }
      }
    }
    Event none;
    EXPECT_EQ(poller.wait({&none, 1}, 3ms), 0U);
  };
  for (int count = 0; count < 3; ++count) round();
  const std::int64_t before = heap_counts().allocated;
  for (int count = 0; count < 5; ++count) round();
  EXPECT_EQ(heap_counts().allocated - before, 0) << "allocations in steady events";
}

}  // namespace
}  // namespace hetcomm::conformance
