// The cells, slots and ring are three ways for one stream of messages.
#include <vector>

#include <gtest/gtest.h>

#include "tests/transport/shm/pair.hpp"

namespace hetcomm::detail::shm {
namespace {

using namespace std::chrono_literals;

TEST(SmallMessages, KeepTheirOrderNotesAndBytesWhicheverWayEachGoes) {
  constexpr std::size_t room = 160;
  constexpr std::uint32_t burst = TestPair::adverts - 1;
  const auto message = [](std::uint32_t number) {
    std::vector<std::uint8_t> bytes(number % 3 == 0 ? number % room : number % 11);
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<std::uint8_t>(number + at);
    return bytes;
  };
  TestPair pair;
  std::vector inboxes(burst, std::vector<std::uint8_t>(room));
  std::vector<Request> receives;
  receives.reserve(burst);
  for (auto& inbox : inboxes) receives.push_back(pair.ends[1].prepare_recv(inbox));

  for (std::uint32_t first = 0; first < 4 * slot_count; first += burst) {
    for (std::uint32_t each = 0; each < burst; ++each) {
      std::ranges::fill(inboxes[each], 0xee);
      ASSERT_EQ(receives[each].start(), Status::ok);
      ASSERT_TRUE(pair.ends[0].send(message(first + each), 10s, first + each));
    }
    for (std::uint32_t each = 0; each < burst; ++each) {
      const Result got = receives[each].wait(10s);
      std::vector<std::uint8_t> expected = message(first + each);
      ASSERT_EQ(std::tuple(got.status, got.note, got.bytes), std::tuple(Status::ok, first + each, expected.size()));
      expected.resize(room, 0xee);
      ASSERT_EQ(inboxes[each], expected);
    }
  }
}

TEST(SmallMessages, NoStampIsLeftToComeTrueAgain) {
  for (const std::size_t size : {Cell::limit, Slot::limit}) {
    TestPair pair;
    std::vector<char> bytes(size);
    std::uint64_t sent = 0;
    while (sent < restamp_interval + 2 * slot_count && pair.ends[0].send(bytes, 10s) && pair.ends[1].recv(bytes, 10s)) {
      ++sent;
    }
    ASSERT_GT(sent, restamp_interval);
    for (std::uint64_t index = 0; index < slot_count; ++index) {
      const std::uint64_t restamped = restamp_interval - slot_count + index;
      const Lane& lane = *pair.lanes[1].lane;
      const auto is_recent = [&](const auto& carrier) {
        return std::ranges::any_of(std::array{0, 1, 2},
                                   [&](int lap) { return carrier.size_as(restamped + lap * slot_count) <= size; });
      };
      ASSERT_TRUE(is_recent(lane.slots[index]) && is_recent(lane.cells[index])) << size << " B, at " << index;
    }
  }
}

}  // namespace
}  // namespace hetcomm::detail::shm
