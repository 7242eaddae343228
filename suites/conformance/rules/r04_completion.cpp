// R4 Completion: what a result promises about memory.
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

CONFORMANCE(R4, TheSourceMayBeReusedOnceASendEnds, reliable()) {
  const Peer peer([](Side& other) {
    Endpoint endpoint = other.connect();
    for (const std::size_t size : typical_sizes(endpoint)) {
      const Area area(size, 1);
      must(endpoint.send(area.block(), patience, 1));
      area.fill(2);
      must(started(endpoint.prepare_send(area.block()), 2).wait(patience));
      area.fill(3);
      other.await();
    }
  });
  Endpoint endpoint = peer.accept();
  for (const std::size_t size : typical_sizes(endpoint)) {
    sleep_for(moment / 2);  // Lets a send that ends too early have its source overwritten.
    receive_pattern(endpoint, size, 1);
    receive_pattern(endpoint, size, 2);
    peer.signal();
  }
}

CONFORMANCE(R4, EveryBlockIsInPlaceOnceAReceiveEnds, reliable().all_waits()) {
  static constexpr std::size_t size = 2 * mib;
  static constexpr Seed rounds = 3;
  const Peer peer([](Side& other) {
    const Area area(size);
    Endpoint endpoint = other.connect();
    for (Seed seed = 1; seed <= rounds; ++seed) {
      area.fill(seed);
      must(endpoint.send(area.split(4, seed), patience, seed));
    }
    other.await();
  });
  const Area area(size);
  Endpoint endpoint = peer.accept();
  Request receive = endpoint.prepare_recv(area.split(16, 9));
  for (Seed seed = 1; seed <= rounds; ++seed) {
    must(receive.start());
    const Result result = must(receive.wait(patience));
    area.must_hold(seed, size - 64, 64, size - 64);  // The end first: a copy that is still running gets there last.
    must_be_pattern(result, area, size, seed);
  }
  peer.signal();
}

CONFORMANCE(R4, WritesHaveTakenEffectAfterFlush, one_sided()) {
  const Peer peer([](Side& other) {
    const Area target(2 * mib);
    const Endpoint endpoint = other.connect(listing(target));
    for (const std::size_t size : typical_sizes(endpoint)) {
      for (const Seed seed : {1U, 2U}) {
        other.await();
        target.must_hold(seed, 3, size);
        target.must_hold(blank, 0, 3);
        target.must_hold(blank, 3 + size, 64);
        other.signal();
      }
    }
  });
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  EXPECT_EQ(remote.size(), 2 * mib);
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area source(size, 1);
    EXPECT_EQ(must(remote.write(3, source.block(), patience)).bytes, size);
    source.fill(2);
    must(endpoint.flush(patience));
    peer.meet();
    EXPECT_EQ(must(started(remote.prepare_write(3, source.split(5, 1))).wait(patience)).bytes, size);
    source.fill(3);
    must(endpoint.flush(patience));
    peer.meet();
  }
}

CONFORMANCE(R4, EveryBlockIsInPlaceOnceAReadEnds, one_sided()) {
  const Peer peer([](Side& other) {
    const Area target(2 * mib, 1);
    const Endpoint endpoint = other.connect(listing(target, Access::read));
    other.await();
  });
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  for (const std::size_t size : typical_sizes(endpoint)) {
    const Area area(size + 8);
    EXPECT_EQ(must(remote.read(5, area.block(0, size), patience)).bytes, size);
    area.must_hold(1, 0, size, 5);
    Request read = remote.prepare_read(77, area.split(6, 1, size));
    must(read.start_prefix(size / 2));
    EXPECT_EQ(must(read.wait(patience)).bytes, size / 2);
    area.must_hold(1, 0, size / 2, 77);
    area.must_hold(1, size / 2, size - size / 2, 5 + size / 2);
    must(read.start());
    must(read.wait(patience));
    area.must_hold(1, 0, size, 77);
    area.must_hold(blank, size);
  }
  peer.signal();
}

CONFORMANCE(R4, AnAtomicIsAppliedAndGivesTheOldValue, one_sided().with(Feature::atomics)) {
  static constexpr std::uint64_t wide = 0x0123456789abcdef;
  const Peer peer([](Side& other) {
    const Area target(24);
    const Endpoint endpoint = other.connect(listing(target));
    other.await();
    EXPECT_EQ(target.word(0), 0U);
    EXPECT_EQ(target.word(8), 72U);
    EXPECT_EQ(target.word(16), 0U);
  });
  Endpoint endpoint = peer.accept();
  const Remote remote = endpoint.remote(0);
  const auto apply = [&](AtomicOp op) { return must(remote.atomic(8, op, patience)).previous; };
  EXPECT_EQ(apply(AtomicOp::add(5)), 0U);
  EXPECT_EQ(apply(AtomicOp::add(UINT64_MAX)), 5U);
  EXPECT_EQ(apply(AtomicOp::swap(wide)), 4U);
  EXPECT_EQ(apply(AtomicOp::compare_swap(wide & UINT32_MAX, 1)), wide);
  EXPECT_EQ(apply(AtomicOp::compare_swap(wide, 42)), wide);
  Request add = remote.prepare_atomic(8, AtomicOp::add(10));
  for (const std::uint64_t before : {42U, 52U, 62U}) {
    must(add.start());
    EXPECT_EQ(must(add.wait(patience)).previous, before);
  }
  peer.signal();
}

CONFORMANCE(R4, AtomicsFromSeveralPeersLoseNoUpdate, one_sided().with(Feature::atomics)) {
  static constexpr std::uint64_t each = 300;
  const auto adder = [](Side& other) {
    Endpoint endpoint = other.connect();
    const Remote remote = endpoint.remote(0);
    other.await();
    for (std::uint64_t i = 0; i < each; ++i) must(remote.atomic(0, AtomicOp::add(1), patience));
    other.signal();
  };
  const Area counter(8);
  const Peer first(adder);
  const Peer second(adder);
  const Endpoint to_first = first.accept(listing(counter));
  const Endpoint to_second = second.accept(listing(counter));
  first.signal();
  second.meet();
  first.await();
  EXPECT_EQ(counter.word(0), 2 * each);
}

}  // namespace
}  // namespace hetcomm::conformance
