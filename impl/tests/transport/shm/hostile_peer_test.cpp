// A peer that scribbles on the shared memory gets the endpoint ended, and nothing outside a receive is touched.
#include <algorithm>
#include <functional>
#include <map>

#include <gtest/gtest.h>

#include "tests/transport/shm/pair.hpp"
#include "transport/shm/copy.hpp"

namespace hetcomm::detail::shm {
namespace {

using namespace std::chrono_literals;

void forge(Lane& lane, Kind kind, std::size_t size, std::uint64_t length = 0) {
  lane.slots[0].length = length;
  lane.slots[0].stamp = make_stamp(0, kind, size);
}

void forge_offer(Lane& lane, Place place, std::uint64_t length) {
  OfferState::places(lane.ring.data())->store(place);
  forge(lane, Kind::offered, OfferState::record_size(1), length);
}

TEST(HostilePeer, ForgedSlotsEndTheEndpoint) {
  const Buffer shared = Buffer::allocate(4096);
  const std::uint64_t id = Internals::region(shared)->shared()->id();
  const std::map<std::string, std::function<void(Lane&)>> forgeries{
      {"an unknown kind", [](Lane& lane) { forge(lane, Kind{99}, 0); }},
      {"more than a slot holds", [](Lane& lane) { forge(lane, Kind::in_slot, inline_limit + 1); }},
      {"more than the ring holds", [](Lane& lane) { forge(lane, Kind::in_ring, ring_bytes + 1); }},
      {"a piece of no message", [](Lane& lane) { forge(lane, Kind::next_piece, 8, 8); }},
      {"a piece longer than its message", [](Lane& lane) { forge(lane, Kind::first_piece, 64, 8); }},
      {"a wide ring that was never offered", [](Lane& lane) { forge(lane, Kind::widened, 0); }},
      {"a push to no advert", [](Lane& lane) { forge(lane, Kind::pushed, 0, 8); }},
      {"an offer without a record", [](Lane& lane) { forge(lane, Kind::offered, 8, 8); }},
      {"an offer of our own memory",
       [&](Lane& lane) { forge_offer(lane, {0, std::bit_cast<std::uintptr_t>(&id), 8}, 8); }},
      {"an offer of unknown memory", [&](Lane& lane) { forge_offer(lane, {id + 2, 0, 8}, 8); }},
      {"an offer past the end", [&](Lane& lane) { forge_offer(lane, {id, 4090, 8}, 8); }},
      {"an offer that wraps around", [&](Lane& lane) { forge_offer(lane, {id, UINT64_MAX, 8}, 8); }},
      {"an offer shorter than it says", [&](Lane& lane) { forge_offer(lane, {id, 0, 8}, 16); }},
  };
  for (const auto& [name, forgery] : forgeries) {
    TestPair pair;
    const Request shares_the_buffer = pair.ends[1].prepare_recv(shared);
    forgery(*pair.lanes[0].lane);
    std::array<char, 128> text{};
    text.fill('.');
    EXPECT_EQ(pair.ends[0].recv(text, 10s).status, Status::failed) << name;
    EXPECT_EQ(std::ranges::count(text, '.'), text.size()) << name;
    EXPECT_EQ(pair.ends[0].send("x", 10s).status, Status::failed) << name;
    EXPECT_EQ(pair.ends[1].recv(text, 10s).status, Status::disconnected) << name;
  }
}

TEST(HostilePeer, CreditForWhatWasNeverSentEndsTheEndpoint) {
  TestPair pair;
  pair.lanes[1]->slots_consumed = 1'000'000;
  for (std::size_t sent = 0; sent < slot_count; ++sent) ASSERT_TRUE(pair.ends[0].send("x", 10s));
  EXPECT_EQ(pair.ends[0].send("x", 10s).status, Status::failed);
}

TEST(HostilePeer, AnAdvertOutsideSharedMemoryIsNotWrittenTo) {
  TestPair pair;
  std::vector<char> victim(ring_limit + 1, '.');
  pair.lanes[1].advert(0).only.store({0, std::bit_cast<std::uintptr_t>(victim.data()), victim.size()});
  pair.lanes[1].advert(0).state = Advert::make(0, 0, 1);

  std::vector<char> own(victim.size(), 'x');
  EXPECT_EQ(pair.ends[0].claim(own).bytes().data(), Block(own).bytes().data());
  EXPECT_EQ(pair.ends[0].send(own, 10s).route, Route::buffered);
  EXPECT_EQ(std::ranges::count(victim, '.'), victim.size());
}

}  // namespace
}  // namespace hetcomm::detail::shm
