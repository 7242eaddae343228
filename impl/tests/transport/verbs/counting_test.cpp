// What a transfer costs, by count, since time means nothing on an emulated device.
#include <unistd.h>

#include <csignal>

#include "spy.hpp"
#include "support.hpp"

namespace hetcomm::test {
namespace {

constexpr int trips = 1000;

TEST(Counting, TheGuardNoticesASystemCall) {
  const auto offend = [] {
    const NoSystemCalls guard;
    ::getppid();
  };
  EXPECT_EXIT(offend(), testing::KilledBySignal(SIGSYS), "");
}

TEST(Counting, ASmallSendIsOneInlineRequestAndOneDoorbellAndNothingElse) {
  Pair pair = join("device=rxe0", "device=rxe0");
  std::uint64_t word = 0;
  int delivered = 0;
  spy.reset();
  spy.holds_polls = true;
  {
    const NoSystemCalls guard;
    for (std::uint64_t trip = 0; trip < trips; ++trip) {
      for (auto [from, to] : {std::pair(&pair.accepted, &pair.connected), {&pair.connected, &pair.accepted}}) {
        if (from->send(Block::of(trip), patience) && to->recv(Block::of(word), patience) && word == trip) ++delivered;
      }
    }
  }
  spy.holds_polls = false;
  EXPECT_EQ(delivered, 2 * trips);
  EXPECT_EQ(spy.requests, 2 * trips);
  EXPECT_EQ(spy.doorbells, 2 * trips);
  EXPECT_EQ(spy.inlined, 2 * trips);
  EXPECT_LE(spy.signalled, 2 * trips / 64);
  EXPECT_EQ(spy.registrations, 0);
}

TEST(Counting, AStreamAddsOneCreditFrameTo32Messages) {
  Pair pair = join("device=rxe0", "device=rxe0");
  spy.reset();
  for (int count = 0; count < trips; ++count) {
    ASSERT_TRUE(pair.connected.send("8 bytes.", patience));
    ASSERT_EQ(pair.accepted.recv({}, patience).status, Status::truncated);
  }
  EXPECT_EQ(spy.requests, trips + trips / 32);
  EXPECT_EQ(spy.doorbells, spy.requests);
}

TEST(Counting, AnUnreliableSendIsOneRequestAndOneDoorbell) {
  for (const std::string mode : {"mode=uc&device=rxe0", "mode=ud&device=rxe0"}) {
    Pair pair = join(mode, mode);
    spy.reset();
    for (int count = 0; count < trips; ++count) ASSERT_TRUE(pair.connected.send("8 bytes.", patience));
    EXPECT_EQ(spy.inlined, trips);
    EXPECT_EQ(spy.requests, trips);
    EXPECT_EQ(spy.doorbells, trips);
    EXPECT_EQ(spy.registrations, 0);
  }
}

// The size is past the 8 MiB that Soft-RoCE takes in one request.
TEST(Counting, ALongMessageGoesOneWayIntoAPostedReceiveAndEachBufferIsRegisteredOnce) {
  Pair pair = join("device=rxe0", "device=rxe0");
  const Buffer from = Buffer::allocate((8 << 20) + 1);
  const Buffer to = Buffer::allocate(from.size());
  spy.reset();
  Request receive = pair.accepted.prepare_recv(to);
  for (const std::size_t seed : {1, 2}) {
    fill(from.bytes(), seed);
    ASSERT_EQ(receive.start(), Status::ok);
    // A later message proves that the advert has come. From then on, the receiver makes no call.
    ASSERT_TRUE(pair.accepted.send({}, patience));
    ASSERT_TRUE(pair.connected.recv({}, patience));
    const int requests = spy.requests;
    const int doorbells = spy.doorbells;
    EXPECT_EQ(pair.connected.send(from, patience).route, Route::direct);
    EXPECT_EQ(spy.requests - requests, 3);
    EXPECT_EQ(spy.doorbells - doorbells, 1);
    EXPECT_TRUE(holds(to.bytes(), seed));
    EXPECT_EQ(receive.wait(patience).route, Route::direct);
  }
  EXPECT_EQ(spy.registrations, 2);
}

}  // namespace
}  // namespace hetcomm::test
