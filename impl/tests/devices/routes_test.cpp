// Which way the bytes go, and what a failure does: on the kind "simulated", and on the stand-in for CUDA and HIP.
#include "gpu/transfers.hpp"
#include "tests/devices/failures.hpp"
#include "tests/devices/simulator.hpp"

extern const char* const tested_kind;

namespace hetcomm::test {
namespace {

const Memory device{tested_kind};
constexpr Memory host;

class Devices : public testing::Test {
  void SetUp() override { simulator::take_counts(); }
  void TearDown() override {
    simulator::set_conditions({});
    EXPECT_TRUE(comes_true([] { return simulator::take_counts().live == 0; }))
        << "something was not freed, closed or unpinned";
  }
};

/// Both ways count, so it says whether any of the message went through the host.
std::size_t through_host(const simulator::Counts& counts) { return counts.to_device + counts.from_device; }

TEST_F(Devices, TheirAddressesFaultAndTheirMemoryStartsZeroed) {
  const Buffer buffer = Buffer::allocate(64, device);
  EXPECT_TRUE(buffer.bytes().empty());
  EXPECT_DEATH(*static_cast<volatile char*>(device_pointer(buffer)) = 1, "");
  std::array<std::uint8_t, 64> found{1};
  ASSERT_EQ(copy(found, buffer), Status::ok);
  EXPECT_THAT(found, testing::Each(0));
}

TEST_F(Devices, BetweenThreadsAMessageStaysOnTheDevice) {
  const Buffer from = filled(mib, device, 1);
  const Buffer to = Buffer::allocate(mib, device);
  Pair pair("thread");
  simulator::take_counts();
  const auto [sent, received] = pair.move(from, to);
  EXPECT_EQ(sent.route, Route::mapped);
  EXPECT_EQ(received.route, Route::mapped);
  const simulator::Counts counts = simulator::take_counts();
  EXPECT_EQ(counts.between_devices, mib);
  EXPECT_EQ(through_host(counts), 0U);
  EXPECT_LE(counts.pinned, 256 * kib);
  EXPECT_TRUE(holds(to, 1));
}

TEST_F(Devices, BetweenProcessesAMessageStaysOnTheDeviceButForItsHostBlock) {
  between_processes(
      [](Endpoint& endpoint) {
        const Buffer body = Buffer::allocate(mib, device);
        std::array<char, 6> header{};
        EXPECT_EQ(endpoint.recv({header, body}, patience).route, Route::mapped);
        const simulator::Counts counts = simulator::take_counts();
        EXPECT_EQ(counts.between_devices, mib);
        EXPECT_EQ(through_host(counts), 0U);
        EXPECT_STREQ(header.data(), "frame");
        EXPECT_TRUE(holds(body, 1));
      },
      [](Endpoint& endpoint) {
        const Buffer whole = Buffer::allocate(2 * mib, device);
        fill(whole.block(100, mib), 1);
        simulator::take_counts();
        EXPECT_EQ(endpoint.send({Block("frame", 6), whole.block(100, mib)}, patience).route, Route::mapped);
        EXPECT_EQ(through_host(simulator::take_counts()), 0U);
      });
}

TEST_F(Devices, FreedMemoryIsKeptUntilThePeerHasClosedIt) {
  between_processes(
      [](Endpoint& endpoint) {
        const Buffer to = Buffer::allocate(mib, device);
        ASSERT_TRUE(endpoint.recv(to, patience));
        const std::size_t with_import = simulator::take_counts().live;
        ASSERT_TRUE(endpoint.recv({}, patience));
        EXPECT_EQ(simulator::take_counts().live, with_import - 1);
      },
      [](Endpoint& endpoint) {
        std::optional from = Buffer::allocate(mib, device);
        ASSERT_TRUE(endpoint.send(*from, patience));
        const std::size_t before = simulator::take_counts().live;
        from.reset();
        EXPECT_EQ(simulator::take_counts().live, before);
        for (int turn = 0; turn < 3000 && simulator::take_counts().live == before; ++turn)
          (void)endpoint.recv({}, 10ms);
        EXPECT_EQ(simulator::take_counts().live, before - 1);
        ASSERT_TRUE(endpoint.send({}, patience));
      });
}

TEST_F(Devices, FreedMemoryIsKeptWhileARemoteHasItOpen) {
  between_processes(
      [](Endpoint& endpoint) {
        Token token;
        ASSERT_TRUE(endpoint.recv(Block::of(token), patience));
        std::optional remote = endpoint.attach(token);
        EXPECT_EQ(remote->write(0, filled(mib, device, 1), patience).route, Route::mapped);
        ASSERT_TRUE(endpoint.send({}, patience));
        ASSERT_TRUE(endpoint.recv({}, patience));
        remote.reset();
        while (endpoint.recv({}, 10ms).status == Status::timed_out) {
        }
      },
      [](Endpoint& endpoint) {
        std::optional target = Buffer::allocate(mib, device);
        const Token token = endpoint.expose(*target, Access::read_write);
        ASSERT_TRUE(endpoint.send(Block::of(token), patience));
        ASSERT_TRUE(endpoint.recv({}, patience));
        const std::size_t before = simulator::take_counts().live;
        endpoint.withdraw(token);
        target.reset();
        for (int turn = 0; turn < 50; ++turn) (void)endpoint.recv({}, 10ms);
        EXPECT_EQ(simulator::take_counts().live, before);
        ASSERT_TRUE(endpoint.send({}, patience));
        for (int turn = 0; turn < 3000 && simulator::take_counts().live == before; ++turn)
          (void)endpoint.recv({}, 10ms);
        EXPECT_EQ(simulator::take_counts().live, before - 1);
        ASSERT_TRUE(endpoint.send({}, patience));
      });
}

TEST_F(Devices, AClaimNeverTradesTheirMemoryForTheHosts) {
  Pair pair("thread");
  const Buffer landing = Buffer::allocate(mib);
  Request receive = pair.far.prepare_recv(landing);
  ASSERT_EQ(receive.start(), Status::ok);
  EXPECT_TRUE(pair.near.claim(Buffer::allocate(mib, device)).bytes().empty());
  const Buffer own = Buffer::allocate(mib);
  fill(pair.near.claim(own), 1);
  EXPECT_TRUE(holds(landing, 1));
}

TEST_F(Devices, TheNextCopyStartsBeforeTheLastHasEnded) {
  const Buffer from = filled(4 * mib, device, 1);
  const Buffer to = Buffer::allocate(4 * mib, device);
  Pair pair("thread");
  simulator::set_conditions({.delay = 200ms});
  std::vector<Request> requests;
  for (std::size_t at = 0; at < from.size(); at += mib) {
    requests.push_back(pair.far.prepare_recv(to.block(at, mib)));
    requests.push_back(pair.near.prepare_send(from.block(at, mib)));
  }
  for (Request& request : requests) ASSERT_EQ(request.start(), Status::ok);
  for (int turn = 0; turn < 8; ++turn) ASSERT_EQ(requests[6].wait(0s).status, Status::timed_out);
  EXPECT_FALSE(requests[1].cancel()) << "the receiver has gone on to the next message";
  for (Request& request : requests) EXPECT_TRUE(request.wait(patience));
  EXPECT_EQ(simulator::take_counts().most_at_once, 4U);
  EXPECT_TRUE(holds(to, 1));
}

TEST_F(Devices, ASendThatIsWithdrawnUnderTheCopyIsNeverSeen) {
  const Buffer first = filled(mib, device, 1);
  const Buffer to = Buffer::allocate(mib, device);
  Pair pair("thread");
  simulator::set_conditions({.delay = 10s});
  Request receive = pair.far.prepare_recv(to);
  Request send = pair.near.prepare_send(first);
  ASSERT_EQ(receive.start(), Status::ok);
  ASSERT_EQ(send.start(1), Status::ok);
  ASSERT_EQ(receive.wait(0s).status, Status::timed_out);
  ASSERT_TRUE(send.cancel());
  simulator::set_conditions({});
  ASSERT_TRUE(pair.near.send(filled(100, device, 2), patience, 2));
  const Result result = receive.wait(patience);
  EXPECT_EQ(result.note, 2U);
  EXPECT_TRUE(holds(to.block(0, result.bytes), 2));
}

TEST_F(Devices, WithHostMemoryAtOneEndTheDeviceMakesOnePinnedCopy) {
  for (const auto& [source, target] : {std::pair(host, device), std::pair(device, host)}) {
    const Buffer from = filled(mib, source, 1);
    const Buffer to = Buffer::allocate(mib, target);
    Pair pair("shm");
    simulator::take_counts();
    const auto [sent, received] = pair.move(from, to);
    EXPECT_EQ(sent.route, Route::mapped);
    EXPECT_EQ(received.route, Route::mapped);
    const simulator::Counts counts = simulator::take_counts();
    EXPECT_EQ(through_host(counts), mib);
    EXPECT_EQ(counts.pageable, 0U);
    EXPECT_TRUE(holds(to, 1));
  }
}

TEST_F(Devices, OneSidedAccessBetweenProcessesStaysOnTheDevice) {
  between_processes(
      [](Endpoint& endpoint) {
        Token token;
        ASSERT_TRUE(endpoint.recv(Block::of(token), patience));
        const Remote remote = endpoint.attach(token);
        const Buffer from = filled(mib, device, 1);
        const Buffer back = Buffer::allocate(mib, device);
        simulator::take_counts();
        EXPECT_EQ(remote.write(8, from, patience).route, Route::mapped);
        EXPECT_EQ(remote.read(8, back, patience).route, Route::mapped);
        EXPECT_EQ(through_host(simulator::take_counts()), 0U);
        EXPECT_TRUE(holds(back, 1));
        ASSERT_TRUE(endpoint.send({}, patience));
        ASSERT_TRUE(endpoint.recv({}, patience));
      },
      [](Endpoint& endpoint) {
        const Buffer target = Buffer::allocate(8 + mib, device);
        const Token token = endpoint.expose(target, Access::read_write);
        ASSERT_TRUE(endpoint.send(Block::of(token), patience));
        ASSERT_TRUE(endpoint.recv({}, patience));
        EXPECT_TRUE(holds(target.block(8, mib), 1));
        ASSERT_TRUE(endpoint.send({}, patience));
      });
}

TEST_F(Devices, AMessageMixesHostMemoryAndSeveralDevices) {
  constexpr std::size_t part = 300 * kib;
  const Memory second{tested_kind, 1};
  for (const char* transport : {"thread", "shm", "tcp"}) {
    const std::array from{filled(part, second, 1), filled(part, host, 2), filled(part, device, 3)};
    const std::array to{Buffer::allocate(part, device), Buffer::allocate(part, second), Buffer::allocate(part, host)};
    const auto [sent, received] = Pair(transport).move({from[0], from[1], from[2]}, {to[0], to[1], to[2]});
    EXPECT_TRUE(sent && received) << transport;
    EXPECT_TRUE(holds(to[0], 1) && holds(to[1], 2) && holds(to[2], 3)) << transport;
  }
}

TEST_F(Devices, MemoryThatCannotBePinnedStillMoves) {
  simulator::set_conditions({.refuses_pinning = true});
  const Buffer to = Buffer::allocate(mib, device);
  EXPECT_TRUE(Pair("tcp").move(filled(mib, device, 1), to).received);
  EXPECT_TRUE(holds(to, 1));
}

TEST_F(Devices, ExhaustionIsAnErrorThatPasses) {
  simulator::set_conditions({.capacity = 6 * mib});
  std::optional first = Buffer::allocate(4 * mib, device);
  EXPECT_THAT([] { (void)Buffer::allocate(4 * mib, device); }, throws(Status::failed, "out of memory"));
  EXPECT_THAT([] { (void)Buffer::allocate(SIZE_MAX, device); }, throws(Status::failed, "out of memory"));
  first.reset();
  EXPECT_EQ(Buffer::allocate(4 * mib, device).size(), 4 * mib);
}

TEST_F(Devices, OneThatIsNotThereIsRefusedWithTheChoices) {
  const std::string second = list_devices(tested_kind).at(1);
  EXPECT_THAT([] { (void)Buffer::allocate(8, {tested_kind, 2}); }, throws(Status::invalid_argument, second));
  EXPECT_THAT([] { (void)Buffer::allocate(8, {.kind = tested_kind, .match = "fpga"}); },
              throws(Status::invalid_argument, "match 'fpga'"));
  const Buffer chosen = Buffer::allocate(8, {.kind = tested_kind, .match = second});
  EXPECT_EQ(simulator::find(device_pointer(chosen))->device, 1);
}

TEST_F(Devices, AFailedCopyFailsItsMessageAndNoOther) {
  const Memory second{tested_kind, 1};
  for (const char* transport : {"thread", "shm", "tcp"}) {
    for (const auto& [source, target] : {std::pair(device, device), {device, host}, {host, device}, {second, second}}) {
      for (const std::size_t size : {std::size_t{100}, 300 * kib}) {
        SCOPED_TRACE(testing::Message() << transport << ", " << size << " B, " << source.kind << " to " << target.kind);
        const Buffer from = filled(size, source, 1);
        const Buffer to = Buffer::allocate(size, target);
        Pair pair(transport);
        fail_each_copy([&] { return move_or_fail(pair, from, to); });
      }
    }
  }
}

TEST_F(Devices, AFailedCopyFailsItsAccessAndNoOther) {
  constexpr std::size_t size = 200 * kib;
  for (const char* transport : {"thread", "tcp"}) {
    for (const auto& [local, exposed] : {std::pair(device, device), {device, host}, {host, device}}) {
      SCOPED_TRACE(testing::Message() << transport << ", " << local.kind << " on " << exposed.kind);
      const Buffer target = Buffer::allocate(size, exposed);
      const Buffer from = filled(size, local, 1);
      const Buffer back = Buffer::allocate(size, local);
      Pair pair(transport);
      const Remote remote = pair.near.attach(pair.far.expose(target, Access::read_write));
      fail_each_copy([&] {
        Status status = remote.write(0, from, patience).status;
        if (status == Status::ok) status = remote.read(0, back, patience).status;
        if (status == Status::ok) status = remote.atomic(0, AtomicOp::add(0), patience).status;
        simulator::set_conditions({});
        EXPECT_TRUE(status == Status::ok ? holds(back, 1) : status == Status::failed);
        fill(target, 0);
        fill(back, 0);
        return status != Status::ok;
      });
    }
  }
}

}  // namespace
}  // namespace hetcomm::test
