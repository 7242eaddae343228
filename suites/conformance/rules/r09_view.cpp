// R9 Passive target: `Remote::view` shows the target's buffer itself, and only to read.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/faults.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

Scope mapping() { return one_sided().with(Feature::direct_access).any_memory(); }

bool shows(std::span<const std::byte> view, Seed seed, std::size_t size) {
  return view.size() == size && std::memcmp(view.data(), pattern(seed, size).data(), size) == 0;
}

CONFORMANCE(R9, AViewShowsTheTargetsStoresAndTakesNone, mapping()) {
  static constexpr std::size_t size = 5000;
  const Peer peer([](Side& other) {
    const Area target(size, 1);
    Options chosen = listing(target, Access::read);
    chosen.buffers.push_back({target.buffer(), Access::read_write});
    const Endpoint endpoint = other.connect(chosen);
    other.await();
    target.fill(2);
    other.meet();
    target.must_hold(3);
  });
  Endpoint endpoint = peer.accept();
  const std::array remotes{endpoint.remote(0), endpoint.remote(1)};
  const std::array views{remotes[0].view(), remotes[1].view()};
  const auto must_show = [&](Seed seed) {
    for (const auto view : views) must_hold(shows(view, seed, size), "a view is the buffer");
  };
  must_show(1);
  peer.meet();
  must_show(2);
  for (const auto view : views) {
    EXPECT_TRUE(a_store_faults(&view.front()));
    EXPECT_TRUE(a_store_faults(&view.back()));
  }
  EXPECT_EQ(remotes[0].view().data(), views[0].data());
  EXPECT_FALSE(a_store_faults(remotes[1].direct().data()));
  must(remotes[1].write(0, pattern(3, size), patience));
  must_show(3);
  peer.signal();
}

CONFORMANCE(R9, AViewIsEmptyWithoutTheRightOrAMapping, one_sided().any_memory()) {
  const Area allocated(64, 1, host_memory());
  const Area wrapped(64, 1, heap_memory());
  Pair pair = make_pair();
  const auto has_view = [&](const Area& target, Access access) {
    return !pair.connected.attach(pair.accepted.expose(target.buffer(), access)).view().empty();
  };
  EXPECT_EQ(has_view(allocated, Access::read), pair.connected.capabilities().has(Feature::direct_access));
  EXPECT_FALSE(has_view(allocated, Access::none));
  EXPECT_FALSE(has_view(allocated, Access::write));
  EXPECT_FALSE(has_view(wrapped, Access::read));
  EXPECT_TRUE(Remote().view().empty());
}

CONFORMANCE(R9, AViewLastsAsLongAsACopyOfItsRemote, mapping()) {
  Peer peer([](Side& other) {
    const Area target(2 * mib, 1);
    const Endpoint endpoint = other.connect(listing(target, Access::read));
    other.await();
  });
  Endpoint endpoint = peer.accept();
  Remote remote = endpoint.remote(0);
  const Remote copy = remote;
  const std::span<const std::byte> view = remote.view();
  remote = {};
  peer.signal();
  peer.join();
  must(endpoint.recv({}, patience), Status::closed);
  sleep_for(moment);
  endpoint = {};
  EXPECT_TRUE(shows(view, 1, 2 * mib));
  EXPECT_TRUE(a_store_faults(view.data()));
  EXPECT_EQ(copy.size(), view.size());
}

}  // namespace
}  // namespace hetcomm::conformance
