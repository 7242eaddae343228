#include "tests/devices/staging.hpp"

#include <thread>

#include "tests/devices/failures.hpp"

namespace hetcomm::test {
namespace {

using Clock = std::chrono::steady_clock;

// Goes round a ring several times, and ends inside a piece.
constexpr std::size_t long_size = 3 * mib + 13;

// Each starts a request that is too long for any transport to stage whole, but only for `block`.
Request stream(Request request, const Block& block) {
  EXPECT_EQ(request.start_prefix(block.size()), Status::ok);
  return request;
}
Request stream_out(Pair& pair, const Block& block) {
  return stream(pair.near.prepare_send({block, Buffer::allocate(64 * mib, isolated)}), block);
}
Request stream_in(Pair& pair, const Block& block) {
  return stream(pair.far.prepare_recv({block, Buffer::allocate(64 * mib, isolated)}), block);
}

/// Polls both ends, neither of which may finish, until more than `size` bytes have reached the receiver's device.
void move_a_part(Request& send, Request& receive, std::size_t size) {
  simulator::set_conditions({.delay = 5ms});
  simulator::take_counts();
  const auto end = Clock::now() + patience;
  for (std::size_t put_in = 0; put_in <= size; put_in += simulator::take_counts().to_device) {
    ASSERT_EQ(wait_any(std::array{&send, &receive}, 0s).result.status, Status::timed_out);
    ASSERT_LT(Clock::now(), end);
  }
  simulator::set_conditions({});
}

TEST_P(Staging, PinnedMemoryDoesNotGrowWithTheMessages) {
  const Buffer huge = Buffer::allocate(1024 * mib, isolated);
  const Buffer to = Buffer::allocate(long_size, isolated);
  fill(huge.block(0, long_size), 1);
  Pair pair(GetParam());
  std::vector<Request> requests;
  for (int count = 0; count < 3; ++count) {
    requests.push_back(pair.near.prepare_send(huge));
    requests.push_back(pair.far.prepare_recv(huge));
  }
  simulator::take_counts();
  const auto [sent, received] = pair.finish(stream_out(pair, huge.block(0, long_size)), stream_in(pair, to));
  const simulator::Counts counts = simulator::take_counts();
  EXPECT_EQ(sent.route, Route::staged);
  EXPECT_EQ(received.route, Route::staged);
  EXPECT_EQ(counts.pageable, 0U);
  EXPECT_LE(counts.pinned, 5 * mib);
  EXPECT_TRUE(holds(to, 1));
}

TEST_P(Staging, OneDeviceIsFilledWhileTheOtherIsEmptied) {
  const Buffer to = Buffer::allocate(2 * long_size, isolated);
  Pair pair(GetParam());
  Request send = stream_out(pair, filled(to.size(), isolated, 1));
  Request receive = stream_in(pair, to);
  move_a_part(send, receive, 0);
  EXPECT_TRUE(send.cancel()) << "the last bytes had left one device before the first reached the other";
  EXPECT_TRUE(pair.finish(started(pair.near.prepare_send(filled(long_size, isolated, 2))), receive).received);
  EXPECT_TRUE(holds(to.block(0, long_size), 2));
}

TEST_P(Staging, AReceiveThatIsCancelledInMidMessageLeavesAllOfItToTheNext) {
  const Buffer from = filled(2 * long_size, isolated, 1);
  const Buffer first = Buffer::allocate(from.size(), isolated);
  Pair pair(GetParam());
  for (const Buffer& next : {Buffer::allocate(from.size(), isolated), Buffer::allocate(from.size()),
                             Buffer::allocate(100 * kib, isolated), Buffer::allocate(100, isolated)}) {
    SCOPED_TRACE(next.size());
    Request send = stream_out(pair, from);
    Request receive = stream_in(pair, first);
    move_a_part(send, receive, mib);
    ASSERT_TRUE(receive.cancel());
    fill(first.block(0, 2 * mib), 9);
    const Result result = pair.finish(send, stream_in(pair, next)).received;
    EXPECT_EQ(result.status, next.size() == from.size() ? Status::ok : Status::truncated);
    EXPECT_EQ(result.bytes, from.size());
    EXPECT_TRUE(holds(next, 1));
    EXPECT_TRUE(holds(first.block(0, 2 * mib), 9));
  }
}

TEST_P(Staging, RequestsThatAreCancelledInMidMessageLeaveTheRingsToTheNext) {
  const Buffer to = Buffer::allocate(2 * long_size, isolated);
  Pair pair(GetParam());
  for (int round = 0; round < 3; ++round) {
    Request send = stream_out(pair, filled(to.size(), isolated, 1));
    Request receive = stream_in(pair, to);
    move_a_part(send, receive, mib);
    ASSERT_TRUE(receive.cancel());
    ASSERT_TRUE(send.cancel());
  }
  EXPECT_TRUE(pair.finish(stream_out(pair, filled(to.size(), isolated, 2)), stream_in(pair, to)).received);
  EXPECT_TRUE(holds(to, 2));
}

TEST_P(Staging, AMessageOutlivesBothOfItsRequests) {
  const Buffer to = Buffer::allocate(2 * long_size, isolated);
  Pair pair(GetParam());
  {
    Request send = stream_out(pair, filled(to.size(), isolated, 1));
    Request receive = stream_in(pair, to);
    move_a_part(send, receive, mib);
  }
  fill(to, 9);
  const std::jthread sender([&] { EXPECT_NE(pair.near.close(patience), Status::timed_out); });
  EXPECT_TRUE(stream_in(pair, to).wait(patience));
  EXPECT_TRUE(holds(to, 1));
}

TEST_P(Staging, AReceiverThatOnlyPollsGetsTheMessageWhole) {
  const std::array areas{Buffer::allocate(long_size, isolated), Buffer::allocate(long_size, isolated)};
  Pair pair(GetParam());
  Request send = stream_out(pair, filled(long_size, isolated, 1));
  simulator::set_conditions({.delay = 1ms});
  std::size_t turn = 0;
  for (const auto end = Clock::now() + patience; pair.far.recv(areas.at(turn % 2), 0s).status == Status::timed_out;
       ++turn) {
    ASSERT_LT(Clock::now(), end);
    if (send.wait(0s)) (void)pair.near.recv({}, 0s);
  }
  EXPECT_TRUE(holds(areas.at(turn % 2), 1));
}

TEST_P(Staging, AMessageThatCannotBeReadBackFailsItsReceiveAndNoOther) {
  const Buffer to = Buffer::allocate(2 * long_size, isolated);
  Pair pair(GetParam());
  Request send = stream_out(pair, filled(to.size(), isolated, 1));
  Request receive = stream_in(pair, to);
  move_a_part(send, receive, mib);
  // The library's thread may start one of the sender's copies meanwhile.
  simulator::set_conditions({.copies_before_failure = 0, .counted = device_pointer(to)});
  ASSERT_TRUE(receive.cancel());
  simulator::set_conditions({});
  const auto [sent, received] = pair.finish(send, started(pair.far.prepare_recv(to)));
  EXPECT_EQ(sent.status, Status::ok);
  EXPECT_EQ(received.status, Status::failed);
  EXPECT_TRUE(pair.move(filled(mib, isolated, 2), to).received);
  EXPECT_TRUE(holds(to.block(0, mib), 2));
}

TEST_P(Staging, AFailedCopyOfALongMessageFailsItAndNoOther) {
  const Buffer from = filled(mib + 200 * kib, isolated, 1);
  const Buffer to = Buffer::allocate(from.size(), isolated);
  Pair pair(GetParam());
  fail_each_copy([&] { return move_or_fail(pair, from, to); });
}

TEST_P(Staging, ManyMessagesTakeTheirTurnsAndAccessesDoNotWaitForThem) {
  constexpr std::array sizes{long_size, 70 * kib, 9 * kib, mib, 300 * kib, 100 * kib};
  const Buffer target = Buffer::allocate(long_size, isolated);
  const Buffer back = Buffer::allocate(long_size, isolated);
  Pair pair(GetParam());
  const Remote remote = pair.near.attach(pair.far.expose(target, Access::read_write));
  std::vector<Request> requests;
  requests.reserve(2 * sizes.size());
  for (std::uint32_t seed = 0; seed < sizes.size(); ++seed) {
    requests.push_back(started(pair.near.prepare_send(filled(sizes.at(seed), isolated, seed))));
  }
  EXPECT_EQ(remote.write(0, filled(long_size, isolated, 9), patience).route, Route::staged);
  EXPECT_EQ(remote.read(0, back, patience).route, Route::staged);
  EXPECT_TRUE(holds(back, 9));

  std::vector<Buffer> areas;
  for (const std::size_t size : sizes) {
    requests.push_back(started(pair.far.prepare_recv(areas.emplace_back(Buffer::allocate(size, isolated)))));
  }
  std::vector<Request*> all;
  all.reserve(requests.size());
  for (Request& request : requests) all.push_back(&request);
  for (std::size_t count = 0; count < all.size(); ++count) ASSERT_TRUE(wait_any(all, patience).result);
  for (std::uint32_t seed = 0; seed < sizes.size(); ++seed) EXPECT_TRUE(holds(areas[seed], seed));
}

TEST_P(Unstaged, AMessageThatNeedsNoStagingMovesAndPinsNextToNothing) {
  const Buffer to = Buffer::allocate(long_size, reachable);
  Pair pair(GetParam(), unstaged);
  EXPECT_TRUE(pair.near.capabilities().has(Feature::unstaged));
  const Buffer from = filled(long_size, reachable, 1);
  simulator::take_counts();
  const auto [sent, received] = pair.move(from, to);
  const simulator::Counts counts = simulator::take_counts();
  EXPECT_TRUE(sent && received);
  EXPECT_EQ(counts.to_device + counts.from_device, 0U);
  EXPECT_LE(counts.pinned, 256 * kib);
  EXPECT_TRUE(holds(to, 1));
}

TEST_P(Unstaged, ASendThatThePeerCannotTakeAsItIsIsNeverSeen) {
  Pair pair(GetParam(), unstaged);
  const Buffer from = filled(mib, reachable, 1);
  std::vector<std::byte> to(mib);
  Request receive = started(pair.far.prepare_recv(to));
  Request send = started(pair.near.prepare_send(from));
  simulator::take_counts();
  const Ready ready = wait_any(std::array{&send, &receive}, patience);
  EXPECT_EQ(ready.index, 0U);
  EXPECT_EQ(ready.result.status, Status::unsupported);
  EXPECT_EQ(simulator::take_counts().from_device, 0U);
  EXPECT_EQ(pair.finish(started(pair.near.prepare_send(Block("next", 5))), receive).received.bytes, 5U);
}

TEST_P(Unstaged, AReceiveLeavesAMessageThatItWouldHaveToStageToTheNext) {
  const Buffer to = filled(mib, reachable, 9);
  Pair pair(GetParam(), unstaged);
  Request receive = started(pair.far.prepare_recv(to));
  std::array<char, 6> text{};
  Request next = started(pair.far.prepare_recv(text));
  ASSERT_TRUE(pair.near.send(Block("short", 6), patience));
  EXPECT_EQ(receive.wait(patience).status, Status::unsupported);
  EXPECT_TRUE(next.wait(patience));
  EXPECT_STREQ(text.data(), "short");
  EXPECT_TRUE(holds(to, 9));
}

TEST_P(Unstaged, MemoryThatCanOnlyBeStagedIsRefusedInAdvance) {
  const Buffer memory = Buffer::allocate(mib, isolated);
  Pair pair(GetParam(), unstaged);
  std::vector<std::byte> plain(mib);
  const Remote remote = pair.near.attach(pair.far.expose(Buffer::wrap(plain), Access::read_write));
  EXPECT_THAT([&] { (void)remote.prepare_write(0, memory); }, throws(Status::unsupported, "Options::require"));
  EXPECT_EQ(remote.read(0, memory, patience).status, Status::unsupported);
  EXPECT_EQ(simulator::take_counts().to_device, 0U);
}

}  // namespace
}  // namespace hetcomm::test
