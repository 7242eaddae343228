// Staging on the transports of one host, and what is particular to them.
#include <sys/resource.h>

#include "tests/devices/staging.hpp"

namespace hetcomm::test {
namespace {

INSTANTIATE_TEST_SUITE_P(Local, Staging, testing::Values("thread", "shm", "tcp"));
INSTANTIATE_TEST_SUITE_P(Local, Unstaged, testing::Values("thread"));

TEST(Pinning, RequestsThatComeAndGoUseTheSameMemory) {
  const Buffer memory = Buffer::allocate(4 * mib, isolated);
  Pair pair("tcp");
  const auto prepare_some = [&] {
    std::vector<Request> requests;
    for (std::size_t size = 1; size <= memory.size(); size *= 2) {
      requests.push_back(pair.near.prepare_send(memory.block(0, size)));
    }
    return simulator::take_counts().pins;
  };
  EXPECT_GT(prepare_some(), 0U);
  for (int again = 0; again < 3; ++again) EXPECT_EQ(prepare_some(), 0U);
}

TEST(Pinning, ATransferThatGetsNoMemoryFailsAlone) {
  const Buffer from = filled(mib, isolated, 1);
  const Buffer to = Buffer::allocate(mib);
  Pair pair("shm");
  // Shareable memory takes a descriptor.
  rlimit files{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &files), 0);
  const rlimit none{0, files.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  const Status sent = pair.near.send(from, patience).status;
  const Status received = pair.far.recv(from, patience).status;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &files), 0);
  EXPECT_EQ(sent, Status::failed);
  EXPECT_EQ(received, Status::failed);
  EXPECT_TRUE(pair.move(from, to).received);
  EXPECT_TRUE(holds(to, 1));
}

TEST(Loans, HostBlocksOfAnySizeGoWithTheDevices) {
  for (const std::size_t size : {100 * kib, std::size_t{100}}) {
    std::vector<std::byte> plain(size);
    fill(plain, 1);
    const std::array to{Buffer::allocate(mib, reachable), Buffer::allocate(size), Buffer::allocate(mib, reachable)};
    const auto [sent, received] =
        Pair("thread").move({filled(mib, reachable, 2), plain, filled(mib, {}, 3)}, {to[0], to[1], to[2]});
    EXPECT_EQ(received.route, size == 100 ? Route::mapped : Route::staged);
    EXPECT_EQ(sent.route, received.route);
    EXPECT_TRUE(holds(to[0], 2) && holds(to[1], 1) && holds(to[2], 3));
  }
}

TEST(Loans, AClaimedBlockGoesWithADevicesInEitherOrder) {
  const Buffer body = filled(mib, isolated, 1);
  const Buffer to = Buffer::allocate(64 + mib);
  std::array<std::byte, 64> own{};
  Pair pair("shm");
  for (const bool leads : {true, false}) {
    Request receive = started(pair.far.prepare_recv(to));
    const Block header = pair.near.claim(own);
    ASSERT_NE(header.bytes().data(), own.data());
    fill(header, 2);
    ASSERT_TRUE(leads ? pair.near.send({header, body}, patience) : pair.near.send({body, header}, patience));
    ASSERT_TRUE(receive.wait(patience));
    EXPECT_TRUE(holds(to.block(leads ? 0 : mib, 64), 2) && holds(to.block(leads ? 64 : 0, mib), 1));
  }
}

TEST(Loans, OneArrivesAfterTheSidesHaveLostCountOfTheMessages) {
  constexpr std::size_t beyond_saving = 65 * mib;
  const auto untouched = std::make_unique_for_overwrite<std::byte[]>(beyond_saving);
  Pair pair("shm");
  Request send = started(pair.near.prepare_send(Block(untouched.get(), beyond_saving)));
  std::array<std::byte, 8> too_short{};
  ASSERT_EQ(pair.far.recv(too_short, 10ms).status, Status::truncated);
  ASSERT_TRUE(send.cancel());
  const Buffer to = Buffer::allocate(mib);
  EXPECT_TRUE(pair.move(filled(mib, isolated, 1), to).received);
  EXPECT_TRUE(holds(to, 1));
}

TEST(RequiringUnstaged, SetUpFailsWhereEverythingIsStaged) {
  EXPECT_THAT([] { Pair("tcp", unstaged); }, throws(Status::unsupported, "'unstaged'"));
  EXPECT_THAT([] { Pair("shm", {.delivery = Delivery::unreliable, .require = {Feature::unstaged}}); },
              throws(Status::unsupported, "'unstaged'"));
}

TEST(RequiringUnstaged, EvenAShortMessageStaysOnTheDevice) {
  const Buffer to = Buffer::allocate(8, reachable);
  const auto [sent, received] = Pair("thread", unstaged).move(filled(8, reachable, 1), to);
  EXPECT_EQ(sent.route, Route::mapped);
  EXPECT_EQ(received.route, Route::mapped);
  EXPECT_TRUE(holds(to, 1));
}

TEST(RequiringUnstaged, ARequestGoesOnAfterAnEmptyPrefix) {
  const Buffer to = Buffer::allocate(mib, reachable);
  Pair pair("thread", unstaged);
  Request send = pair.near.prepare_send(filled(mib, reachable, 1));
  ASSERT_EQ(send.start_prefix(0), Status::ok);
  ASSERT_TRUE(pair.finish(send, started(pair.far.prepare_recv(to))).sent);
  ASSERT_EQ(send.start(), Status::ok);
  EXPECT_EQ(pair.finish(send, started(pair.far.prepare_recv(to))).received.route, Route::mapped);
  EXPECT_TRUE(holds(to, 1));
}

TEST(RequiringUnstaged, AReceiveLeavesALoanThatItsDeviceCannotReach) {
  Pair pair("thread", unstaged);
  Request send = started(pair.near.prepare_send(filled(mib, isolated, 1)));
  EXPECT_EQ(pair.far.recv(Buffer::allocate(mib, reachable), patience).status, Status::unsupported);
  const Buffer to = Buffer::allocate(mib);
  EXPECT_EQ(pair.finish(send, started(pair.far.prepare_recv(to))).received.route, Route::mapped);
  EXPECT_TRUE(holds(to, 1));
}

TEST(RequiringUnstaged, AReceiveFailsIfTheNextHasItsOwnMessageAlready) {
  const Buffer first = filled(mib, reachable, 9);
  const Buffer second = Buffer::allocate(16 * kib);
  Pair pair("thread", unstaged);
  Request receive = started(pair.far.prepare_recv(first));
  Request next = started(pair.far.prepare_recv(second));
  ASSERT_TRUE(pair.near.send(Block("short", 6), patience));
  ASSERT_EQ(pair.near.send(filled(16 * kib, {}, 1), patience).route, Route::mapped);
  EXPECT_EQ(receive.wait(patience).status, Status::failed);
  EXPECT_TRUE(next.wait(patience));
  EXPECT_TRUE(holds(first, 9) && holds(second, 1));
}

TEST(RequiringUnstaged, OnlyThePeersDeviceGetsAtExposedMemory) {
  const Buffer target = Buffer::allocate(mib, reachable);
  Pair pair("thread", unstaged);
  const Remote remote = pair.near.attach(pair.far.expose(target, Access::read_write));
  EXPECT_EQ(remote.write(0, filled(mib, reachable, 1), patience).route, Route::mapped);
  EXPECT_EQ(remote.write(0, filled(mib, {}, 2), patience).status, Status::unsupported);
  EXPECT_EQ(remote.atomic(0, AtomicOp::add(1), patience).status, Status::unsupported);
  EXPECT_TRUE(holds(target, 1));

  Pair apart("shm", unstaged);
  EXPECT_THAT([&] { (void)apart.far.expose(Buffer::allocate(8, isolated), Access::read); },
              throws(Status::unsupported, "Options::require"));
}

}  // namespace
}  // namespace hetcomm::test
