// What the providers of real adapters need, as stand_in_providers.cpp plays them.
#include "../stand_in.hpp"
#include "pair.hpp"

namespace hetcomm::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using OtherProviders = WithStandIn;

void must_carry_a_message(Pair& pair) {
  EXPECT_TRUE(pair.near.send({}, patience, 7));
  EXPECT_EQ(pair.far.recv({}, patience).note, 7U);
}

TEST_F(OtherProviders, OnSlingshotMemoryIsClosedBeforeItsEndpoint) {
  {
    const Buffer target = Buffer::allocate(64);
    Pair pair(address_for("cxi"));
    const Token token = pair.near.expose(target, Access::read_write);
    const Request prepared = pair.far.prepare_send(Buffer::allocate(1 << 20));
    EXPECT_TRUE(pair.far.attach(token).write(0, "x", patience));
    EXPECT_EQ(pair.far.flush(patience), Status::ok);
    EXPECT_EQ(target.bytes()[0], std::byte{'x'});
    EXPECT_THAT(logged(), Contains("memory bound"));
    EXPECT_EQ(pair.far.close(patience), Status::ok);
    EXPECT_THAT(logged("endpoint"), ElementsAre("endpoint closed"));
    EXPECT_EQ(pair.near.recv({}, patience).status, Status::closed);
    pair.near.withdraw(token);
  }
  EXPECT_THAT(logged(), testing::Not(Contains("endpoint busy")));
}

TEST_F(OtherProviders, AnAddressMayHaveAllThatLibfabricAllows) {
  Pair pair(address_for("opx"));
  must_carry_a_message(pair);
  EXPECT_THAT(logged(), Contains("whole address"));
}

TEST_F(OtherProviders, EfaIsAskedForTheVersionThatTurnsItsRdmaOn) {
  set("STAND_IN_VERSION", "22");
  Pair pair(address_for("efa&hmem=1"));
  must_carry_a_message(pair);
  EXPECT_THAT(logged(), testing::AllOf(Contains("API 1.18"), Contains("device memory")));
  EXPECT_TRUE(pair.near.capabilities().has(Feature::atomics));
}

TEST_F(OtherProviders, DeviceMemoryThatWasAskedForIsNotGivenUpForAtomics) {
  set("STAND_IN_VERSION", "17");
  const Pair pair(address_for("efa&hmem=1"));
  EXPECT_THAT(logged(), Contains("device memory"));
  EXPECT_FALSE(pair.near.capabilities().has(Feature::atomics));
}

TEST_F(OtherProviders, Psm3IsNotTakenUnlessItIsNamed) {
  Pair pair("ofi://127.0.0.1:0?domain=lo");
  must_carry_a_message(pair);
}

}  // namespace
}  // namespace hetcomm::test
