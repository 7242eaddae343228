// R14 Event loops: accepting and connecting without waiting, and giving up on either.
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "support/events.hpp"
#include "support/network.hpp"
#include "support/scarcity.hpp"
#include "support/turns.hpp"

namespace hetcomm::conformance {
namespace {

Scope with_handshake() { return natural().any_memory(); }
Scope with_connections() { return with_handshake().on(library_peers | raw_stream); }
Scope every_address() { return with_handshake().on(library_peers | raw_stream | raw_datagrams); }

CONFORMANCE(R14, OneThreadAcceptsAndConnectsWithoutWaiting, every_address()) {
  const bool has_handshake = (current().transport->reach & library_peers) != 0;
  for (const std::string& secret : {options().secret, std::string(has_handshake ? "open sesame" : "")}) {
    Listener listener(fresh_address(), {.secret = secret});
    Connector connector(listener.address(), {.secret = secret}, patience);
    Pair pair = take_turns(listener, connector);
    must_be_joined(pair);
    EXPECT_FALSE(listener.try_accept());
    must_throw(Status::closed, [&] { (void)connector.try_connect(); });
    EXPECT_EQ(listener.stats().accepted, 1U);
    EXPECT_EQ(listener.stats().refused, 0U);
  }
}

CONFORMANCE(R14, TheLongestListingsCrossWithoutWaiting, one_sided().any_memory()) {
  const Area area(64, 1, heap_memory());
  Options chosen = options();
  chosen.buffers.assign(256, {area.buffer(), Access::read});
  Listener listener(fresh_address(), chosen);
  Connector connector(listener.address(), chosen, patience);
  Pair pair = take_turns(listener, connector);
  EXPECT_EQ(pair.accepted.remote(255).size(), 64U);
  EXPECT_EQ(pair.connected.remote(255).size(), 64U);
}

CONFORMANCE(R14, AConnectorMayStartFirst, with_connections()) {
  const ReservedAddress address;
  Connector connector(address.get(), options(), patience);
  for (int turn = 0; turn < 10; ++turn) EXPECT_FALSE(connector.try_connect());
  Listener listener(address.get(), options());
  Pair pair = take_turns(listener, connector);
  must_be_joined(pair);
}

CONFORMANCE(R14, OnlyTheConnectorThatWasAcceptedGetsAnEndpoint, with_handshake()) {
  Listener listener(fresh_address(), options());
  std::vector<Connector> connectors;
  connectors.reserve(3);
  for (int count = 0; count < 3; ++count) connectors.emplace_back(listener.address(), options(), patience);
  std::vector<Endpoint> connected;
  const auto advance_connectors = [&] {
    std::erase_if(connectors, [&](Connector& connector) {
      std::optional<Endpoint> endpoint = connector.try_connect();
      if (endpoint) connected.push_back(std::move(*endpoint));
      return endpoint.has_value();
    });
  };
  std::vector<Endpoint> accepted;
  while (accepted.size() != 3) {
    accepted.push_back(*eventually([&] {
      advance_connectors();
      return listener.try_accept();
    }));
    eventually([&] {
      advance_connectors();
      return connected.size() >= accepted.size();
    });
    sleep_for(moment);
    advance_connectors();
    EXPECT_EQ(connected.size(), accepted.size());
  }
}

CONFORMANCE(R14, ABurstOfConnectorsDoesNotPushItselfOut, with_handshake().on(plain_tcp)) {
  constexpr std::size_t count = 200;  // Their connections are more than a listener keeps pending.
  // It is tried again if this thread was held up for so long that the connectors seemed silent.
  eventually([] {
    Listener listener(fresh_address(), options());
    std::deque<Connector> connectors;
    while (connectors.size() != count) {
      EXPECT_FALSE(connectors.emplace_back(listener.address(), options(), patience).try_connect());
    }
    for (int turn = 0; turn < 10; ++turn) EXPECT_FALSE(listener.try_accept());
    return listener.stats().refused == 0;
  });
}

CONFORMANCE(R14, AConnectorThatHasGivenUpIsNeverAccepted, with_handshake()) {
  Listener listener(fresh_address(), options());
  Connector late(listener.address(), options(), moment);
  must_throw(Status::timed_out, [&] { eventually([&] { return late.try_connect(); }); }, listener.address());
  must_throw(Status::closed, [&] { (void)late.try_connect(); });

  Connector aborted(listener.address(), options(), patience);
  EXPECT_FALSE(aborted.try_connect());
  EXPECT_FALSE(listener.try_accept());
  EXPECT_FALSE(aborted.try_connect());
  aborted.abort();
  must_throw(Status::cancelled, [&] { (void)aborted.try_connect(); });
  must_throw(Status::timed_out, [&] { (void)listener.accept(5 * moment); });
  must_serve_a_peer(listener);
}

CONFORMANCE(R14, AForkedChildLeavesHandshakesInProgressToItsParent, with_handshake()) {
  Listener listener(fresh_address(), options());
  Connector connector(listener.address(), options(), patience);
  EXPECT_FALSE(connector.try_connect());
  EXPECT_FALSE(listener.try_accept());
  EXPECT_FALSE(connector.try_connect());
  Poller poller;
  poller.add(connector, 1);
  std::fflush(stdout);
  const pid_t child = system_call(::fork());
  if (child == 0) {
    record_failures([&] {
      must(next_event(poller).result, Status::failed);
      must_throw(Status::failed, [&] { (void)connector.try_connect(); }, "fork");
      connector.abort();
      listener.abort();
    });
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  system_call(::waitpid(child, &status, 0));
  EXPECT_EQ(status, 0);
  Pair pair = take_turns(listener, connector);
  must_be_joined(pair);
  EXPECT_EQ(listener.stats().refused, 0U);
}

CONFORMANCE(R14, AConnectorRefusesAtOnceWhatCanNeverWork, every_address()) {
  const ReservedAddress reserved;
  const std::string& address = reserved.get();
  const std::string unknown = address + (address.find('?') == std::string::npos ? "?" : "&") + "colour=red";
  must_throw(Status::invalid_argument, [&] { const Connector connector(unknown, patience); }, "colour");
  must_throw(Status::invalid_argument, [&] { const Connector connector(address, {.depth = 0}, patience); }, "depth");
  must_throw(
      Status::unsupported,
      [&] { const Connector connector(address, usable({.require = {Feature::multicast}}), patience); }, "multicast");
}

CONFORMANCE(R14, AbortEndsEveryAcceptAndFreesTheAddressAtOnce, with_connections()) {
  for (int round = 0; round < 5; ++round) {
    Listener listener(fresh_address(), options());
    const auto wait = [&] { must_throw(Status::cancelled, [&] { (void)listener.accept(patience); }); };
    const std::array waiters{in_background(wait), in_background(wait)};
    sleep_for(round * 2ms);
    listener.abort();
    const Listener successor(listener.address(), options());
    must_throw(Status::cancelled, [&] { (void)listener.try_accept(); });
  }
}

CONFORMANCE(R14, AbortFreesTheAddressAtOnceWhileAPollerSleeps, with_connections()) {
  for (int round = 0; round < 5; ++round) {
    Listener listener(fresh_address(), options());
    Poller poller;
    poller.add(listener, 1);
    const auto waiter = in_background([&] {
      std::array<Poller::Event, 1> event;
      must_hold(poller.wait(event, patience) == 1, "the abort is an event");
      must(event[0].result, Status::cancelled);
    });
    sleep_for(round * 2ms);
    listener.abort();
    const Listener successor(listener.address(), options());
  }
}

CONFORMANCE(R14, AbortFreesTheAddressOfDatagrams, natural().on(raw_datagrams).any_memory()) {
  Listener listener(fresh_address(), options());
  listener.abort();
  must_throw(Status::cancelled, [&] { (void)listener.accept(patience); });
  const Listener successor(listener.address(), options());
}

CONFORMANCE(R14, AcceptedEndpointsAndTheCountsOutliveAnAbort, with_connections()) {
  Listener listener(fresh_address(), options());
  Pair pair = make_pair(listener);
  listener.abort();
  must_be_joined(pair);
  EXPECT_EQ(listener.stats().accepted, 1U);
}

CONFORMANCE(R14, TwoThreadsAcceptAtOnceAndEachPeerGoesToOne, with_connections()) {
  constexpr std::size_t peers = 6;
  Listener listener(fresh_address(), options());
  std::array<std::vector<Endpoint>, 2> accepted;
  const auto accept_half = [&](std::vector<Endpoint>& into) {
    return in_background([&listener, &into] {
      while (into.size() != peers / 2) into.push_back(listener.accept(patience));
    });
  };
  std::vector<Endpoint> connected;
  {
    const std::array threads{accept_half(accepted[0]), accept_half(accepted[1])};
    while (connected.size() != peers) {
      connected.push_back(connect(listener.address(), options(), patience));
      const auto number = static_cast<std::uint8_t>(connected.size());
      must(connected.back().send(Block::of(number), patience));
    }
  }
  std::set<std::uint8_t> numbers;
  for (std::vector<Endpoint>& half : accepted) {
    for (Endpoint& endpoint : half) {
      std::uint8_t number = 0;
      must(endpoint.recv(Block::of(number), patience));
      numbers.insert(number);
    }
  }
  EXPECT_EQ(numbers.size(), peers);
}

CONFORMANCE(R14, AListenerWithoutDescriptorsSaysSoAndDoesNotSpin, with_connections()) {
  Listener listener(fresh_address(), options());
  Connector connector(listener.address(), options(), patience);
  std::optional<Endpoint> third_party = connector.try_connect();
  Poller poller;
  poller.add(listener, 1);
  int events = 0;
  const auto begin = Clock::now();
  {
    const FewDescriptors none(0);
    for (std::array<Poller::Event, 1> event; events < 3; ++events) {
      must_hold(poller.wait(event, patience) == 1, "the shortage is an event");
      must(event[0].result, Status::failed);
      must_throw(Status::failed, [&] { (void)listener.try_accept(); }, "ulimit -n");
    }
  }
  must_hold(Clock::now() - begin >= events * moment, "the listener rests between its errors");
  Pair pair = third_party ? Pair{listener.accept(patience), std::move(*third_party)} : take_turns(listener, connector);
  must_be_joined(pair);
}

}  // namespace
}  // namespace hetcomm::conformance
