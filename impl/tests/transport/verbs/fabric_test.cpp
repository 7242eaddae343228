// Two devices, lossy0 and lossy1, on a link that ci/test-rdma has drop one packet in twenty each way.
#include <cstdlib>

#include "support.hpp"

namespace hetcomm::test {
namespace {

Pair join_lossy(const std::string& mode, const Options& options = {}) {
  return join(mode + "&ack_timeout=14&device=lossy0", mode + "&ack_timeout=14&device=lossy1", options);
}

TEST(Fabric, ReliableMessagesAllArriveInOrderUnderLoss) {
  constexpr std::uint32_t count = 300;
  const auto size_of = [](std::uint32_t number) -> std::size_t {
    return number % 50 == 0 ? 40'000 + number : number % 10 == 0 ? 9000 + number : number;
  };
  Pair pair = join_lossy("mode=rc");
  [[maybe_unused]] const auto sending = std::async(std::launch::async, [&] {
    const Buffer from = Buffer::allocate(50'000);
    for (std::uint32_t number = 0; number < count; ++number) {
      fill(from.bytes().first(size_of(number)), number);
      ASSERT_EQ(pair.connected.send(from.block(0, size_of(number)), patience, number).status, Status::ok);
    }
    EXPECT_EQ(pair.connected.close(patience), Status::ok);
  });
  const Buffer to = Buffer::allocate(50'000);
  for (std::uint32_t number = 0; number < count; ++number) {
    const Result result = pair.accepted.recv(to, patience);
    ASSERT_EQ(result.status, Status::ok);
    ASSERT_EQ(result.note, number);
    ASSERT_EQ(result.bytes, size_of(number));
    ASSERT_TRUE(holds(to.bytes().first(result.bytes), number));
  }
  EXPECT_EQ(pair.accepted.recv(to, patience).status, Status::closed);
}

TEST(Fabric, NoAtomicIsLostOrRepeatedUnderLoss) {
  Pair pair = join_lossy("mode=rc", {.buffers = {{Buffer::allocate(8), Access::read_write}}});
  const Remote counter = pair.connected.remote(0);
  for (std::uint64_t before = 0; before < 60; ++before) {
    const Result result = counter.atomic(0, AtomicOp::add(1), patience);
    ASSERT_EQ(result.status, Status::ok);
    ASSERT_EQ(result.previous, before);
  }
}

// This also shows that the link does lose packets. The chance that it loses none of these is 1 in 10^22.
TEST(Fabric, DatagramsAreLostAndCounted) {
  constexpr std::uint32_t count = 1000;
  Pair pair = join_lossy("mode=ud", {.depth = count});
  for (std::uint32_t note = 1; note <= count; ++note) ASSERT_TRUE(pair.connected.send("datagram", patience, note));
  std::set<std::uint32_t> notes;
  std::array<char, 8> text{};
  for (Result result; (result = pair.accepted.recv(text, 1s));) EXPECT_TRUE(notes.insert(result.note).second);
  EXPECT_THAT(count - notes.size(), testing::AllOf(testing::Gt(0U), testing::Lt(count / 5)));
  EXPECT_EQ(pair.connected.close(patience), Status::ok);
  EXPECT_EQ(pair.accepted.recv(text, patience).status, Status::closed);
  EXPECT_EQ(pair.accepted.stats().lost, count - notes.size());
}

// The lifeline is on loopback and nothing is being sent, so only the adapter's event can tell.
TEST(Fabric, APortThatGoesDownEndsItsConnections) {
  Pair pair = join("device=doomed", "device=doomed", {.waiting = Waiting::sleep});
  ASSERT_EQ(std::system("ip link set hetcomm-doomed down"), 0);  // NOLINT(bugprone-command-processor)
  EXPECT_EQ(pair.accepted.recv({}, patience).status, Status::disconnected);
  EXPECT_THAT([] { Listener("verbs://127.0.0.1:0?device=doomed"); },
              fails(Status::failed, "port 1 of doomed is not active", "bring its interface up"));
}

}  // namespace
}  // namespace hetcomm::test
