#include "os/scheduling.hpp"

#include <thread>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// On one CPU, so that the machine keeps its others.
void spin_at_real_time(std::chrono::milliseconds time) {
  set_priority({SCHED_FIFO, 1});
  limit_real_time_spinning(50ms);
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
  }
  _exit(0);
}

TEST(SchedulingDeathTest, TheKernelEndsAProcessThatSpinsAtARealTimePriority) {
  bool is_allowed = true;
  std::jthread([&] {
    try {
      set_priority({SCHED_FIFO, 1});
    } catch (const std::runtime_error&) {
      is_allowed = false;
    }
  }).join();
  if (!is_allowed) GTEST_SKIP() << "this user may not have a real-time priority";
  EXPECT_EXIT(spin_at_real_time(5s), testing::ExitedWithCode(1), "did not sleep");
}

}  // namespace
}  // namespace hetbench
