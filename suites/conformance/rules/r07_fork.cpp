// R7 Destruction: a forked child's copy of an endpoint never touches the connection.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "support/far_host.hpp"
#include "support/faults.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R7, AForkedChildsCopyFailsAndTouchesNothing, both_deliveries().on(processes).any_memory().all_waits()) {
  const Peer peer([](Side& other) {
    const Area target(64, 1);
    Endpoint endpoint = other.connect(listing(target));
    send_pattern(endpoint, 100, 1);
    other.signal();
    answer(endpoint);
    other.await();
    target.must_hold(1);
  });
  const Area area(100);
  const Area exposed(64);
  Endpoint endpoint = peer.accept(listing(exposed));
  const bool is_one_sided = endpoint.capabilities().has(Feature::one_sided);
  Remote remote = is_one_sided ? endpoint.remote(0) : Remote();
  Request idle = endpoint.prepare_recv(area.block());
  peer.await();
  in_forked_child([&] {
    must(endpoint.send("from the child", patience), Status::failed);
    must(endpoint.recv(area.block(), patience), Status::failed);
    must(endpoint.peek(patience), Status::failed);
    must(idle.start());
    must(idle.wait(patience), Status::failed);
    if (is_one_sided) {
      must(remote.write(0, "from the child", patience), Status::failed);
      must(remote.atomic(0, AtomicOp::add(1), patience), Status::failed);
    }
    must_mention(endpoint.reason(), "fork");
    endpoint.abort();
  });
  receive_pattern(endpoint, 100, 1);
  Request pending = started(endpoint.prepare_recv(area.block()));
  in_forked_child([&] { must(pending.wait(patience), Status::failed); });
  in_forked_child([&] {
    pending = {};
    remote = {};
    endpoint = {};
  });
  send_pattern(endpoint, 100, 7001);
  must_be_pattern(pending.wait(patience), area, 100, 7002);
  if (is_one_sided) must(remote.read(0, area.block(0, 64), patience));
  peer.signal();
}

CONFORMANCE(R7, AForkedChildLeavesARawConnectionAlone, natural().on(raw_stream).any_memory()) {
  Pair pair = make_pair();
  const Area area(100, 1);
  must(pair.connected.send(area.block(), patience));
  in_forked_child([&] {
    pair.connected.abort();
    pair = {};
  });
  must(pair.accepted.recv(area.block(), patience));
  must(pair.connected.close(patience));
  must(pair.accepted.recv(area.block(), patience), Status::closed);
}

CONFORMANCE(R7, AListenerServesInAForkedChild, natural().on(local_processes | plain_tcp | raw_datagrams).any_memory()) {
  forget_far_host();
  Listener listener(fresh_address(), options());
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    must(endpoint.send("hello", patience));
    other.await();
  });
  peer.tell(listener.address());
  in_forked_child([&] {
    std::string text(5, ' ');
    must(listener.accept(patience).recv(text, patience));
    EXPECT_EQ(text, "hello");
  });
  peer.signal();
}

}  // namespace
}  // namespace hetcomm::conformance
