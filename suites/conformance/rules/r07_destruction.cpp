// R7 Destruction: close drains and frees, every request gets one result, and any order is safe.
#include <algorithm>

#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R7, CloseDrainsStartedSendsAndThenTellsThePeer, reliable()) {
  const Peer peer([](Side& other) {
    std::deque<Area> areas;
    Endpoint endpoint = other.connect();
    std::vector<Request> sends;
    for (const std::size_t size : typical_sizes(endpoint)) {
      sends.push_back(started(endpoint.prepare_send(areas.emplace_back(size, 1).block()), 1));
    }
    other.meet();
    must(endpoint.close(patience));
    for (Request& send : sends) must(send.wait(0s));
  });
  Endpoint endpoint = peer.accept();
  send_pattern(endpoint, 8, 2);  // Closing a socket with unread data resets it, which would lose the rest.
  peer.meet();
  sleep_for(moment);
  for (const std::size_t size : typical_sizes(endpoint)) receive_pattern(endpoint, size, 1);
  must(endpoint.recv({}, patience), Status::closed);
}

CONFORMANCE(R7, CloseDrainsOneSidedWrites, one_sided()) {
  const Peer peer([](Side& other) {
    const Area source(2 * mib, 1);
    Endpoint endpoint = other.connect();
    Request write = started(endpoint.remote(0).prepare_write(0, source.block()));
    must(endpoint.close(patience));
    must(write.wait(0s));
  });
  const Area target(2 * mib);
  Endpoint endpoint = peer.accept(listing(target));
  must(endpoint.recv({}, patience), Status::closed);
  target.must_hold(1);
}

CONFORMANCE(R7, CloseIsNoBarrierAndEndsEveryRequestOnce, both_deliveries().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    must(endpoint.recv({}, patience), Status::closed);
  });
  const Area area(64);
  Endpoint endpoint = peer.accept();
  Request receive = started(endpoint.prepare_recv(area.block()));
  const auto begin = Clock::now();
  must(endpoint.close(patience));
  must_hold(Clock::now() - begin < patience / 2, "close does not wait for the peer");
  peer.signal();
  must(receive.wait(0s), Status::cancelled);
  must(receive.wait(0s), Status::invalid_argument);
  must(receive.start());
  must(receive.wait(0s), Status::closed);
  must(endpoint.send(area.block(), patience), Status::closed);
  must(endpoint.recv(area.block(), patience), Status::closed);
  must_be_among(endpoint.close(0s), {Status::ok, Status::closed});
}

CONFORMANCE(R7, CloseGivesUpAtItsDeadlineAndLetsGoOfMemory, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(beyond_buffering, 1);
    Endpoint endpoint = other.connect();
    std::array<Request, 3> sends;
    for (Request& send : sends) send = started(endpoint.prepare_send(area.block()), 1);
    must(endpoint.close(moment), Status::timed_out);
    area.fill(2);
    int sent = 0;
    for (Request& send : sends) {
      const Status status = send.wait(0s).status;
      must_be_among(status, {Status::ok, Status::cancelled});
      sent += status == Status::ok ? 1 : 0;
    }
    other.tell(std::to_string(sent));
    other.await();
  });
  const Area area(beyond_buffering);
  Endpoint endpoint = peer.accept();
  int sent = std::stoi(peer.hear());
  Result result;
  while ((result = endpoint.recv(area.block(), patience)).ok()) {
    must_hold(sent-- > 0, "a cancelled send is not received");
    area.must_hold(1);
  }
  must_be_among(result.status, {Status::closed, Status::disconnected});
  peer.signal();
}

CONFORMANCE(R7, NothingIsWrittenToAReceiveAfterItsEnd, reliable()) {
  const Peer peer([](Side& other) {
    const Area area(100 * kib, 1);
    Endpoint endpoint = other.connect();
    other.await();
    must(endpoint.send(area.block(), patience, 1));
    other.await();
    must_be_among(endpoint.send(area.block(), patience).status, {Status::ok, Status::closed, Status::disconnected});
    other.signal();
  });
  const Area abandoned(100 * kib);
  Endpoint endpoint = peer.accept();
  started(endpoint.prepare_recv(abandoned.block()));
  peer.signal();
  receive_pattern(endpoint, abandoned.size(), 1);
  const Request outlives = started(endpoint.prepare_recv(abandoned.block()));
  must(endpoint.close(patience));
  peer.meet();
  abandoned.must_hold(blank);
}

CONFORMANCE(R7, AnyOrderOfDestructionIsSafeAndFreesEverything, natural()) {
  const auto destroy_in = [](const std::array<int, 4>& order) {
    const Area area(30000);
    Listener listener(fresh_address(), options());
    Pair pair = make_pair(listener);
    std::array requests{started(pair.accepted.prepare_send(area.block(0, at_most(15000, pair.accepted)))),
                        started(pair.accepted.prepare_recv(area.block(15000)))};
    Remote remote;
    if (pair.accepted.capabilities().has(Feature::one_sided)) {
      remote = pair.accepted.attach(pair.connected.expose(Buffer::allocate(64), Access::read_write));
    }
    for (const int step : order) {
      if (step == 0) (void)std::exchange(pair.accepted, {}).close(0s);
      if (step == 1) pair.connected = {};
      if (step == 2) requests = {};
      if (step == 3) remote = {};
    }
  };
  must_leak_in_no_order(destroy_in);
}

CONFORMANCE(R7, ARequestKeepsItsBufferAlive, reliable().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    Request send = endpoint.prepare_send(Area(mib, 1).block());
    must(send.start(1));
    must(send.wait(patience));
    other.await();
  });
  Endpoint endpoint = peer.accept();
  receive_pattern(endpoint, mib, 1);
  peer.signal();
}

CONFORMANCE(R7, ARemoteOutlivesItsEndpoint, one_sided()) {
  const Area target(64, 1);
  const Area area(8);
  Pair pair = make_pair(listing(target));
  const Remote remote = pair.connected.remote(0);
  const std::span<std::byte> view = remote.direct();
  Request read = remote.prepare_read(0, area.block());
  pair = {};
  must(remote.write(0, area.block(), patience), Status::closed);
  must(remote.read(0, area.block(), patience), Status::closed);
  must(read.start());
  must(read.wait(patience), Status::closed);
  target.must_hold(1);
  EXPECT_TRUE(std::ranges::equal(view, pattern(1, view.size())));
}

CONFORMANCE(R7, EmptyHandlesAnswerAndDoNothing, natural().on(threads).any_memory()) {
  Endpoint endpoint;
  must(endpoint.send("text", patience), Status::closed);
  must(endpoint.recv({}, patience), Status::closed);
  must(endpoint.peek(patience), Status::closed);
  must(endpoint.flush(patience), Status::closed);
  endpoint.abort();
  must_be_among(endpoint.close(patience), {Status::ok, Status::closed});
  Request request;
  must(request.start(), Status::invalid_argument);
  must(request.wait(patience), Status::invalid_argument);
  EXPECT_FALSE(request.cancel());
  const Remote remote;
  must_be_among(remote.write(0, "text", patience).status, {Status::closed, Status::invalid_argument});
  EXPECT_TRUE(remote.direct().empty());
}

}  // namespace
}  // namespace hetcomm::conformance
