#include "support/suite.hpp"

#include <algorithm>

#include "support/resources.hpp"

namespace hetcomm::conformance {

void stall_in_mid_message(Side& other) {
  const Area area(beyond_buffering, 1);
  Endpoint endpoint = other.connect();
  Request send = started(endpoint.prepare_send(area.block()), 1);
  other.meet();
  must(send.wait(patience));
  send_pattern(endpoint, 8, 2);
  other.await();
}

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

void must_leak_in_no_order(const std::function<void(const std::array<int, 4>&)>& destroy_in) {
  std::array order{0, 1, 2, 3};
  destroy_in(order);  // Whatever is set up once for the process is set up here.
  const Resources before = Resources::now();
  while (std::ranges::next_permutation(order).found) destroy_in(order);
  const Resources after = Resources::now();
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_EQ(after.shared_mappings, before.shared_mappings);
  EXPECT_LT(after.heap_blocks, before.heap_blocks + 10);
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
