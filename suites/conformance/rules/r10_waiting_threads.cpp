// R10 Threads, with R7 and R14: what a waiting thread sees of another's doings, and that waiting costs nothing.
#include "support/events.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

void send_number(Endpoint& endpoint, std::uint64_t number) { must(endpoint.send(Block::of(number), patience)); }

/// Starts a receive, and lets it take a message without handing that over.
std::unique_ptr<Inbox> filled_with(std::uint64_t number, Pair& pair) {
  auto inbox = std::make_unique<Inbox>(pair.accepted);
  must(inbox->request.start());
  send_number(pair.connected, number);
  for (const auto end = Clock::now() + patience; pair.accepted.stats().received != number;) {
    must_hold(Clock::now() < end, "a started receive takes its message");
    must(pair.accepted.peek(1ms), Status::timed_out);
  }
  return inbox;
}

/// `wait` must take `idle` without a result, and next to none of it on a processor.
void must_sleep(const std::function<void(Timeout)>& wait) {
  constexpr auto idle = 400ms;
  const auto before = cpu_time();
  wait(idle);
  must_hold(cpu_time() - before < idle / 8, "an idle wait sleeps");
}

CONFORMANCE(R10, ThreadsThatWaitOnOneEndpointDoNotWakeEachOther, reliable().any_memory()) {
  Pair pair = make_pair();
  must_sleep([&](Timeout idle) {
    const auto other = in_background([&] { must(pair.accepted.peek(idle), Status::timed_out); });
    Inbox inbox(pair.accepted);
    must(inbox.request.start());
    must(inbox.request.wait(idle), Status::timed_out);
  });
}

CONFORMANCE(R10, ABlockingReceiveGetsTheMessageOfAnEarlierOneThatIsDestroyed, reliable().any_memory().all_waits()) {
  Pair pair = make_pair();
  std::unique_ptr<Inbox> first = filled_with(1, pair);
  const auto destroyer = in_background([&] {
    sleep_for(moment);
    first.reset();
    send_number(pair.connected, 2);
  });
  for (const std::uint64_t expected : {1U, 2U}) {
    std::uint64_t number = 0;
    must(pair.accepted.recv(Block::of(number), patience));
    must_hold(number == expected, "messages keep their order");
  }
}

CONFORMANCE(R10, AWaitingRequestGetsTheMessageOfAnEarlierOneThatIsDestroyed, reliable().any_memory().all_waits()) {
  for (const int way : {0, 1, 2}) {
    Pair pair = make_pair();
    std::unique_ptr<Inbox> first = filled_with(1, pair);
    Inbox second(pair.accepted);
    must(second.request.start());
    const auto destroyer = in_background([&] {
      sleep_for(moment);
      first.reset();
    });
    if (way == 0) {
      must(second.request.wait(patience));
    } else if (way == 1) {
      must(wait_any(std::array{&second.request}, patience).result);
    } else {
      Poller poller;
      poller.add(second.request, 2);
      must_get(poller, 2);
    }
    must_hold(second.number == 1, "the next receive gets the message");
  }
}

CONFORMANCE(R7, APendingReceiveFailsBehindAMessageThatWasOvertaken, reliable().any_memory()) {
  Pair pair = make_pair();
  std::unique_ptr<Inbox> first = filled_with(1, pair);
  const std::unique_ptr<Inbox> second = filled_with(2, pair);
  Inbox third(pair.accepted);
  must(third.request.start());
  must(second->request.wait(patience));
  first.reset();
  must(third.request.wait(patience), Status::failed);
}

CONFORMANCE(R14, APollerSleepsThoughItsDescriptorsTimerHasExpired, reliable().any_memory()) {
  Pair pair = make_pair();
  Poller poller;
  Inbox inbox(pair.accepted, poller, 1);
  std::array<Event, 1> events;
  must_hold(poller.fd() >= 0, "a poller has a descriptor");
  send_number(pair.connected, 1);
  must_get(poller, 1);
  must(inbox.request.start());
  must_hold(poller.wait(events, 0s) == 0, "nothing else has come");  // Between hosts, a count is now due soon.
  must_sleep([&](Timeout idle) { must_hold(poller.wait(events, idle) == 0, "nothing else has come"); });
}

CONFORMANCE(R14, APollerGoesOnWithASendWhoseRequestIsDestroyed, reliable().any_memory()) {
  const Area out(beyond_buffering, 1);
  const Area in(beyond_buffering);
  Pair pair = make_pair();
  Poller poller;
  {
    Request send = pair.connected.prepare_send(out.block());
    poller.add(send, 1);
    must(send.start(1));
  }
  const auto receiver = in_background([&] {
    must_be_pattern(pair.accepted.recv(in.block(), patience), in, beyond_buffering, 1);
    poller.wake();
  });
  std::array<Event, 1> events;
  must_hold(poller.wait(events, patience) == 0, "a destroyed request has no event");
}

}  // namespace
}  // namespace hetcomm::conformance
