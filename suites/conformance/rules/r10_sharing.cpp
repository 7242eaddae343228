// R10 Threads: any threads may use one endpoint at once, and the library has at most one thread of its own.
#include <set>

#include "support/events.hpp"
#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// Runs `body` on that many threads at once, each with its number, and waits for them.
void on_threads(std::uint32_t count, const std::function<void(std::uint32_t)>& body) {
  std::vector<std::jthread> all(count);
  for (std::uint32_t number = 0; number < count; ++number) all[number] = in_background([&, number] { body(number); });
}

/// Mostly short, with each longer way of moving a message in between.
std::size_t size_when_shared(Seed seed, const Endpoint& endpoint) {
  constexpr std::array<std::size_t, 7> sizes{8, 40, 1000, 0, 40 * kib + 1, 8, 300 * kib};
  return at_most(sizes.at(seed % sizes.size()), endpoint);
}
constexpr std::size_t longest = 300 * kib;

CONFORMANCE(R10, ASenderWorksBesideAReceiverOnBothSides, reliable().all_waits()) {
  static constexpr auto exchange = [](Endpoint endpoint, const Side& other) {
    const Area out(longest);
    const Area in(longest);
    on_threads(2, [&](std::uint32_t thread) {
      for (Seed seed = 1; seed <= rounds(200); ++seed) {
        const std::size_t size = size_when_shared(seed, endpoint);
        if (thread == 0) {
          out.fill(seed, 0, size);
          must(endpoint.send(out.block(0, size), patience, seed));
        } else {
          must_be_pattern(endpoint.recv(in.block(), patience), in, size, seed);
        }
      }
    });
    other.meet();
  };
  const Peer peer([](Side& other) { exchange(other.connect(), other); });
  exchange(peer.accept(), peer);
}

CONFORMANCE(R10, ASenderWorksBesideAReceiverOnARawStream, natural().on(raw_stream).any_memory().all_waits()) {
  const Area out(beyond_buffering, 1);
  Pair pair = make_pair();
  on_threads(4, [&](std::uint32_t thread) {
    Endpoint& endpoint = thread < 2 ? pair.accepted : pair.connected;
    if (thread % 2 == 0) return void(must(endpoint.send(out.block(), patience)));
    const Area in(out.size());
    must(endpoint.recv(in.block(), patience));
    in.must_hold(1);
  });
}

constexpr std::uint32_t senders = 3;
/// The seeds of one sender are consecutive, and start at a multiple of this.
constexpr Seed seeds_apart = 1000;

/// One thread uses requests, and the others blocking calls.
void send_from_several_threads(Endpoint& endpoint, Seed each) {
  const Area area(senders * longest);
  on_threads(senders, [&](std::uint32_t thread) {
    Request request = endpoint.prepare_send(area.block(thread * longest, at_most(longest, endpoint)));
    for (Seed seed = thread * seeds_apart + 1; seed <= thread * seeds_apart + each; ++seed) {
      const std::size_t size = size_when_shared(seed, endpoint);
      area.fill(seed, thread * longest, size);
      if (thread == 0) must(request.start_prefix(size, seed));
      must(thread == 0 ? request.wait(patience) : endpoint.send(area.block(thread * longest, size), patience, seed));
    }
  });
}

/// Receives until the end, likewise. Returns the seeds that each thread got, in the order in which it got them.
std::vector<std::vector<Seed>> receive_on_threads(Endpoint& endpoint, std::uint32_t count) {
  std::vector<std::vector<Seed>> got(count);
  on_threads(count, [&](std::uint32_t thread) {
    const Area area(longest);
    Request request = endpoint.prepare_recv(area.block());
    for (;;) {
      if (thread == 1) must(request.start());
      const Result result = thread == 1 ? request.wait(patience) : endpoint.recv(area.block(), patience);
      if (result.status == Status::closed) return;
      must_be_pattern(result, area, size_when_shared(result.note, endpoint), result.note);
      got[thread].push_back(result.note);
    }
  });
  return got;
}

std::size_t count_distinct(const std::vector<std::vector<Seed>>& got) {
  std::set<Seed> all;
  for (const std::vector<Seed>& seeds : got) {
    for (const Seed seed : seeds) must_hold(all.insert(seed).second, "no message arrives twice");
  }
  return all.size();
}

CONFORMANCE(R10, MessagesOfSeveralSendersArriveOnceAndInOrder, reliable().all_waits()) {
  for (const std::uint32_t receivers : {1U, 3U}) {
    const Peer peer([](Side& other) {
      Endpoint endpoint = other.connect();
      send_from_several_threads(endpoint, rounds(70));
      must(endpoint.close(patience));
    });
    Endpoint endpoint = peer.accept();
    const auto got = receive_on_threads(endpoint, receivers);
    EXPECT_EQ(count_distinct(got), senders * rounds(70));
    for (const std::vector<Seed>& seeds : got) {
      std::array<Seed, senders> latest{};
      for (const Seed seed : seeds) {
        must_hold(std::exchange(latest.at(seed / seeds_apart), seed) < seed, "a sender's messages keep their order");
      }
    }
  }
}

CONFORMANCE(R10, UnreliableMessagesOfSeveralSendersArriveWholeOrAreCounted, unreliable().any_memory()) {
  static constexpr Seed each = 100;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    send_from_several_threads(endpoint, each);
    (void)endpoint.close(patience);
  });
  Endpoint endpoint = peer.accept();
  const std::size_t arrived = count_distinct(receive_on_threads(endpoint, 3));
  EXPECT_GT(arrived, 0U);
  EXPECT_EQ(arrived + endpoint.stats().lost, senders * each);
}

CONFORMANCE(R10, AReceiveThatWaitsHoldsUpNoSend, everywhere().all_waits()) {
  Pair pair = make_pair();
  const auto five_sends = [&] {
    Clock::duration sending{};
    const auto receiver = in_background([&] { EXPECT_EQ(receive_number(pair.connected), 7U); });
    for (std::uint64_t number = 0; number < 5; ++number) {
      sleep_for(moment / 5);
      const auto begin = Clock::now();
      send_number(pair.connected, number);
      sending += Clock::now() - begin;
      EXPECT_EQ(receive_number(pair.accepted), number);
    }
    send_number(pair.accepted, 7);
    return sending;
  };
  must_be_quick(10 * moment, five_sends, "sends go out while another thread waits to receive");
}

CONFORMANCE(R10, ACallThatWaitsForItsTurnKeepsItsTimeout, reliable().any_memory().all_waits()) {
  const Area area(beyond_buffering, 1);
  Pair pair = make_pair();
  std::size_t short_ones = 0;
  const auto receiver = in_background([&] { receive_pattern(pair.connected, 8, 3); });
  auto sender = in_background([&] { must(pair.connected.send(area.block(), patience, 1)); });
  sleep_for(moment);
  const auto begin = Clock::now();
  must(pair.connected.recv({}, 0s), Status::timed_out);
  must(pair.connected.recv({}, moment), Status::timed_out);
  const Status status = pair.connected.send({}, moment, 2).status;
  must_be_among(status, {Status::ok, Status::timed_out});
  must_hold(Clock::now() - begin < patience / 2, "a call does not wait for another thread's to end");

  const Area in(area.size());
  const auto last = in_background([&] {
    sender.join();
    must(pair.connected.send({}, patience, 4));
  });
  for (Result result; (result = must(pair.accepted.recv(in.block(), patience))).note != 4;) {
    short_ones += result.note == 2 ? 1 : 0;
  }
  EXPECT_EQ(short_ones, status == Status::ok ? 1U : 0U);
  in.must_hold(1);
  send_pattern(pair.accepted, 8, 3);
}

CONFORMANCE(R10, AClaimedMessageIsBuiltWhileAnotherThreadSends, reliable().any_memory()) {
  static constexpr Seed each = 60;
  static constexpr std::size_t size = 200 * kib;
  const Peer peer([](Side& other) {
    const Area own(size);
    Endpoint endpoint = other.connect();
    on_threads(2, [&](std::uint32_t thread) {
      for (Seed seed = 1; seed <= each; ++seed) {
        sleep_for(100us);  // Gives the receiver time to start a receive that can be claimed.
        if (thread == 0) {
          send_pattern(endpoint, 100, each + seed);
          continue;
        }
        const Block place = endpoint.claim(own.block());
        fill(place, seed);
        must(endpoint.send(place, patience, seed));
      }
    });
    other.await();
  });
  const Area area(size);
  Endpoint endpoint = peer.accept();
  Request receive = endpoint.prepare_recv(area.block());
  for (Seed count = 0; count < 2 * each; ++count) {
    must(receive.start());
    const Result result = receive.wait(patience);
    must_be_pattern(result, area, result.note > each ? 100 : size, result.note);
  }
  peer.signal();
}

CONFORMANCE(R10, CancelFromAnotherThreadEndsAWaitAndLosesNothing, reliable().any_memory().all_waits()) {
  Pair pair = make_pair();
  Inbox inbox(pair.accepted);
  must(inbox.request.start());
  {
    const auto canceller = in_background([&] {
      sleep_for(moment);
      must_hold(inbox.request.cancel(), "a receive that nothing has matched can be cancelled");
    });
    const auto begin = Clock::now();
    must(inbox.request.wait(patience), Status::cancelled);
    must_hold(Clock::now() - begin < patience, "a cancel wakes the thread that waits");
  }

  // Now the cancels race with starts, messages and waits.
  std::uint32_t cancels = 0;
  std::uint32_t cancelled = 0;
  std::jthread canceller([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); sleep_for(30us)) cancels += inbox.request.cancel() ? 1 : 0;
  });
  const auto sender = in_background([&] {
    for (std::uint64_t number = 0; number < rounds(200); ++number, sleep_for(50us)) send_number(pair.connected, number);
  });
  for (std::uint64_t next = 0; next < rounds(200);) {
    must(inbox.request.start());
    const Status status = inbox.request.wait(patience).status;
    must_be_among(status, {Status::ok, Status::cancelled});
    if (status == Status::ok) must_hold(inbox.number == next++, "a cancelled receive takes no message");
    cancelled += status == Status::cancelled ? 1 : 0;
  }
  canceller = {};
  EXPECT_EQ(cancels, cancelled);
}

CONFORMANCE(R10, ThreadsShareARemoteBesideMessagesAndStats, one_sided().with(Feature::atomics).all_waits()) {
  static constexpr std::uint32_t workers = 3;
  static constexpr std::size_t part = 20 * kib;
  const Peer peer([](Side& other) {
    const Area target((workers + 1) * part);
    Endpoint endpoint = other.connect(listing(target));
    for (std::uint32_t round = 0; round < rounds(40); ++round) answer(endpoint);
    other.await();
    EXPECT_EQ(target.word(workers * part), workers * rounds(40));
  });
  Endpoint endpoint = peer.accept();
  const Remote shared = endpoint.remote(0);
  std::vector<std::vector<Seed>> tickets(workers);
  on_threads(workers + 1, [&](std::uint32_t thread) {
    const Area out(part);
    const Area in(part);
    const Remote own = endpoint.remote(0);
    Request add = own.prepare_atomic(workers * part, AtomicOp::add(1));
    for (Seed round = 1; round <= rounds(40); ++round) {
      if (thread == workers) {
        ask(endpoint);
        continue;
      }
      out.fill(thread * seeds_apart + round);
      must(shared.write(thread * part, out.block(), patience));
      must(endpoint.flush(patience));
      must(shared.read(thread * part, in.block(), patience));
      in.must_hold(thread * seeds_apart + round);
      if (thread == 0) must(add.start());
      const Result added = thread == 0 ? add.wait(patience) : own.atomic(workers * part, AtomicOp::add(1), patience);
      tickets[thread].push_back(static_cast<Seed>(must(added).previous));
      const Stats stats = endpoint.stats();
      must_hold(stats.bytes_sent == 100 * stats.sent && stats.delivered <= stats.sent, "stats are of one instant");
      EXPECT_EQ(endpoint.reason(), "");
    }
  });
  EXPECT_EQ(count_distinct(tickets), workers * rounds(40));
  peer.signal();
}

/// Calls `end` while other threads wait on the endpoint in every way. The peer makes no call meanwhile.
void must_end_every_wait(Endpoint& endpoint, const std::function<void()>& end) {
  const Area area(at_most(beyond_buffering, endpoint));
  Inbox first(endpoint);
  Inbox second(endpoint);
  Poller poller;
  const Inbox third(endpoint, poller, 3);
  must(first.request.start());
  must(second.request.start());
  const auto begin = Clock::now();
  on_threads(8, [&](std::uint32_t thread) {
    // A thread that is held up makes its call after the end, and so on a closed endpoint.
    const std::initializer_list<Status> ended{Status::cancelled, Status::closed};
    std::uint64_t number = 0;
    if (thread <= 1) must_be_among(endpoint.recv(Block::of(number), patience).status, ended);
    if (thread == 2) must_be_among(endpoint.peek(patience).status, ended);
    if (thread == 3) must(first.request.wait(patience), Status::cancelled);
    if (thread == 4) must(wait_any(std::array{&second.request}, patience).result, Status::cancelled);
    if (thread == 5) must_get(poller, 3, Status::cancelled);
    if (thread == 6 && area.size() == beyond_buffering) {
      Status status{};
      while ((status = endpoint.send(area.block(), patience).status) == Status::ok) {
      }
      must_be_among(status, ended);
    }
    if (thread == 7) {
      sleep_for(moment);
      end();
    }
  });
  must_hold(Clock::now() - begin < patience, "the end wakes every thread");
}

CONFORMANCE(R10, AbortEndsTheWaitsOfAllThreads, everywhere().all_waits()) {
  Pair pair = make_pair();
  must_end_every_wait(pair.connected, [&] { pair.connected.abort(); });
}

CONFORMANCE(R10, CloseEndsTheWaitsOfAllThreadsAndHasOneAnswer, everywhere().all_waits()) {
  Pair pair = make_pair();
  std::array<Status, 2> answers{};
  must_end_every_wait(pair.connected, [&] {
    on_threads(2, [&](std::uint32_t thread) { answers.at(thread) = pair.connected.close(moment); });
  });
  must_be_among(answers[0], {Status::ok, Status::timed_out});
  must(answers[1], answers[0]);
}

CONFORMANCE(R10, ThePeersEndWakesAllThreads, natural().with(Feature::peer_detection).any_memory().all_waits()) {
  for (const Status end : {Status::closed, Status::disconnected}) {
    Pair pair = make_pair();
    const auto begin = Clock::now();
    on_threads(4, [&](std::uint32_t thread) {
      if (thread <= 1) must(pair.accepted.recv({}, patience), end);
      if (thread == 2) must(pair.accepted.peek(patience), end);
      if (thread != 3) return;
      sleep_for(moment);
      if (end == Status::disconnected) pair.connected.abort();
      (void)pair.connected.close(patience);
    });
    must_hold(Clock::now() - begin < patience, "the end wakes every thread");
  }
}

CONFORMANCE(R10, AnEndpointIsHandedFromThreadToThread, everywhere().all_waits()) {
  Pair pair;
  on_threads(1, [&](std::uint32_t) { pair = make_pair(); });
  Inbox inbox(pair.accepted);
  must(inbox.request.start());
  // Each thread ends before the next begins, and leaves it a started request.
  for (std::uint64_t turn = 0; turn < 8; ++turn) {
    on_threads(1, [&](std::uint32_t) {
      for (std::uint64_t number = 0; number < 1 + turn % 2 * 300; ++number) {
        send_number(pair.connected, number);
        must(inbox.request.wait(patience));
        must_hold(inbox.number == number, "each message goes to its receive");
        must(inbox.request.start());
      }
      must(inbox.request.wait(1ms), Status::timed_out);
    });
  }
  on_threads(1, [&](std::uint32_t) { pair.accepted = {}; });
  must(inbox.request.wait(0s), Status::cancelled);
}

/// Gives the library every reason for a thread that one connection can give.
void use_all_that_needs_a_thread(Pair& pair, const Area& wrapped, const Area& allocated) {
  for (const Area* target : {&wrapped, &allocated}) {
    const Remote remote = pair.connected.attach(pair.accepted.expose(target->buffer(), Access::read_write));
    for (int write = 0; write < 3; ++write) must(remote.write(0, "text", patience));
    must(pair.connected.flush(patience));
  }
  const Area own(allocated.size());
  Request receive = started(pair.accepted.prepare_recv(allocated.block()));
  must(pair.connected.send(pair.connected.claim(own.block()), patience));
  must(receive.wait(patience));
}

CONFORMANCE(R10, TheLibraryHasOneThreadAtMostAndOnlyWhileItIsNeeded, plentiful()) {
  in_own_process([] {
    std::int64_t before = 0;
    // A sanitizer starts a thread of its own with the program's first.
    on_threads(1, [&](std::uint32_t) { before = Resources::now().threads - 1; });
    // A thread that has been joined is still listed for a moment.
    const auto must_have_at_most = [&](std::int64_t extra, const char* what) {
      must_come_true([&] { return Resources::now().threads <= before + extra; }, what);
    };
    for (int again = 0; again < 2; ++again) {
      const Area wrapped(5000, blank, heap_memory());
      const Area allocated(5000, blank, host_memory());
      std::vector<Pair> pairs;
      pairs.push_back(make_pair());
      send_number(pairs[0].connected, 1);
      EXPECT_EQ(receive_number(pairs[0].accepted), 1U);
      must_have_at_most(0, "plain messages need no thread");
      for (const Progress progress : {Progress::on_call, Progress::thread, Progress::on_call, Progress::thread}) {
        use_all_that_needs_a_thread(pairs.emplace_back(make_pair(usable({.progress = progress}))), wrapped, allocated);
      }
      must_have_at_most(1, "one thread serves all endpoints");
      pairs.clear();
      must_have_at_most(0, "the library's thread ends with its last endpoint");
    }
  });
}

}  // namespace
}  // namespace hetcomm::conformance
