// Makes the simulated device fail, one copy at a time.
#pragma once

#include "gpu/transfers.hpp"
#include "tests/devices/simulator.hpp"

namespace hetcomm::test {

/// Fails each copy of `transfer` in turn, both as it starts and as it runs. It says whether it saw a failure.
inline void fail_each_copy(const std::function<bool()>& transfer) {
  for (const bool at_start : {false, true}) {
    int copies = 0;
    for (;; ++copies) {
      SCOPED_TRACE("copy " + std::to_string(copies) + (at_start ? " is refused" : " fails"));
      simulator::set_conditions({.copies_before_failure = copies, .fails_at_start = at_start});
      if (!transfer()) break;
      ASSERT_LT(copies, 100);
    }
    EXPECT_GT(copies, 0) << "a failed copy was taken for a success";
  }
}

/// A send that fails is never seen, so the receive gets the next message. A receive that fails has used its message up.
inline bool move_or_fail(Pair& pair, const Buffer& from, const Buffer& to) {
  Request receive = pair.far.prepare_recv(to);
  Request send = pair.near.prepare_send(from);
  EXPECT_EQ(receive.start(), Status::ok);
  EXPECT_EQ(send.start(1), Status::ok);
  std::array<Result, 2> results;
  for (int turn = 0; turn < 2; ++turn) {
    const Ready ready = wait_any(std::array{&send, &receive}, patience);
    results.at(ready.index) = ready.result;
    if (ready.index != 0 || ready.result) continue;
    simulator::set_conditions({});
    EXPECT_EQ(send.start(2), Status::ok);
    for (int again = 0; again < 2; ++again) {
      const Ready next = wait_any(std::array{&send, &receive}, patience);
      EXPECT_TRUE(next.result && (next.index == 0 || next.result.note == 2));
    }
    break;
  }
  simulator::set_conditions({});
  for (const Result& result : results) EXPECT_THAT(result.status, testing::AnyOf(Status::ok, Status::failed));
  if (results[1]) {
    EXPECT_TRUE(holds(to, 1));
  }
  fill(to, 0);
  return !results[0] || !results[1];
}

}  // namespace hetcomm::test
