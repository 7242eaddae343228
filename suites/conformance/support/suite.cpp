#include "support/suite.hpp"

namespace hetcomm::conformance {

Request started(Request request, std::uint32_t note, Where where) {
  must(request.start(note), Status::ok, where);
  return request;
}

Options listing(const Area& area, Access access) {
  Options chosen = options();
  chosen.buffers.push_back({area.buffer(), access});
  return chosen;
}

void ask(Endpoint& endpoint, Where where) {
  send_pattern(endpoint, 100, 7001, where);
  receive_pattern(endpoint, 100, 7002, where);
}

void answer(Endpoint& endpoint, Where where) {
  receive_pattern(endpoint, 100, 7001, where);
  send_pattern(endpoint, 100, 7002, where);
}

void must_serve_a_peer(Listener& listener, Where where) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    answer(endpoint);
    other.await();
  });
  peer.tell(listener.address());
  Endpoint endpoint = listener.accept(patience);
  ask(endpoint, where);
  peer.signal();
}

}  // namespace hetcomm::conformance
