// R8 Disconnection: `closed` means that nothing is missing, and no call says `ok` about work that is known to be lost.
#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::size_t size = 4000;

/// Sends until the path is full, and returns how many were `ok`.
Seed fill_the_path(Endpoint& endpoint) {
  const Area area(size);
  for (Seed sent = 0;; ++sent) {
    area.fill(sent + 1);
    const Status status = endpoint.send(area.block(), 5 * moment, sent + 1).status;
    if (status == Status::timed_out) return sent;
    must(status);
  }
}

/// Receives in order until the end, and returns how many came. `after_each` may do something in between.
Seed receive_to_the_end(Endpoint& endpoint, Status& end, const std::function<void()>& after_each = [] {}) {
  const Area area(size);
  for (Seed received = 0;; ++received) {
    const Result result = endpoint.recv(area.block(), patience);
    end = result.status;
    if (!result) return received;
    must_be_pattern(result, area, size, received + 1);
    after_each();
  }
}

CONFORMANCE(R8, EveryMessageArrivesThoughItsSenderLeftLongBefore, reliable().any_memory()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    other.await();
    const Seed sent = fill_the_path(endpoint);
    must_be_among(endpoint.close(5 * moment), {Status::ok, Status::timed_out});
    other.tell(std::to_string(sent));
  });
  Endpoint endpoint = peer.accept();
  send_pattern(endpoint, 8, 1);  // It is never read.
  peer.signal();
  const auto sent = std::stoul(peer.hear());
  peer.join();
  sleep_for(moment);
  Status end{};
  // Nor may answers to a sender that has gone destroy what is still on its way.
  EXPECT_EQ(receive_to_the_end(endpoint, end, [&] { (void)endpoint.send("ack", 0s); }), sent);
  must(end, Status::closed);
  EXPECT_EQ(endpoint.stats().received, sent);
  EXPECT_EQ(endpoint.stats().lost, 0U);
}

CONFORMANCE(R8, ARawStreamArrivesWholeThoughItsSenderLeftBytesUnread, natural().on(raw_stream).any_memory()) {
  Pair pair = make_pair();
  const Area area(beyond_buffering, 1);
  must(pair.accepted.send("never read", patience));
  const std::size_t sent = must(pair.connected.send(area.block(), 5 * moment), Status::timed_out).bytes;
  must(pair.connected.close(moment), Status::timed_out);
  area.fill(blank);
  EXPECT_EQ(must(pair.accepted.recv(area.block(), patience), Status::closed).bytes, sent);
  area.must_hold(1, 0, sent);
}

CONFORMANCE(R8, MessagesThatAResetDestroysAreNeverACleanEnd, reliable().on(plain_tcp).any_memory()) {
  Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Seed sent = fill_the_path(endpoint);
    must(endpoint.close(0s), Status::timed_out);
    other.tell(std::to_string(sent));
  });
  const std::vector<int> before = tcp_connections();
  Endpoint endpoint = peer.accept();
  const auto sent = std::stoul(peer.hear());
  must(endpoint.send("late", patience), Status::closed);  // So the goodbye has been heard.
  for (const int socket : tcp_connections(before)) reset_connection(socket);
  Status end{};
  EXPECT_LT(receive_to_the_end(endpoint, end), sent);
  must(end, Status::disconnected);
  must(endpoint.recv({}, patience), Status::disconnected);
  EXPECT_EQ(endpoint.stats().received + endpoint.stats().lost, sent);
  must_mention(endpoint.reason(), "missing");
}

CONFORMANCE(R8, AResetOfAnyOneConnectionEndsWhatWaitsOnIt, one_sided().on(plain_tcp).any_memory()) {
  const auto lose = [](std::size_t which) {
    const Peer peer([](Side& other) {
      const Area target(64);
      Endpoint endpoint = other.connect(listing(target));
      const Remote remote = endpoint.remote(0);
      const Area area(8);
      Status status{};
      while ((status = remote.read(0, area.block(), patience).status) == Status::ok &&
             (status = endpoint.recv({}, 1ms).status) == Status::timed_out) {
      }
      must(status, Status::disconnected);
    });
    const Area target(64);
    const Area area(8);
    const std::vector<int> before = tcp_connections();
    Endpoint endpoint = peer.accept(listing(target));
    const Remote remote = endpoint.remote(0);
    const std::vector<int> sockets = tcp_connections(before);
    reset_connection(sockets.at(which));
    Status status = Status::ok;
    for (const auto deadline = Clock::now() + patience; status == Status::ok && Clock::now() < deadline;) {
      status = remote.write(0, area.block(), patience).status;
      if (status == Status::ok) status = endpoint.flush(patience);
      if (status == Status::ok) status = remote.atomic(0, AtomicOp::add(1), patience).status;
      if (status == Status::ok) status = endpoint.recv({}, 1ms).status;
      if (status == Status::timed_out) status = Status::ok;
    }
    must(status, Status::disconnected);
    return sockets.size();
  };
  for (std::size_t which = 0; lose(which) > which + 1;) ++which;
}

CONFORMANCE(R8, CloseIsNotOkOverMessagesThatThePeerNeverTook, reliable().any_memory()) {
  for (const Seed taken : {1U, 2U}) {
    Peer peer([](Side& other) {
      Endpoint endpoint = other.connect();
      const auto count = std::stoul(other.hear());
      for (Seed seed = 1; seed <= count; ++seed) receive_pattern(endpoint, 8, seed);
    });
    Endpoint endpoint = peer.accept();
    for (const Seed seed : {1U, 2U}) send_pattern(endpoint, 8, seed);
    peer.tell(std::to_string(taken));
    must(endpoint.recv({}, patience), Status::closed);
    must(endpoint.close(patience), taken == 2 ? Status::ok : Status::closed);
    EXPECT_EQ(endpoint.stats().sent, 2U);
  }
}

CONFORMANCE(R8, TwoSidesThatCloseDoNotWaitForEachOther, reliable().any_memory().all_waits()) {
  static constexpr auto close_with_much_unread = [](Endpoint endpoint, const Side& other) {
    const Area area(beyond_buffering);
    (void)fill_the_path(endpoint);
    Request pending = started(endpoint.prepare_send(area.block()));
    other.meet();
    must_be_among(endpoint.close(patience), {Status::ok, Status::closed});
    // It may also have gone out before the peer began to close.
    must_be_among(pending.wait(0s).status, {Status::ok, Status::closed});
  };
  const Peer peer([](Side& other) { close_with_much_unread(other.connect(), other); });
  close_with_much_unread(peer.accept(), peer);
}

CONFORMANCE(R8, AWriteThatIsLostIsReportedWithItsReason, one_sided().any_memory()) {
  const Area target(64, blank, heap_memory());
  const Area area(8, 1);
  for (const bool closes : {false, true}) {
    Pair pair = make_pair();
    const Token token = pair.accepted.expose(target.buffer(), Access::write);
    const Remote remote = pair.connected.attach(token);
    must(remote.write(0, area.block(), patience));
    if (pair.connected.capabilities().support(Feature::one_sided) == Support::native)
      must(pair.connected.flush(patience));
    pair.accepted.withdraw(token);
    if (!remote.write(8, area.block(), patience).ok()) continue;
    const Status status = closes ? pair.connected.close(patience) : pair.connected.flush(patience);
    if (status == Status::ok) {
      target.must_hold(1, 8, 8);
    } else if (status == Status::invalid_argument) {
      must_mention(pair.connected.reason(), "write was lost");
      EXPECT_TRUE(pair.connected.stats().writes_lost);
    }
  }
}

}  // namespace
}  // namespace hetcomm::conformance
