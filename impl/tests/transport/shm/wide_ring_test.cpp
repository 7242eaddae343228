#include "transport/shm/wide_ring.hpp"

#include <sys/resource.h>

#include <vector>

#include <gtest/gtest.h>

#include "tests/transport/shm/pair.hpp"

namespace hetcomm::detail::shm {
namespace {

using namespace std::chrono_literals;

std::vector<std::uint8_t> message(std::size_t size) {
  std::vector<std::uint8_t> bytes(size);
  for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<std::uint8_t>((size + at) % 251);
  return bytes;
}

/// Goes round the lane's ring, by which time the sender has heard whether the receiver could map a wide one.
void exchange_some(TestPair& pair) {
  const std::vector<std::uint8_t> sent = message(2 * ring_limit);
  for (std::size_t total = 0; total < 2 * ring_bytes; total += sent.size()) {
    std::vector<std::uint8_t> inbox(sent.size());
    ASSERT_TRUE(pair.ends[0].send(sent, 10s));
    ASSERT_TRUE(pair.ends[1].recv(inbox, 0s));
    ASSERT_EQ(inbox, sent);
  }
}

bool holds_a_long_message(TestPair& pair) {
  exchange_some(pair);
  return pair.ends[0].send(message(2 * ring_bytes), 0s).ok();
}

TEST(WideRing, MessagesOnEitherSideOfTheChangeKeepTheirOrder) {
  const std::vector<std::size_t> sizes{100, 2000, 8, 300, 5000, 40, 1000, 100'000, 257};
  TestPair pair;
  const Buffer offered = Buffer::allocate(shared_copy_limit);
  std::ranges::fill(offered.bytes(), std::byte{7});
  Request offer = pair.ends[0].prepare_send(offered);
  for (std::size_t total = 0; total < 3 * wide_ring_bytes;) {
    ASSERT_EQ(offer.start(), Status::ok);
    for (const std::size_t size : sizes) ASSERT_TRUE(pair.ends[0].send(message(size), 10s));
    std::vector<std::uint8_t> inbox(offered.size());
    ASSERT_TRUE(pair.ends[1].recv(inbox, 10s));
    ASSERT_EQ(inbox, std::vector<std::uint8_t>(offered.size(), 7));
    for (const std::size_t size : sizes) {
      inbox.assign(size, 0);
      ASSERT_EQ(pair.ends[1].recv(inbox, 10s).bytes, size);
      ASSERT_EQ(inbox, message(size));
      total += size;
    }
    ASSERT_TRUE(offer.wait(10s));
  }
}

TEST(WideRing, AProcessHasOnlyAFewAtATime) {
  std::vector<TestPair> pairs(most_wide_rings + 1);
  for (TestPair& pair : pairs) EXPECT_EQ(holds_a_long_message(pair), &pair != &pairs.back());
  pairs.front().ends[0] = {};
  TestPair next;
  EXPECT_TRUE(holds_a_long_message(next));
}

TEST(WideRing, AReceiverWithNoDescriptorToSpareDoesWithout) {
  TestPair pair;
  std::vector<std::uint8_t> bytes = message(ring_limit);
  ASSERT_TRUE(pair.ends[0].send(bytes, 10s));
  rlimit files{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &files), 0);
  const rlimit none{0, files.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  const Status received = pair.ends[1].recv(bytes, 10s).status;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &files), 0);
  EXPECT_EQ(received, Status::ok);
  EXPECT_FALSE(holds_a_long_message(pair));
}

TEST(WideRing, ItsMessagesOutliveTheSender) {
  TestPair pair;
  ASSERT_TRUE(holds_a_long_message(pair));
  pair.ends[0] = {};
  std::vector<std::uint8_t> inbox(2 * ring_bytes);
  ASSERT_TRUE(pair.ends[1].recv(inbox, 10s));
  EXPECT_EQ(inbox, message(inbox.size()));
}

}  // namespace
}  // namespace hetcomm::detail::shm
