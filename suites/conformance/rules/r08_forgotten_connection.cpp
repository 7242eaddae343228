// R8 Disconnection: a firewall that forgets one of an endpoint's connections ends the endpoint, though the other lives.
#include <deque>

#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// Returns the connector's port of each connection of the pair.
std::vector<std::string> connect_pair(Pair& pair, Timeout peer_timeout) {
  Options chosen = options();
  chosen.peer_timeout = peer_timeout;
  Listener listener(fresh_address(), chosen);
  const std::vector<int> before = tcp_connections();
  pair = make_pair(listener, chosen);
  std::vector<std::string> ports;
  for (const int socket : tcp_connections(before)) ports.push_back(describe_socket(socket).port());
  std::erase(ports, HostAndPort(listener.address()).port);
  return ports;
}

/// One pair for each connection that can be lost, idle and with a message on its way. Only one side of each waits.
void must_notice_a_forgotten_connection(std::chrono::milliseconds peer_timeout) {
  std::deque<Pair> pairs;
  std::vector<std::string> lost;
  for (std::size_t count = 1; pairs.size() < 2 * count;) {
    const std::vector<std::string> ports = connect_pair(pairs.emplace_back(), peer_timeout);
    count = ports.size();
    lost.push_back(ports.at((pairs.size() - 1) / 2));
  }
  for (const std::string& port : lost) silence_network(port);
  // The kernel probes an idle connection for 3 s at least. The rest is for a loaded machine.
  const auto deadline = Clock::now() + std::max<Clock::duration>(peer_timeout, 3s) + 3s;
  const auto notice = [&](std::size_t index) {
    Endpoint& endpoint = pairs[index].connected;
    if (index % 2 == 1) must_be_among(endpoint.send("anyone?", patience).status, {Status::ok, Status::disconnected});
    must(endpoint.recv({}, patience), Status::disconnected);
    must_hold(Clock::now() < deadline, "a forgotten connection is reported within about peer_timeout");
  };
  std::deque<std::jthread> waits;
  for (std::size_t index = 0; index < pairs.size(); ++index)
    waits.push_back(in_background([&, index] { notice(index); }));
}

CONFORMANCE(R8, AConnectionThatAFirewallForgetsEndsTheEndpoint, reliable().on(plain_tcp).any_memory()) {
  in_own_process([] {
    enter_own_network();
    must_notice_a_forgotten_connection(500ms);
  });
}

// With so long a timeout the library sends no pings, and leaves the watching to the kernel.
CONFORMANCE(R8, AForgottenConnectionShowsWithinTheDefaultTimeout,
            reliable().on(plain_tcp).any_memory().in(Tier::slow)) {
  in_own_process([] {
    enter_own_network();
    must_notice_a_forgotten_connection(
        std::chrono::duration_cast<std::chrono::milliseconds>(Options().peer_timeout.duration()));
  });
}

// The kernel probes the window of a receiver that does not read after 0.2 s, and then half as often each time.
CONFORMANCE(R8, AFewLostProbesOfASlowReceiverEndNothing, reliable().on(plain_tcp).any_memory()) {
  in_own_process([] {
    enter_own_network();
    Pair pair;
    const std::string port = connect_pair(pair, 500ms).back();
    const Area area(beyond_buffering, 1);
    Request send = started(pair.connected.prepare_send(area.block()), 1);
    must(send.wait(100ms), Status::timed_out);
    silence_network(port);
    must(send.wait(800ms), Status::timed_out);
    end_silence();
    const auto receiving = in_background([&] {
      sleep_for(500ms);
      receive_pattern(pair.accepted, area.size(), 1);
    });
    must(send.wait(patience));
  });
}

}  // namespace
}  // namespace hetcomm::conformance
