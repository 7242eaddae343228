// The tests of staging, which each program instantiates for the transports that it can run.
#pragma once

#include "gpu/transfers.hpp"
#include "tests/devices/simulator.hpp"

namespace hetcomm::test {

inline constexpr Memory reachable{.kind = "simulated", .match = "open"};
inline constexpr Memory isolated{.kind = "simulated", .match = "isolated"};
inline const Options unstaged{.require = {Feature::unstaged}};

/// The parameter is what `Pair` takes.
class Staging : public testing::TestWithParam<const char*> {
  void SetUp() override { simulator::take_counts(); }
  void TearDown() override { simulator::set_conditions({}); }
};
/// For the transports that have `Feature::unstaged`.
class Unstaged : public Staging {};

}  // namespace hetcomm::test
