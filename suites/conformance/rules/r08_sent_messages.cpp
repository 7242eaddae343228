// R8 Disconnection: what becomes of the messages that a kernel has been given, and has yet to deliver.
#include "support/network.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

// Either half of an access that reaches a dead process has its kernel reset the connection. Here the sender does that.
CONFORMANCE(R8, AnAccessToADeadSenderDestroysNoMessageThatWasOk, one_sided().on(plain_tcp).any_memory()) {
  static constexpr std::size_t size = 16 * kib;
  Peer peer([](Side& other) {
    const Area target(64);
    const Area area(size, 1);
    const std::vector<int> before = tcp_connections();
    Endpoint endpoint = other.connect(listing(target));
    std::vector<Request> sends;
    sends.reserve(100);
    for (int count = 0; count < 100; ++count) sends.push_back(started(endpoint.prepare_send(area.block()), 1));
    const auto is_ok = [](Request& send) { return send.wait(moment).ok(); };
    const auto sent = std::ranges::find_if_not(sends, is_ok) - sends.begin();
    for (const int socket : tcp_connections(before)) reset_connection(socket);
    other.tell(std::to_string(sent));
  });
  Endpoint endpoint = peer.accept();
  const int sent = std::stoi(peer.hear());
  EXPECT_GT(sent, 0);
  for (int count = 0; count < sent; ++count) receive_pattern(endpoint, size, 1);
}

// Their sends wait until they have left this host, so each side has to make room for the other's.
CONFORMANCE(R8, SidesWithAccessToEachOtherMayStillBothSendFirst, one_sided().on(plain_tcp).any_memory()) {
  const Area target(64);
  const Area area(mib, 1);
  Listener listener(fresh_address(), listing(target));
  Pair pair = make_pair(listener, listing(target));
  const auto begin = Clock::now();
  for (Endpoint* endpoint : {&pair.accepted, &pair.connected}) must(endpoint->send(area.block(), patience, 1));
  must_hold(Clock::now() - begin < patience / 2, "a send that a socket could hold does not wait for its receive");
  for (Endpoint* endpoint : {&pair.accepted, &pair.connected}) receive_pattern(*endpoint, mib, 1);
}

}  // namespace
}  // namespace hetcomm::conformance
