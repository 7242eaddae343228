// R1 Matching: the k-th reliable message goes to the k-th receive, whatever its size and its blocks.
#include <set>

#include "support/resources.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::size_t largest_threshold = 2 * mib;

// A transport changes its method at some power of two, or at what a cache line holds beside a header.
std::set<std::size_t> threshold_sizes(const Endpoint& endpoint) {
  const std::size_t limit = at_most(largest_threshold + 1, endpoint);
  std::set<std::size_t> sizes{47, 48, 49, limit};
  for (std::size_t power = 1; power <= largest_threshold; power *= 2) sizes.insert({power - 1, power, power + 1});
  sizes.erase(sizes.upper_bound(limit), sizes.end());
  return sizes;
}

CONFORMANCE(R1, OneByteEitherSideOfEveryThreshold, both_deliveries()) {
  const Peer peer([](Side& other) {
    const Area area(largest_threshold + 2);
    Endpoint endpoint = other.connect();
    Seed seed = 0;
    for (const std::size_t size : threshold_sizes(endpoint)) {
      for (int way = 0; way < 2; ++way) {
        area.fill(++seed, 1, size);
        other.await();
        must(endpoint.send(area.block(1, size), patience, seed));
      }
    }
    other.await();
  });
  const Area area(largest_threshold + 65);
  Endpoint endpoint = peer.accept();
  Request request = endpoint.prepare_recv(area.block());
  Seed seed = 0;
  for (const std::size_t size : threshold_sizes(endpoint)) {
    peer.signal();
    must_be_pattern(endpoint.recv(area.block(), patience), area, size, ++seed);
    must(request.start());
    peer.signal();
    must_be_pattern(request.wait(patience), area, size, ++seed);
    area.must_hold(blank, size, 64);
  }
  peer.signal();
}

constexpr Seed stream_length = 300;
std::size_t stream_size(Seed seed) {
  return seed % 29 == 0 ? 200 * kib + seed : seed * seed % (seed % 3 == 0 ? 9000 : 70);
}

CONFORMANCE(R1, MessagesOfMixedSizesKeepTheirOrder, reliable().all_waits()) {
  const Peer peer([](Side& other) {
    const Area area(256 * kib);
    Endpoint endpoint = other.connect();
    for (Seed seed = 1; seed <= stream_length; ++seed) {
      area.fill(seed, 0, stream_size(seed));
      must(endpoint.send(area.block(0, stream_size(seed)), patience, seed));
    }
    other.await();
  });
  const Area area(256 * kib);
  Endpoint endpoint = peer.accept();
  for (Seed seed = 1; seed <= stream_length; ++seed) {
    must_be_pattern(endpoint.recv(area.block(), patience), area, stream_size(seed), seed);
  }
  peer.signal();
}

CONFORMANCE(R1, RequestsMatchInStartOrderAndBlockingCallsQueueBehind, reliable()) {
  static constexpr std::array<std::size_t, 6> sizes{300 * kib, 8, 5000, 0, mib, 40};
  const Peer peer([](Side& other) {
    std::deque<Area> areas;
    Endpoint endpoint = other.connect();
    std::vector<Request> sends;
    sends.reserve(sizes.size());
    for (Seed i = 0; i < sizes.size(); ++i) {
      sends.push_back(started(endpoint.prepare_send(areas.emplace_back(sizes[i], i + 1).block()), i + 1));
    }
    send_pattern(endpoint, 16, 99);
    for (Request& send : sends) must(send.wait(patience));
    other.await();
  });
  std::deque<Area> areas;
  Endpoint endpoint = peer.accept();
  std::vector<Request> receives(sizes.size());
  for (Request& receive : receives) receive = started(endpoint.prepare_recv(areas.emplace_back(mib).block()));
  receive_pattern(endpoint, 16, 99);
  for (Seed i = sizes.size(); i-- > 0;) must_be_pattern(receives[i].wait(patience), areas[i], sizes[i], i + 1);
  peer.signal();
}

CONFORMANCE(R1, BlockBoundariesNeedNotAgree, both_deliveries()) {
  static constexpr std::array<std::pair<std::size_t, std::size_t>, 4> counts{
      {{1, 7}, {16, 1}, {3, 5}, {max_blocks, max_blocks}}};
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      const Area area(size, 5);
      for (const auto& [sent, received] : counts) {
        other.await();
        must(endpoint.send(area.split(sent, 1), patience, 5));
      }
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area area(size);
    for (const auto& [sent, received] : counts) {
      area.fill(blank);
      Request request = started(endpoint.prepare_recv(area.split(received, 2)));
      peer.signal();
      must_be_pattern(request.wait(patience), area, size, 5);
    }
  }
  peer.signal();
}

CONFORMANCE(R1, BlocksMayLieAnywhereAndMixKinds, natural()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      const Bytes header = pattern(3, 4);
      const Area body(2 * size);
      body.fill(3, size, size / 2, header.size());
      body.fill(3, 0, size - size / 2, header.size() + size / 2);
      other.await();
      must(endpoint.send({header, body.block(size, size / 2), Block(), body.block(0, size - size / 2)}, patience));
    }
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    Bytes header(5);
    const Area body(size + 8);
    peer.signal();
    EXPECT_EQ(must(endpoint.recv({header, body.block(size, 2), body.block(1, size - 3)}, patience)).bytes, size + 4);
    EXPECT_TRUE(header == pattern(3, 5));
    body.must_hold(3, size, 2, 5);
    body.must_hold(3, 1, size - 3, 7);
    body.must_hold(blank, 0, 1);
    body.must_hold(blank, size - 2, 2);
    body.must_hold(blank, size + 2);
  }
  peer.signal();
}

CONFORMANCE(R1, EmptyMessagesCarryTheirNotes, both_deliveries().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    must(endpoint.send({}, patience, UINT32_MAX));
    must(endpoint.send(Block(), patience));
    must(started(endpoint.prepare_send({Block(), Block()}), 3).wait(patience));
    other.await();
  });
  Endpoint endpoint = peer.accept();
  for (const std::uint32_t note : {UINT32_MAX, 0U, 3U}) {
    const Result result = must(endpoint.recv({}, patience));
    EXPECT_EQ(result.note, note);
    EXPECT_EQ(result.bytes, 0U);
  }
  peer.signal();
}

CONFORMANCE(R1, APersistentRequestMovesAnyPrefix, natural()) {
  static constexpr auto prefixes_of = [](const Area& area) {
    return std::array<std::size_t, 5>{area.size(), 0, 1, area.size() * 3 / 7, area.size()};
  };
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area area(at_most(30000, endpoint), 4);
    Request send = endpoint.prepare_send(area.split(4, 1));
    must(send.start_prefix(area.size() + 1), Status::invalid_argument);
    for (const std::size_t prefix : prefixes_of(area)) {
      must(send.start_prefix(prefix, 4));
      EXPECT_EQ(must(send.wait(patience)).bytes, prefix);
      other.await();
    }
  });
  Endpoint endpoint = peer.accept();
  const Area area(at_most(30000, endpoint));
  Request receive = endpoint.prepare_recv(area.split(3, 2));
  for (const std::size_t prefix : prefixes_of(area)) {
    area.fill(blank);
    must(receive.start());
    must_be_pattern(receive.wait(patience), area, prefix, 4);
    area.must_hold(blank, prefix);
    peer.signal();
  }
}

CONFORMANCE(R1, BeyondDepthIsBusyWithNoEffect, natural().any_memory()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const Seed note : {1U, 2U, 3U, 4U}) EXPECT_EQ(must(endpoint.recv({}, patience)).note, note);
    other.signal();
  });
  Options shallow = options();
  shallow.depth = 3;
  Endpoint endpoint = peer.accept(shallow);
  Request first = started(endpoint.prepare_send({}), 1);
  must(first.start(8), Status::busy);
  const Request second = started(endpoint.prepare_send({}), 2);
  const Request receive = started(endpoint.prepare_recv({}));
  Request extra = endpoint.prepare_send({});
  must(extra.start(9), Status::busy);
  must(extra.wait(0s), Status::invalid_argument);
  must(endpoint.send({}, patience, 3));
  must(first.wait(patience));
  must(extra.start(4));
  must(extra.wait(patience));
  peer.await();
}

CONFORMANCE(R1, TheGreatestDepthCanBeFilled, reliable()) {
  static constexpr Seed depth = 4096;
  static constexpr Seed stretch = 256;  // An emulated device may take longer than `patience` to start them all.
  static constexpr std::size_t size = 100;
  static constexpr auto deep = [] { return usable({.delivery = Delivery::reliable, .depth = depth}); };
  const Peer peer([](Side& other) {
    const Area area(depth * size, 1);
    Endpoint endpoint = other.connect(deep());
    std::vector<Request> sends(depth);
    for (Seed i = 0; i < depth; ++i) {
      sends[i] = started(endpoint.prepare_send(area.block(i * size, size)), i);
      if ((i + 1) % stretch == 0) other.signal();
    }
    for (Request& send : sends) must(send.wait(patience));
    other.await();
  });
  const Area area(depth * size);
  Endpoint endpoint = peer.accept(deep());
  for (Seed i = 0; i < depth; i += stretch) peer.await();
  std::vector<Request> receives(depth);
  for (Seed i = 0; i < depth; ++i) receives[i] = started(endpoint.prepare_recv(area.block(i * size, size)));
  for (Seed i = 0; i < depth; ++i) ASSERT_EQ(must(receives[i].wait(patience)).note, i);
  area.must_hold(1);
  peer.signal();
}

// Calls `visit(offset, size)` for the bytes around every multiple of a MiB, where a count or a piece would go wrong.
void for_samples(std::size_t size, const std::function<void(std::size_t, std::size_t)>& visit) {
  constexpr std::size_t reach = 2 * kib;
  for (std::size_t middle = 0; middle < size; middle += mib) {
    const std::size_t begin = middle - std::min(middle, reach);
    visit(begin, std::min(middle + reach, size) - begin);
  }
}

// Lengths that overflow a signed and an unsigned 32-bit count. Touching this much memory can take minutes.
CONFORMANCE(R1, MessagesOver2And4GiBArriveWhole, reliable().in(Tier::slow)) {
  static constexpr std::array<std::size_t, 2> sizes{2048 * mib + 1, 4096 * mib + 1};
  static constexpr auto long_enough = 4min;
  require_memory(2 * sizes[1] + 512 * mib);
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    const Area area(sizes[1]);
    for_samples(sizes[1], [&](std::size_t at, std::size_t size) { area.fill(1, at, size, at); });
    must(endpoint.send(area.block(1, sizes[0]), long_enough));
    must(endpoint.send(area.block(0, sizes[1]), long_enough));
    must(endpoint.recv({}, long_enough), Status::closed);
  });
  Endpoint endpoint = peer.accept();
  const Area area(sizes[1]);
  EXPECT_EQ(must(endpoint.recv(area.block(), long_enough)).bytes, sizes[0]);
  for_samples(sizes[0] + 1, [&](std::size_t at, std::size_t size) {
    const std::size_t from = std::max<std::size_t>(at, 1);
    area.must_hold(1, from - 1, at + size - from, from);
  });
  area.must_hold(blank, sizes[0], kib);
  EXPECT_EQ(must(started(endpoint.prepare_recv(area.block())).wait(long_enough)).bytes, sizes[1]);
  for_samples(sizes[1], [&](std::size_t at, std::size_t size) { area.must_hold(1, at, size, at); });
}

}  // namespace
}  // namespace hetcomm::conformance
