// Writes that finish before the target has seen them, and a peer that scribbles on the rings that carry them.
#include <atomic>
#include <future>
#include <map>
#include <thread>

#include <gtest/gtest.h>
#include <hetcomm/hetcomm.hpp>

#include "access/initiator.hpp"
#include "access/target.hpp"
#include "base/wire.hpp"
#include "channel/window.hpp"
#include "transport/shm/ring_stream.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

class Posting : public testing::TestWithParam<const char*> {
 protected:
  Posting() {
    Listener listener(std::string(GetParam()) + (over_tcp() ? "" : std::to_string(::getpid())));
    auto accepted = std::async(std::launch::async, [&] { return listener.accept(30s); });
    initiator = connect(listener.address(), 30s);
    target = accepted.get();
    token = target.expose(Buffer::wrap(Block::of(word).bytes()), Access::read_write);
    remote = initiator.attach(token);
  }

  static bool over_tcp() { return std::string_view(GetParam()).starts_with("tcp"); }
  [[nodiscard]] Status write(std::uint64_t value, Timeout timeout = 30s) const {
    return remote.write(0, Block::of(value), timeout).status;
  }
  std::uint64_t landed() { return std::atomic_ref(word).load(); }

  std::uint64_t word = 0;
  Endpoint initiator;
  Endpoint target;
  Token token;
  Remote remote;
};

TEST_P(Posting, WritesAfterTheFirstNeedNoWaitAndLandWithNoFurtherCall) {
  ASSERT_EQ(write(1), Status::ok);
  for (std::uint64_t value = 2; value < 50; ++value) {
    std::this_thread::sleep_for(value * value * 10us);  // Finds the target awake, napping and asleep.
    ASSERT_EQ(write(value, 0s), Status::ok);
    for (const auto end = os::Clock::now() + 30s; landed() != value; std::this_thread::sleep_for(10us)) {
      ASSERT_LT(os::Clock::now(), end) << value;
    }
  }
}

TEST_P(Posting, AWithdrawalShowsAtOnceAfterAMessage) {
  Request receive = initiator.prepare_recv({});
  ASSERT_EQ(receive.start(), Status::ok);
  ASSERT_EQ(write(1), Status::ok);
  target.withdraw(token);
  ASSERT_TRUE(target.send({}, 30s));
  ASSERT_TRUE(receive.wait(30s));
  EXPECT_EQ(write(2), Status::invalid_argument);
  EXPECT_EQ(initiator.flush(30s), Status::ok);
  EXPECT_EQ(landed(), 1);
}

TEST_P(Posting, AWithdrawalShowsAtOnceAfterAFlush) {
  ASSERT_EQ(write(1), Status::ok);
  ASSERT_EQ(write(2), Status::ok);
  ASSERT_EQ(initiator.flush(30s), Status::ok);
  target.withdraw(token);
  EXPECT_EQ(write(3), Status::invalid_argument);
  EXPECT_EQ(landed(), 2);
}

TEST_P(Posting, AWriteAfterAFlushNeedsNoWait) {
  ASSERT_EQ(write(1), Status::ok);
  for (std::uint64_t value = 2; value < 50; ++value) {
    ASSERT_EQ(initiator.flush(30s), Status::ok);
    ASSERT_EQ(write(value, 0s), Status::ok);
  }
}

TEST_P(Posting, AWithdrawalShowsAfterAFlushHoweverManyCameBeforeIt) {
  ASSERT_EQ(write(1), Status::ok);
  ASSERT_EQ(initiator.flush(30s), Status::ok);
  std::uint64_t other = 0;
  for (int count = 0; count < 1000; ++count)
    target.withdraw(target.expose(Buffer::wrap(Block::of(other).bytes()), Access::write));
  target.withdraw(token);
  EXPECT_EQ(write(2), Status::invalid_argument);
}

TEST_P(Posting, AnUnannouncedWithdrawalIsReportedOnceByTheWriteOrTheFlush) {
  ASSERT_EQ(write(1), Status::ok);
  target.withdraw(token);
  const Status written = write(2);
  EXPECT_TRUE(written == Status::invalid_argument || (written == Status::ok && over_tcp()));
  EXPECT_EQ(initiator.flush(30s), written == Status::ok ? Status::invalid_argument : Status::ok);
  EXPECT_EQ(write(3), Status::invalid_argument);
  EXPECT_EQ(initiator.flush(30s), Status::ok);
  EXPECT_EQ(landed(), 1);
}

TEST_P(Posting, CloseReportsARefusalThatNoFlushHas) {
  ASSERT_EQ(write(1), Status::ok);
  target.withdraw(token);
  const Status written = write(2);
  EXPECT_EQ(initiator.close(30s), written == Status::ok ? Status::invalid_argument : Status::ok);
}

TEST_P(Posting, MoreWritesThanTheStreamHoldsComeBeforeALaterMessage) {
  constexpr std::uint64_t count = 20'000;
  for (std::uint64_t value = 1; value <= count; ++value) ASSERT_EQ(write(value), Status::ok);
  ASSERT_TRUE(initiator.send({}, 30s));
  ASSERT_TRUE(target.recv({}, 30s));
  EXPECT_EQ(landed(), count);
}

TEST_P(Posting, AProgramThatOnlyWritesLearnsThatTheTargetHasGone) {
  ASSERT_EQ(write(1), Status::ok);
  target.abort();
  // Too few to fill any buffer, which would make one of them wait.
  Status status = Status::ok;
  for (int count = 0; count < 200 && status == Status::ok; ++count) {
    std::this_thread::sleep_for(count * 1ms);
    status = write(2);
  }
  EXPECT_NE(status, Status::ok);
}

INSTANTIATE_TEST_SUITE_P(Streams, Posting, testing::Values("shm://posting-", "tcp://127.0.0.1:0"));

class EndlessStream final : public AccessStream {
 public:
  [[nodiscard]] std::size_t chunk_for(std::uint64_t /*size*/) const noexcept override {
    return AccessStream::max_payload;
  }
  bool has_room(std::size_t /*payload*/) noexcept override { return true; }
  void put(std::span<const std::byte> /*header*/, const Payload& /*payload*/) noexcept override {}
  void push() noexcept override {}
  bool next(std::span<std::byte> /*header*/) noexcept override { return false; }
  std::size_t take(const Payload& /*payload*/) noexcept override { return 0; }
  bool arm(os::PollSet& /*set*/, Interest /*interest*/) noexcept override { return true; }
};

TEST(LongWrite, GoesInTurnsWithNoSleepBetweenThem) {
  Window window({});
  window.accepted_in_epoch = 0;
  AccessOperation op(Operation::Kind::write, {}, true);
  op.window = &window;
  op.size = 2 * Initiator::bytes_per_turn;
  Initiator initiator(std::make_unique<EndlessStream>());
  os::PollSet set;
  EXPECT_EQ(initiator.request(op), Initiator::Outcome::no_room);
  EXPECT_FALSE(initiator.arm(set));
  EXPECT_EQ(initiator.request(op), Initiator::Outcome::posted);
  EXPECT_TRUE(initiator.arm(set));
}

TEST(HostilePeer, ForgedRequestsGarbleTheRings) {
  using Kind = Operation::Kind;
  constexpr std::uint32_t most = RingStream::max_payload;
  const std::map<std::string, std::pair<AccessRequest, std::uint64_t>> forgeries{
      {"a record longer than a chunk", {{Kind::write, 0, most + 1, 1, 0, most + 1}, most + 1}},
      {"a write longer than its record", {{Kind::write, 0, 64, 1, 0, 64}, 8}},
      {"a write shorter than its record", {{Kind::write, 0, 8, 1, 0, 8}, 64}},
      {"a read longer than a chunk", {{Kind::read, 0, most + 1, 1, 0, most + 1}, 0}},
      {"a posted read", {{Kind::read, 1, 8, 1, 0, 8}, 0}},
  };
  for (const auto& [name, forgery] : forgeries) {
    std::vector<std::byte> exposed(2 * most, std::byte{1});
    Exposures exposures;
    exposures.add({.key = 1, .access = Access::read_write}, std::make_shared<Region>(exposed.data(), exposed.size()));
    const auto memory = os::SharedMemory::create_sparse(sizeof(RingStream::Layout)).first;
    auto* const rings = reinterpret_cast<RingStream::Layout*>(memory->bytes().data());
    RingStream::Slot& slot = rings->requests.slots[0];
    std::ranges::copy(encode(forgery.first), slot.bytes.begin());
    slot.stamp = forgery.second << 32 | 1;

    AccessTarget target(std::make_unique<RingStream>(os::Fd(), memory, RingStream::End::target), exposures);
    target.progress();
    EXPECT_EQ(target.stream().state(), AccessStream::State::garbled) << name;
    EXPECT_EQ(std::ranges::count(exposed, std::byte{1}), exposed.size()) << name;
  }
}

}  // namespace
}  // namespace hetcomm::detail
