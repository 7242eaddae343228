// What other adapters and fabrics need, on Soft-RoCE behind stand_in_adapter.cpp.
#include "../stand_in.hpp"
#include "support.hpp"

namespace hetcomm::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using OtherAdapters = WithStandIn;

const Options unreliable{.delivery = Delivery::unreliable};

void must_carry_a_message(Pair& pair) {
  EXPECT_TRUE(pair.connected.send({}, patience, 7));
  EXPECT_EQ(pair.accepted.recv({}, patience).note, 7U);
}

TEST_F(OtherAdapters, UnreliableDeliveryTakesUdWhereThereIsNoUc) {
  set("STAND_IN_LACKS_UC", "rxe0");
  Pair pair = join("device=rxe0", "device=rxe0", unreliable);
  must_carry_a_message(pair);
  EXPECT_EQ(pair.accepted.capabilities().transport, "verbs-ud");
  EXPECT_EQ(pair.connected.capabilities().max_message, 4096U);

  const auto says_so = fails(Status::unsupported, "rxe0 has no unreliable connections", "mode=ud");
  EXPECT_THAT([] { Listener("verbs://127.0.0.1:0?mode=uc&device=rxe0"); }, says_so);
  EXPECT_THAT([] { Listener("verbs+raw://camera?device=rxe0", unreliable); }, says_so);
}

TEST_F(OtherAdapters, SoItDoesWhereOnlyOneSideHasNone) {
  for (const char* lacking : {"lossy0", "lossy1"}) {
    set("STAND_IN_LACKS_UC", lacking);
    const Pair pair = join("device=lossy0", "device=lossy1", unreliable);
    EXPECT_EQ(pair.accepted.capabilities().transport, "verbs-ud");
    EXPECT_EQ(pair.connected.capabilities().transport, "verbs-ud");
  }
  EXPECT_THAT([] { join("device=lossy0&mode=uc", "device=lossy1", unreliable); },
              fails(Status::unsupported, "mode=uc", "leave the mode out"));
}

TEST_F(OtherAdapters, APartitionIsNamedByItsKeyAndEnteredAsAFullMember) {
  set("STAND_IN_PARTITIONS", "1");
  Pair pair = join("device=rxe0&pkey=3", "device=rxe0&pkey=0x8003");
  must_carry_a_message(pair);
  EXPECT_THAT(logged("pkey_index"), ElementsAre("pkey_index 3"));
  join("device=rxe0", "device=rxe0");
  EXPECT_THAT(logged("pkey_index"), ElementsAre("pkey_index 0"));
}

TEST_F(OtherAdapters, PartitionsThatCannotTalkAreNamed) {
  set("STAND_IN_PARTITIONS", "1");
  EXPECT_THAT([] { Listener("verbs://127.0.0.1:0?device=rxe0&pkey=9"); },
              fails(Status::invalid_argument, "not in the partition 0x9", "0xffff, 0x2, 0x3, 0x8003"));
  EXPECT_THAT([] { join("device=rxe0&pkey=3", "device=rxe0"); },
              fails(Status::invalid_argument, "0x8003 and the peer's 0xffff", "the same pkey"));
  EXPECT_THAT([] { join("device=rxe0&pkey=2", "device=rxe0&pkey=2"); },
              fails(Status::invalid_argument, "limited members", "another partition"));
}

// The adapter waits eight times for 4.096 us times two to that power: 0.54 s, 8.6 s and 34 s.
TEST_F(OtherAdapters, RetransmissionLastsForMostOfThePeerTimeout) {
  for (const auto& [timeout, line] : {std::pair<Timeout, const char*>(1s, "timeout 14"),
                                      {10s, "timeout 18"},
                                      {60s, "timeout 20"},
                                      {1h, "timeout 20"}}) {
    join("device=rxe0", "device=rxe0", {.peer_timeout = timeout});
    EXPECT_THAT(logged("timeout"), ElementsAre(line));
  }
  join("device=rxe0&ack_timeout=12", "device=rxe0&ack_timeout=12");
  EXPECT_THAT(logged("timeout"), ElementsAre("timeout 12"));
}

// An atomic that may pass an earlier write on its way to memory would break R5.
TEST_F(OtherAdapters, OrderingIsRelaxedExceptInMemoryThatTakesAtomics) {
  Pair pair = join("device=rxe0", "device=rxe0");
  EXPECT_THAT(logged(),
              testing::AllOf(Contains("relaxed"), Contains("strict with atomics"), testing::Not(Contains("strict"))));
  (void)pair.accepted.prepare_recv(Buffer::allocate(1 << 20));
  EXPECT_THAT(logged(), ElementsAre("relaxed"));
  (void)pair.accepted.expose(Buffer::allocate(64), Access::read_write);
  EXPECT_THAT(logged(), ElementsAre("strict with atomics"));

  join("device=rxe0&relaxed_ordering=0", "device=rxe0&relaxed_ordering=0");
  EXPECT_THAT(logged("relaxed"), testing::IsEmpty());
}

// A third party may count on the order of its writes.
TEST_F(OtherAdapters, WhatAThirdPartyWritesToIsStrictlyOrdered) {
  const Listener listener("verbs+raw://camera?device=rxe0", {.buffers = {{Buffer::allocate(64), Access::write}}});
  EXPECT_THAT(logged(), Contains("strict"));
}

TEST_F(OtherAdapters, AVirtualFunctionWithoutAtomicsCarriesMessagesInItsClass) {
  for (const char* name : {"STAND_IN_VIRTUAL_FUNCTION", "STAND_IN_LACKS_ATOMICS"}) set(name, "1");
  Pair pair = join("device=rxe0&sl=3&tclass=106", "device=rxe0&sl=3&tclass=106");
  must_carry_a_message(pair);
  EXPECT_FALSE(pair.accepted.capabilities().has(Feature::atomics));
  EXPECT_THAT(logged("sl"), ElementsAre("sl 3 tclass 106"));
}

}  // namespace
}  // namespace hetcomm::test
