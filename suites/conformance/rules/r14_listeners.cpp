// R14 Event loops: listeners and connectors in a Poller.
#include <poll.h>

#include <map>
#include <optional>
#include <set>

#include "support/events.hpp"
#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R14, OneThreadConnectsAndAccepts, natural().on(library_peers | raw_stream).any_memory()) {
  constexpr std::uint64_t count = 3;
  Poller poller;
  Listener listener(fresh_address(), options());
  poller.add(listener, count);
  must_be_quiet(poller);
  std::vector<Connector> connectors;
  for (std::uint64_t key = 0; key < count; ++key) {
    poller.add(connectors.emplace_back(listener.address(), options(), patience), key);  // Growing moves the others.
  }
  std::vector<Endpoint> clients;
  std::vector<Endpoint> servers;
  while (clients.size() + servers.size() < 2 * count) {
    const Event event = next_event(poller);
    must(event.result);
    std::optional<Endpoint> endpoint = event.key == count ? listener.try_accept() : connectors[event.key].try_connect();
    if (!endpoint) throw Failure("an event said that there is an endpoint, and there was none");
    (event.key == count ? servers : clients).push_back(std::move(*endpoint));
    if (event.key != count) poller.remove(connectors[event.key]);
  }
  must_be_quiet(poller);
  for (Endpoint& client : clients) send_number(client, 7);
  for (Endpoint& server : servers) EXPECT_EQ(receive_number(server), 7U);
}

CONFORMANCE(R14, AListenerHasAnEventAtEachWaitUntilItIsServed, natural().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    answer(endpoint);
    other.await();
  });
  Poller poller;
  Poller another;
  Listener listener(fresh_address(), options());
  poller.add(listener, 1);
  must_throw(Status::invalid_argument, [&] { another.add(listener, 1); });
  peer.tell(listener.address());
  for (int again = 0; again < 3; ++again) must_get(poller, 1);
  poller.remove(listener);
  must_be_quiet(poller);
  another.add(listener, 2);
  must_get(another, 2);
  Endpoint endpoint = listener.accept(0s);
  must_be_quiet(another);
  ask(endpoint);
  peer.signal();

  const auto aborter = in_background([&] {
    sleep_for(moment);
    listener.abort();
  });
  must_get(another, 2, Status::cancelled);
}

CONFORMANCE(R14, AnEventTellsWhatSetUpWillThrow, plentiful()) {
  Poller poller;
  Listener listener(fresh_address(), options());
  Connector connector(listener.address(), usable({.delivery = Delivery::unreliable}), patience);
  poller.add(listener, 1);
  poller.add(connector, 2);
  std::set<std::uint64_t> told;
  while (told.size() < 2) {
    const Event event = next_event(poller);
    must(event.result, Status::invalid_argument);
    must_hold(told.insert(event.key).second, "an error is told until it is thrown, and no longer");
    must_throw(
        Status::invalid_argument, [&] { (void)(event.key == 1 ? listener.try_accept() : connector.try_connect()); },
        "delivery");
    if (event.key == 2) poller.remove(connector);
  }
  must_be_quiet(poller);
}

/// Sleeps on the descriptor alone until there is an event, which it leaves to the caller to act on.
Event event_by_descriptor(Poller& poller) {
  Event event;
  for (const auto deadline = Clock::now() + patience; poller.wait({&event, 1}, 0s) == 0;) {
    pollfd watch{poller.fd(), POLLIN, 0};
    must_hold(::poll(&watch, 1, patience / 1ms) != 0 && Clock::now() < deadline,
              "the descriptor is readable when there is work");
  }
  return event;
}

CONFORMANCE(R14, TheDescriptorTellsOfHandshakesAndTheirTimers, natural().any_memory()) {
  const ReservedAddress address;
  Poller poller;
  const auto must_time_out = [&] {
    const auto begin = Clock::now();
    Connector connector(address.get(), options(), 3 * moment);
    poller.add(connector, 1);
    must(event_by_descriptor(poller).result, Status::timed_out);
    must_hold(Clock::now() - begin >= 3 * moment, "no connector gives up early");
    must_throw(Status::timed_out, [&] { (void)connector.try_connect(); });
  };
  must_time_out();

  // This one finds nobody at first, so only its timer makes it try again.
  Connector early(address.get(), options(), patience);
  poller.add(early, 1);
  must_be_quiet(poller);
  Listener listener(address.get(), options());
  poller.add(listener, 2);
  std::map<std::uint64_t, std::optional<Endpoint>> ends;
  while (ends.size() < 2) {
    const Event event = event_by_descriptor(poller);
    must(event.result);
    ends[event.key] = event.key == 1 ? early.try_connect() : listener.try_accept();
    must_hold(ends[event.key].has_value(), "an event means that there is an endpoint");
    if (event.key == 1) poller.remove(early);
  }

  // A listener that makes no call does not answer.
  poller.remove(listener);
  must_time_out();
}

}  // namespace
}  // namespace hetcomm::conformance
