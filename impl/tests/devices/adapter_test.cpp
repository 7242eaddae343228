// A network adapter and device memory. ci/test-rdma runs the cases on verbs, in its guest.
#include "tests/devices/staging.hpp"

namespace hetcomm::test {
namespace {

constexpr const char* libfabric = "ofi://127.0.0.1:0?provider=tcp&hmem=1";
constexpr const char* verbs = "verbs://127.0.0.1:0";

Route route_for(const Memory& memory) { return memory.match == reachable.match ? Route::direct : Route::staged; }

/// Unless an end can stage the message `whole`, both stage it if either must.
void check_messages(const std::string& address, bool whole) {
  Pair pair(address);
  for (const Memory& source : {reachable, isolated}) {
    for (const Memory& target : {reachable, isolated}) {
      SCOPED_TRACE(testing::Message() << source.match << " to " << target.match);
      const Buffer from = filled(mib, source, 1);
      const Buffer to = Buffer::allocate(mib, target);
      simulator::take_counts();
      const auto [sent, received] = pair.move(from, to);
      const simulator::Counts counts = simulator::take_counts();
      const bool in_packets = !whole && source.match != target.match;
      EXPECT_EQ(sent.route, in_packets ? Route::staged : route_for(source));
      EXPECT_EQ(received.route, in_packets ? Route::staged : route_for(target));
      EXPECT_EQ(counts.from_device, sent.route == Route::direct ? 0 : mib);
      EXPECT_EQ(counts.to_device, received.route == Route::direct ? 0 : mib);
      EXPECT_TRUE(holds(to, 1));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Libfabric, Staging, testing::Values(libfabric));
INSTANTIATE_TEST_SUITE_P(Libfabric, Unstaged, testing::Values(libfabric));
INSTANTIATE_TEST_SUITE_P(Verbs, Staging, testing::Values(verbs));
INSTANTIATE_TEST_SUITE_P(Verbs, Unstaged, testing::Values(verbs));

TEST(Libfabric, ALongMessageGoesStraightBetweenDevices) { check_messages(libfabric, true); }

TEST(Libfabric, UnstagedCannotBeRequiredWithoutAskingForDeviceMemory) {
  EXPECT_THAT([] { Pair("ofi://127.0.0.1:0?provider=tcp", unstaged); }, throws(Status::unsupported, "'unstaged'"));
}

TEST(Libfabric, CopiesOfAWithdrawnMessageDoNotLandOnADirectOne) {
  const Buffer to = Buffer::allocate(8 * mib, reachable);
  const Buffer second = filled(2 * mib, reachable, 2);
  const std::vector<std::byte> first(to.size());
  Pair pair(libfabric);
  Request receive = started(pair.far.prepare_recv(to));
  Request send = started(pair.near.prepare_send(first));
  // One copy then ends only when the ring is full, and the others are left running.
  simulator::set_conditions({.delay = 1h});
  simulator::take_counts();
  while (simulator::take_counts().to_device == 0) {
    ASSERT_EQ(wait_any(std::array{&send, &receive}, 0s).result.status, Status::timed_out);
  }
  simulator::set_conditions({});
  ASSERT_TRUE(send.cancel());
  EXPECT_EQ(pair.finish(started(pair.near.prepare_send(second)), receive).received.route, Route::direct);
  EXPECT_TRUE(holds(to.block(0, second.size()), 2));
}

TEST(Libfabric, AnOfferFromADeviceThatIsAbandonedAndThenRefusedStillArrives) {
  Pair pair("ofi://127.0.0.1:0?provider=tcp");
  {
    Request send = pair.near.prepare_send(filled(mib, reachable, 1));
    ASSERT_EQ(send.start(), Status::ok);
    ASSERT_FALSE(send.cancel());
  }
  auto sender = std::async(std::launch::async, [&] { return pair.near.recv({}, patience); });
  std::vector<std::byte> to(mib);
  EXPECT_TRUE(pair.far.recv(to, patience));
  EXPECT_TRUE(holds(to, 1));
  EXPECT_TRUE(pair.far.send({}, patience));
  EXPECT_TRUE(sender.get());
}

TEST(Verbs, ALongMessageGoesStraightBetweenDevices) { check_messages(verbs, false); }

TEST(Verbs, AccessesGoStraightBetweenDevicesOrElseThroughTheTargetsThread) {
  Pair pair(verbs);
  for (const Memory& memory : {reachable, isolated}) {
    const Buffer target = Buffer::allocate(100 * kib, memory);
    const Remote remote = pair.near.attach(pair.far.expose(target, Access::read_write));
    for (const std::size_t size : {std::size_t{8}, target.size()}) {
      const Buffer back = Buffer::allocate(size, reachable);
      EXPECT_EQ(remote.write(0, filled(size, reachable, 1), patience).route, route_for(memory));
      EXPECT_EQ(pair.near.flush(patience), Status::ok);
      EXPECT_EQ(remote.read(0, back, patience).route, route_for(memory));
      EXPECT_TRUE(holds(target.block(0, size), 1) && holds(back, 1));
    }
  }
}

}  // namespace
}  // namespace hetcomm::test
