// R14 Event loops: one thread outlives its peers, rests and leaves, alone or inside another loop.
#include <poll.h>
#include <sys/epoll.h>

#include <atomic>
#include <csignal>
#include <optional>

#include "support/events.hpp"
#include "support/network.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// Another event loop, which sleeps only on the poller's descriptor.
class OuterLoop {
 public:
  enum class Trigger : std::uint8_t { level, edge };

  explicit OuterLoop(Poller& poller, Trigger trigger = Trigger::level) : poller_(poller) {
    epoll_event watch{.events = trigger == Trigger::edge ? EPOLLIN | EPOLLET : EPOLLIN};
    system_call(::epoll_ctl(set_.get(), EPOLL_CTL_ADD, poller.fd(), &watch));
    drain();
  }

  /// Sleeps until the descriptor is readable, and then takes all events. False if it did not become so in time.
  bool turn(std::chrono::milliseconds timeout) {
    epoll_event found{};
    if (TEMP_FAILURE_RETRY(::epoll_wait(set_.get(), &found, 1, static_cast<int>(timeout.count()))) == 0) return false;
    drain();
    return true;
  }

  Checked must_get(std::uint64_t key, Status status = Status::ok, Where where = Where::current()) {
    for (const auto deadline = Clock::now() + patience; events_.empty();) {
      must_hold(turn(patience) && Clock::now() < deadline, "the descriptor is readable when there is work", where);
    }
    const Event event = events_.front();
    events_.pop_front();
    must_hold(event.key == key, "the event has its request's key", where);
    return must(event.result, status, where);
  }

  /// Returns once the descriptor has stayed unreadable for a while.
  void must_fall_idle(Where where = Where::current()) {
    must_come_true([&] { return !turn(moment); }, "the descriptor of an idle poller is not readable", where);
    must_hold(events_.empty(), "an idle poller has no event", where);
  }

 private:
  void drain() {
    for (Event event; poller_.wait({&event, 1}, 0s) != 0;) events_.push_back(event);
  }

  Poller& poller_;
  Descriptor set_{system_call(::epoll_create1(EPOLL_CLOEXEC))};
  std::deque<Event> events_;
};

/// A connection's own timers come so seldom with this that they cannot make up for a wake-up that was lost.
Options without_timers() {
  Options chosen = options();
  chosen.peer_timeout = 1h;
  return chosen;
}

constexpr std::array triggers{OuterLoop::Trigger::level, OuterLoop::Trigger::edge};

CONFORMANCE(R14, TheDescriptorIsReadableWheneverThereIsWork, everywhere().all_waits()) {
  for (const auto trigger : triggers) {
    Pair pair = make_pair(without_timers());
    Poller poller;
    OuterLoop loop(poller, trigger);
    Inbox inbox(pair.accepted, poller, 1);
    for (std::uint64_t number = 0; number < 20; ++number) {
      // Some messages come while the poller has yet to hear of the start, and others once it is armed.
      if (number % 2 == 0) loop.turn(1ms);
      send_number(pair.connected, number);
      loop.must_get(1);
      EXPECT_EQ(inbox.number, number);
      must(inbox.request.start());
    }

    // Each of these ends a request outside `wait`, with nothing left for a socket to report.
    for (const std::uint64_t number : {1U, 2U, 3U}) send_number(pair.connected, number);
    EXPECT_EQ(receive_number(pair.accepted), 2U);
    must(pair.accepted.peek(patience));
    loop.must_get(1);
    must(inbox.request.start());
    loop.must_get(1);
    must(inbox.request.start());
    loop.turn(1ms);
    EXPECT_TRUE(inbox.request.cancel());
    loop.must_get(1, Status::cancelled);
    Request send = started(pair.connected.prepare_send("text"));
    poller.add(send, 2);
    loop.must_get(2);
    const Inbox last(pair.connected, poller, 3);
    loop.turn(1ms);
    pair.connected.abort();
    loop.must_get(3, Status::cancelled);
  }
}

CONFORMANCE(R14, LongMessagesMoveUnderAnotherLoop, reliable().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect(without_timers());
    receive_pattern(endpoint, beyond_buffering, 1);
    send_pattern(endpoint, beyond_buffering, 2);
    must(endpoint.close(patience));
  });
  const Area area(beyond_buffering, 1);
  Endpoint endpoint = peer.accept(without_timers());
  Poller poller;
  OuterLoop loop(poller, OuterLoop::Trigger::edge);
  Request send = endpoint.prepare_send(area.block());
  Request receive = endpoint.prepare_recv(area.block());
  poller.add(send, 1);
  poller.add(receive, 2);
  must(send.start(1));
  loop.must_get(1);
  must(receive.start());
  must_be_pattern(loop.must_get(2), area, area.size(), 2);
  must(receive.start());
  loop.must_get(2, Status::closed);
}

CONFORMANCE(R14, TheDescriptorOfAnIdlePollerIsNotReadable,
            natural().on(threads | local_processes | plain_tcp | raw_stream | raw_datagrams).any_memory().all_waits()) {
  Pair pair = make_pair();
  Poller poller;
  OuterLoop loop(poller);
  loop.must_fall_idle();
  Inbox inbox(pair.accepted, poller, 1);
  loop.must_fall_idle();
  // The second message is one that nobody has asked for.
  for (const std::uint64_t number : {1U, 2U}) send_number(pair.connected, number);
  loop.must_get(1);
  loop.must_fall_idle();
  pair.connected.abort();
  loop.must_fall_idle();

  poller.wake();
  pollfd watch{poller.fd(), POLLIN, 0};
  EXPECT_EQ(::poll(&watch, 1, 0), 1) << "a wake makes the descriptor readable";
  loop.must_fall_idle();
}

// By processor time, which load does not inflate.
CONFORMANCE(R14, AnIdlePollerRests, natural().with(Feature::peer_detection).any_memory()) {
  require_rdma_device(/*real=*/true);
  std::array pairs{make_pair(), make_pair(), make_pair(), make_pair()};
  Listener listener(fresh_address(), options());
  Poller poller;
  poller.add(listener, 9);
  std::deque<Inbox> inboxes;
  for (Pair& pair : pairs) inboxes.emplace_back(pair.accepted, poller, inboxes.size());
  // One endpoint stays silent, one has a message that nobody asks for, and two have ended with a request still added.
  for (const std::uint64_t number : {1U, 2U}) send_number(pairs[1].connected, number);
  must_get(poller, 1);
  must(pairs[2].connected.close(patience));
  must_get(poller, 2, Status::closed);
  pairs[3].connected.abort();
  must_get(poller, 3, Status::disconnected);
  const auto begin = Clock::now();
  const auto before = cpu_time();
  Event event;
  EXPECT_EQ(poller.wait({&event, 1}, 100ms), 0U);
  must_hold(cpu_time() - before < 30ms, "an idle poller sleeps");
  must_hold(Clock::now() - begin >= 100ms, "no wait ends early");
}

/// Connections that stay silent, each with a receive started in the poller.
class IdleEndpoints {
 public:
  IdleEndpoints(Poller& poller, const std::string& address) {
    Listener listener(address);
    for (int count = 0; count < 6; ++count) {
      inboxes_.emplace_back(pairs_.emplace_back(make_pair(listener, {})).accepted, poller, 100 + count);
    }
  }

 private:
  std::deque<Pair> pairs_;
  std::deque<Inbox> inboxes_;
};

CONFORMANCE(R14, ADeathIsAnEventAmongIdleEndpoints,
            natural().with(Feature::peer_detection).on(processes).any_memory().all_waits()) {
  Peer peer([](Side& other) {
    const Endpoint endpoint = other.connect(without_timers());
    other.meet();
  });
  Poller poller;
  const IdleEndpoints idle(poller, "tcp://127.0.0.1:0");
  Endpoint endpoint = peer.accept(without_timers());
  const Inbox inbox(endpoint, poller, 1);
  peer.await();
  must_be_quiet(poller);
  const auto killer = in_background([&] {
    sleep_for(moment);
    peer.kill();
  });
  must_get(poller, 1, Status::disconnected);
  must_be_quiet(poller);
}

CONFORMANCE(R14, ASilentLinkIsAnEventAndAnIdleOneIsNot,
            natural().with(Feature::peer_detection).on(network).any_memory()) {
  if (current().transport->label.starts_with("ofi-verbs")) {
    throw NotAvailable("libfabric finds no RDMA device from another network namespace");
  }
  in_own_process([] {
    enter_own_network();
    Options impatient = options();
    impatient.peer_timeout = 500ms;
    Pair pair = make_pair(impatient);
    Poller poller;
    const IdleEndpoints idle(poller, "thread://idle");
    const Inbox inbox(pair.accepted, poller, 1);
    Event event;
    EXPECT_EQ(poller.wait({&event, 1}, 700ms), 0U);
    silence_network();
    const auto cut = Clock::now();
    OuterLoop(poller).must_get(1, Status::disconnected);
    // The allowance is for a loaded machine, and is still far below the default timeout and the kernel's.
    must_hold(Clock::now() - cut < 500ms + 4s, "a silent link is reported within peer_timeout");
  });
}

void must_be_woken(Poller& poller, Where where = Where::current()) {
  const auto begin = Clock::now();
  Event event;
  must_hold(poller.wait({&event, 1}, patience) == 0, "a wake is no event", where);
  must_hold(Clock::now() - begin < patience, "a wake ends the wait", where);
}

void must_last_its_timeout(Poller& poller, Where where = Where::current()) {
  const auto begin = Clock::now();
  must_be_quiet(poller, where);
  must_hold(Clock::now() - begin >= moment, "only a wake ends a wait early", where);
}

CONFORMANCE(R14, AWakeEndsOneWaitAndLosesNoEvent, everywhere().all_waits()) {
  Pair pair = make_pair();
  Poller poller;
  poller.wake();
  must_be_woken(poller);
  const Inbox inbox(pair.accepted, poller, 1);
  // The pauses sweep across the instant at which a waiter stops spinning and falls asleep.
  for (std::uint32_t round = 0; round < rounds(40); ++round) {
    const auto waker = in_background([&] {
      sleep_for(round * 5us);
      poller.wake();
    });
    must_be_woken(poller);
  }
  must_last_its_timeout(poller);
  send_number(pair.connected, 1);
  poller.wake();
  if (Event event; poller.wait({&event, 1}, patience) == 0) must_get(poller, 1);
  EXPECT_EQ(inbox.number, 1U);
}

CONFORMANCE(R14, ASignalHandlerMayWake, plentiful().all_waits()) {
  in_own_process([] {
    static std::atomic<Poller*> to_wake;
    Pair pair = make_pair();
    Poller poller;
    const Inbox inbox(pair.accepted, poller, 1);
    struct sigaction action{};
    action.sa_handler = [](int) {
      if (Poller* const chosen = to_wake) chosen->wake();
    };
    system_call(::sigaction(SIGUSR1, &action, nullptr));
    const auto signal_after = [waiter = ::pthread_self()](Clock::duration pause) {
      return in_background([=] {
        sleep_for(pause);
        ::pthread_kill(waiter, SIGUSR1);
      });
    };
    {
      const auto signaller = signal_after(moment / 3);
      must_last_its_timeout(poller);
    }
    to_wake = &poller;
    for (std::uint32_t round = 0; round < rounds(30); ++round) {
      const auto signaller = signal_after(round * 20us);
      must_be_woken(poller);
    }
    to_wake = nullptr;
  });
}

CONFORMANCE(R14, AServerWithStalledClientsLeavesAtOnce, reliable()) {
  const Area area(beyond_buffering);
  const auto leave = [&] {
    std::vector<Endpoint> clients;
    std::vector<Endpoint> servers;
    std::vector<Request> requests;
    std::optional<Poller> poller(std::in_place);
    std::optional<Listener> listener(std::in_place, fresh_address(), options());
    for (int count = 0; count < 4; ++count) {
      Pair pair = make_pair(*listener);
      requests.push_back(started(pair.accepted.prepare_send(area.block())));
      requests.push_back(started(pair.accepted.prepare_send(area.block())));
      poller->add(requests.back(), count);
      clients.push_back(std::move(pair.connected));
      servers.push_back(std::move(pair.accepted));
    }
    poller->add(*listener, 9);
    must_be_quiet(*poller);

    const auto begin = Clock::now();
    for (Endpoint& server : servers) server.abort();
    requests.clear();
    servers.clear();
    listener.reset();
    poller.reset();
    const auto leaving = Clock::now() - begin;
    for (Endpoint& client : clients) {
      // A mapped source outlives its sender, so a message may still arrive.
      must_come_true([&] { return client.recv({}, 0s).status == Status::disconnected; }, "a client learns of the end");
    }
    return leaving;
  };
  // Draining would take a second for each client.
  must_be_quick(500ms, leave, "abort waits for no client");
}

}  // namespace
}  // namespace hetcomm::conformance
