// Which memory the adapter reaches, and until when.
#include <thread>

#include "support.hpp"

namespace hetcomm::test {
namespace {

TEST(Memory, PlainBytesOfAnAllocatedBufferStayRegisteredWhenAnotherPartIsWrapped) {
  constexpr std::size_t size = 20'000;
  const Buffer target = Buffer::allocate(size);
  Pair pair = join("device=rxe0", "device=rxe0");
  const Remote remote = pair.connected.attach(pair.accepted.expose(target, Access::write));
  const Buffer arena = Buffer::allocate(4 * size);
  (void)pair.connected.prepare_send(arena);
  fill(arena.bytes().last(size), 7);
  Request write = remote.prepare_write(0, arena.bytes().last(size));
  const Buffer part = Buffer::wrap(arena.bytes().subspan(size, size));
  (void)pair.connected.prepare_send(part);

  ASSERT_EQ(write.start(), Status::ok);
  EXPECT_EQ(write.wait(patience).route, Route::direct);
  ASSERT_EQ(pair.connected.flush(patience), Status::ok);
  EXPECT_TRUE(holds(target.bytes(), 7));
}

TEST(Memory, AnUnsignalledWriteIsLostOnlyIfThePeerReceivedNoLaterMessage) {
  for (const bool is_announced : {true, false}) {
    Pair pair = join("device=rxe0", "device=rxe0", {.buffers = {{Buffer::allocate(64), Access::write}}});
    ASSERT_TRUE(pair.connected.remote(0).write(0, "result", patience));
    if (is_announced) {
      ASSERT_TRUE(pair.connected.send({}, patience) && pair.accepted.recv({}, patience));
    }
    ASSERT_EQ(pair.accepted.close(patience), Status::ok);
    ASSERT_EQ(pair.connected.recv({}, patience).status, Status::closed);
    EXPECT_EQ(pair.connected.stats().writes_lost, !is_announced);
    EXPECT_EQ(pair.connected.close(patience), is_announced ? Status::ok : Status::closed);
  }
}

TEST(Memory, WritesThatRaceAWithdrawalEndAndLeaveTheBufferAlone) {
  const Buffer target = Buffer::allocate(64);
  Pair pair = join("device=rxe0", "device=rxe0");
  const Token token = pair.accepted.expose(target, Access::write);
  const Remote remote = pair.connected.attach(token);
  auto writing = std::async(std::launch::async, [&] {
    Status status = Status::ok;
    while (status == Status::ok) status = remote.write(0, "scribble", patience).status;
    return status;
  });
  std::this_thread::sleep_for(50ms);
  pair.accepted.withdraw(token);
  fill(target.bytes(), 1);
  EXPECT_THAT(writing.get(), testing::AnyOf(Status::invalid_argument, Status::failed, Status::disconnected));
  EXPECT_TRUE(holds(target.bytes(), 1));
}

}  // namespace
}  // namespace hetcomm::test
