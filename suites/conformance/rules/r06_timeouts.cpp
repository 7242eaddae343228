// R6 Timeouts: running out of time, or cancelling, never loses or tears a message.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R6, AWaitLastsItsTimeoutAndZeroPolls, natural().any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    send_pattern(endpoint, 8, 1);
    sleep_for(moment);
    send_pattern(endpoint, 8, 2);
    other.await();
  });
  const Area area(8);
  Endpoint endpoint = peer.accept();
  Request request = started(endpoint.prepare_recv(area.block()));
  const std::array<Request*, 1> all{&request};
  for (const std::chrono::nanoseconds timeout : {-1ms, 0ms, 3ms}) {
    const auto begin = Clock::now();
    must(endpoint.recv({}, timeout), Status::timed_out);
    must(request.wait(timeout), Status::timed_out);
    const Ready ready = wait_any(all, timeout);
    must(ready.result, Status::timed_out);
    EXPECT_EQ(ready.index, Ready::none);
    must_hold(Clock::now() - begin >= 3 * timeout, "no wait ends early");
    must_hold(Clock::now() - begin < 5s, "no wait goes on long after its timeout");
  }
  peer.signal();
  const auto deadline = Clock::now() + patience;
  Result result;
  while ((result = request.wait(0s)).status == Status::timed_out && Clock::now() < deadline) sleep_for(100us);
  must_be_pattern(result, area, 8, 1);
  must_be_pattern(endpoint.recv(area.block(), std::chrono::hours::max()), area, 8, 2);
  peer.signal();
}

// Repeats a call that has a short timeout, as a program with other things to do would.
Result keep_trying(const std::function<Result()>& call) {
  const auto deadline = Clock::now() + patience;
  Result result;
  while ((result = call()).status == Status::timed_out && Clock::now() < deadline) std::this_thread::yield();
  return result;
}

CONFORMANCE(R6, ARequestTimingOutInMidMessageChangesNothing, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    Request send = started(endpoint.prepare_send(area.block()), 1);
    other.meet();
    must(keep_trying([&] { return send.wait(20us); }));
    other.await();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  peer.await();
  Request receive = started(endpoint.prepare_recv(area.block()));
  peer.signal();
  must_be_pattern(keep_trying([&] { return receive.wait(20us); }), area, area.size(), 1);
  peer.signal();
}

CONFORMANCE(R6, ThePeerNeverSeesATimedOutSend, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    int sent = 0;
    for (Status status{}; (status = endpoint.send(area.block(), moment, 1).status) != Status::timed_out; ++sent) {
      must(status);
      must_hold(sent < 20, "a send to a receiver that makes no call times out in the end");
    }
    area.fill(2);
    other.tell(std::to_string(sent));
    must(endpoint.send(area.block(0, 100 * kib), patience, 2));
    other.await();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  for (int sent = std::stoi(peer.hear()); sent > 0; --sent) receive_pattern(endpoint, area.size(), 1);
  must_be_pattern(endpoint.recv(area.block(), patience), area, 100 * kib, 2);
  peer.signal();
}

CONFORMANCE(R6, AfterATimedOutReceiveTheNextGetsTheMessageWhole, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    Request send = started(endpoint.prepare_send(area.block()), 1);
    other.meet();  // Makes no call meanwhile, so a stream stalls in mid-message.
    must(send.wait(patience));
    other.await();
  });
  const Area first(beyond_buffering);
  Endpoint endpoint = peer.accept();
  peer.await();
  const Result result = endpoint.recv(first.block(), moment);
  if (result.status == Status::timed_out) {
    first.fill(9);
    peer.signal();
    receive_pattern(endpoint, first.size(), 1);
    first.must_hold(9);
  } else {
    must_be_pattern(result, first, first.size(), 1);
    peer.signal();
  }
  peer.signal();
}

CONFORMANCE(R6, ATimedOutReceiveHasFinishedWithItsMemory, both_deliveries()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      other.await();
      send_pattern(endpoint, size, 1);
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area abandoned(size);
    must(endpoint.recv(abandoned.block(), 1ms), Status::timed_out);
    peer.signal();
    receive_pattern(endpoint, size, 1);
    abandoned.must_hold(blank);
  }
  peer.signal();
}

CONFORMANCE(R6, ACancelledReceiveLeavesItsMessageToTheNext, both_deliveries()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    for (const Seed seed : {1U, 2U}) send_pattern(endpoint, at_most(30000, endpoint), seed);
    other.await();
  });
  const std::array areas{Area(30000), Area(30000), Area(30000)};
  Endpoint endpoint = peer.accept();
  std::array<Request, 3> receives;
  for (std::size_t i = 0; i < 3; ++i) receives[i] = started(endpoint.prepare_recv(areas[i].block()));
  must_hold(receives[1].cancel(), "a receive that nothing has matched can be cancelled");
  must(receives[1].wait(0s), Status::cancelled);
  peer.signal();
  must_be_pattern(receives[2].wait(patience), areas[2], at_most(30000, endpoint), 2);
  must_hold(!receives[0].cancel(), "a receive that has ended cannot be cancelled");
  must_be_pattern(receives[0].wait(patience), areas[0], at_most(30000, endpoint), 1);
  areas[1].must_hold(blank);
  peer.signal();
}

CONFORMANCE(R6, ASendIsDeliveredExactlyWhenItsCancelFails, reliable()) {
  static constexpr std::array<std::size_t, 4> sizes{8, beyond_buffering, 8, 100 * kib};
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    std::array<Request, sizes.size()> sends;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      sends[i] = started(endpoint.prepare_send(area.block(0, sizes[i])), 1);
    std::string taken_back;
    for (Request& send : sends) taken_back += send.cancel() ? 'y' : 'n';
    other.tell(taken_back);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      must(sends[i].wait(patience), taken_back[i] == 'y' ? Status::cancelled : Status::ok);
    }
    send_pattern(endpoint, 20, 2);
    other.await();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  const std::string taken_back = peer.hear();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (taken_back.at(i) == 'n') must_be_pattern(endpoint.recv(area.block(), patience), area, sizes[i], 1);
  }
  must_be_pattern(endpoint.recv(area.block(), patience), area, 20, 2);
  peer.signal();
}

CONFORMANCE(R6, AOneSidedCallOnAStoppedTargetHasFinishedWithItsMemory, one_sided().on(processes)) {
  Peer peer([](Side& other) {
    const Area target(2 * beyond_buffering, 1);
    const Endpoint endpoint = other.connect(listing(target));
    other.meet();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  peer.await();
  peer.process().stop();
  must_be_among(remote.read(0, area.block(0, mib), moment).status, {Status::ok, Status::timed_out});
  must_be_among(remote.write(area.size(), area.block(), moment).status, {Status::ok, Status::timed_out});
  must_be_among(endpoint.flush(moment), {Status::ok, Status::timed_out});
  area.fill(2);
  peer.process().send_signal(SIGCONT);
  must(endpoint.flush(patience));
  const Area later(100);
  must(remote.read(0, later.block(), patience));
  later.must_hold(1);
  area.must_hold(2);
  peer.signal();
}

}  // namespace
}  // namespace hetcomm::conformance
