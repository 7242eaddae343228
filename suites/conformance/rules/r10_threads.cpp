// R10 Threads: endpoints are independent, any wait advances both directions, and no wake-up is lost.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R10, AbortFromAnotherThreadEndsAWait, natural().any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    must(endpoint.recv({}, patience), Status::disconnected);
    other.signal();
  });
  Endpoint endpoint = peer.accept();
  Request earlier = started(endpoint.prepare_recv({}));
  {
    const auto aborter = in_background([&] {
      sleep_for(moment);
      endpoint.abort();
    });
    // If this thread is held up, the abort comes first and the call is a new one on a closed endpoint.
    must_be_among(endpoint.recv({}, forever).status, {Status::cancelled, Status::closed});
  }
  must(earlier.wait(patience), Status::cancelled);
  must(endpoint.send({}, patience), Status::closed);
  peer.await();
}

CONFORMANCE(R10, AbortRacesSafelyWithTrafficAndClose, reliable()) {
  const Area source(100 * kib, 1);
  const Area sink(100 * kib);
  for (int round = 0; round < 8; ++round) {
    Pair pair = make_pair();
    const auto aborter = in_background([&] {
      sleep_for(round * 150us);
      pair.connected.abort();
    });
    const auto sender = in_background([&] {
      Status status{};
      for (int i = 0; i < 10 && status == Status::ok; ++i)
        status = pair.connected.send(source.block(), patience, 1).status;
      must_be_among(status, {Status::ok, Status::cancelled, Status::closed});
      (void)pair.connected.close(patience);
    });
    Result result;
    while ((result = pair.accepted.recv(sink.block(), patience)).ok()) must_be_pattern(result, sink, sink.size(), 1);
    must_be_among(result.status, {Status::closed, Status::disconnected});
  }
}

CONFORMANCE(R10, EndpointsOnSeveralThreadsShareBuffers, reliable()) {
  constexpr std::size_t size = 70 * kib;
  const Area source(size, 1);
  const Area sink(3 * size);
  std::vector<std::jthread> workers(3);
  for (std::size_t i = 0; i < workers.size(); ++i) {
    workers[i] = in_background([&, i] {
      Pair pair = make_pair();
      Request send = pair.connected.prepare_send(source.block());
      Request receive = pair.accepted.prepare_recv(sink.block(i * size, size));
      const std::array both{&send, &receive};
      for (int round = 0; round < 10; ++round) {
        sink.fill(blank, i * size, size);
        for (Request* request : both) must(request->start());
        must(wait_any(both, patience).result);
        must(wait_any(both, patience).result);
        sink.must_hold(1, i * size, size);
      }
    });
  }
}

CONFORMANCE(R10, AnyWaitAdvancesBothDirections, reliable()) {
  static constexpr auto exchange = [](Endpoint endpoint, const Side& other) {
    const Area out(beyond_buffering, 1);
    const Area in(beyond_buffering);
    Request receive = started(endpoint.prepare_recv(in.block()));
    must(endpoint.send(out.block(), patience, 1));
    must_be_pattern(receive.wait(patience), in, in.size(), 1);
    Request send = started(endpoint.prepare_send(out.block(1)));
    must(endpoint.recv(in.block(), patience));
    must(send.wait(patience));
    in.must_hold(1, 0, in.size() - 1, 1);
    other.meet();
  };
  const Peer peer([](Side& other) { exchange(other.connect(), other); });
  exchange(peer.accept(), peer);
}

CONFORMANCE(R10, AProgressThreadWorksWhileTheApplicationComputes, reliable()) {
  const Peer peer([](Side& other) {
    const Area out(beyond_buffering, 1);
    const Area in(beyond_buffering);
    Options chosen = options();
    chosen.progress = Progress::thread;
    Endpoint endpoint = other.connect(chosen);
    Request receive = started(endpoint.prepare_recv(in.block()));
    Request send = started(endpoint.prepare_send(out.block()), 1);
    other.await();
    must(send.wait(patience));
    must_be_pattern(receive.wait(patience), in, in.size(), 1);
    other.signal();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  must_be_pattern(endpoint.recv(area.block(), patience), area, area.size(), 1);
  must(endpoint.send(area.block(), patience, 1));
  peer.meet();
}

CONFORMANCE(R10, NoWakeUpIsLost, natural().any_memory().all_waits()) {
  // The pauses sweep across the instant at which a waiter stops spinning and falls asleep.
  static constexpr auto rally = [](Endpoint endpoint, const Side& other, bool serves) {
    const std::uint32_t hops = current().waiting == Waiting::spin ? 20 : 400;
    for (std::uint32_t hop = 0; hop < hops; ++hop) {
      if ((hop % 2 == 0) != serves) {
        ASSERT_EQ(must(endpoint.recv({}, patience)).note, hop);
        continue;
      }
      for (const auto until = Clock::now() + hop * 250ns; Clock::now() < until;) {
      }
      must(endpoint.send({}, patience, hop));
    }
    other.meet();
  };
  const auto begin = Clock::now();
  const Peer peer([](Side& other) { rally(other.connect(), other, false); });
  rally(peer.accept(), peer, true);
  must_hold(Clock::now() - begin < patience, "no wait sleeps through its message until the timeout");
}

CONFORMANCE(R10, WaitAnyWakesForAnyMixOfTransports, natural().any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    sleep_for(moment / 2);
    must(endpoint.send({}, patience, 1));
    other.await();
  });
  Endpoint endpoint = peer.accept();
  Listener listener("tcp://127.0.0.1:0");
  Pair tcp = make_pair(listener, {});
  Request idle = endpoint.prepare_recv({});
  Request here = started(endpoint.prepare_recv({}));
  Request there = started(tcp.accepted.prepare_recv({}));
  const std::array<Request*, 4> all{nullptr, &idle, &there, &here};
  peer.signal();
  const Ready first = wait_any(all, patience);
  EXPECT_EQ(first.index, 3U);
  EXPECT_EQ(must(first.result).note, 1U);
  must(here.start());
  const auto sender = in_background([&] {
    sleep_for(moment / 2);
    must(tcp.connected.send({}, patience, 2));
  });
  const Ready second = wait_any(all, patience);
  EXPECT_EQ(second.index, 2U);
  EXPECT_EQ(must(second.result).note, 2U);
  must(wait_any(std::span(all).first(3), patience).result, Status::invalid_argument);
  must(wait_any({}, patience).result, Status::invalid_argument);
  peer.signal();
}

CONFORMANCE(R10, WaitAnyStarvesNoRequest, natural().any_memory()) {
  constexpr std::size_t rounds = 6;
  std::array pairs{make_pair(), make_pair(), make_pair()};
  std::array<Request, 3> sends;
  for (std::size_t i = 0; i < sends.size(); ++i) sends[i] = started(pairs[i].connected.prepare_send({}));
  const std::array all{sends.data(), &sends[1], &sends[2]};
  std::array<std::size_t, 3> served{};
  for (std::size_t turn = 0; turn < rounds * all.size(); ++turn) {
    sleep_for(200us);  // So that every send has ended.
    const Ready ready = wait_any(all, patience);
    must(ready.result);
    ++served.at(ready.index);
    must(all.at(ready.index)->start());
  }
  for (const std::size_t count : served) EXPECT_EQ(count, rounds);
}

CONFORMANCE(R10, WaitAnyKeepsOrderAfterAnExposure, one_sided().any_memory()) {
  static constexpr std::uint32_t count = 2000;
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    for (std::uint32_t note = 0; note < count; ++note) {
      must(endpoint.send({}, patience, note));
      if (note % 8 == 0) sleep_for(std::chrono::microseconds(note % 200));
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  (void)endpoint.expose(Buffer::allocate(64), Access::read_write);  // It may start a thread that finishes receives.
  constexpr std::size_t spacing = 300;  // Null entries give that thread time to finish one behind the sweep.
  std::array<Request, 32> receives;
  std::vector<Request*> list(receives.size() * spacing);
  for (std::size_t i = 0; i < receives.size(); ++i)
    list[i * spacing] = &(receives.at(i) = started(endpoint.prepare_recv({})));
  peer.signal();
  for (std::uint32_t note = 0; note < count; ++note) {
    const Ready ready = wait_any(list, patience);
    must_hold(must(ready.result).note == note, "results come in the order of their messages");
    must(list.at(ready.index)->start());
  }
  peer.signal();
}

}  // namespace
}  // namespace hetcomm::conformance
