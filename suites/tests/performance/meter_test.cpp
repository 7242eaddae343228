#include "performance/meter.hpp"

#include <sched.h>

#include <ctime>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>

namespace hetbench {
namespace {

void compute_for_50_ms() {
  for (timespec used{}; used.tv_sec == 0 && used.tv_nsec < 50'000'000;) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

double kernels_queued_ns() {
  double running = 0;
  double queued = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> queued;
  return queued;
}

TEST(Meter, WaitingForALibrarysOwnThreadIsNoContention) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const double before = kernels_queued_ns();
    const Meter meter({});
    std::jthread library(compute_for_50_ms);
    compute_for_50_ms();
    library.join();
    Outcome outcome;
    meter.stop(outcome);
    EXPECT_GE(outcome.cpu_ns, 90e6);
    EXPECT_LE(outcome.queued_ns, std::max(0.0, kernels_queued_ns() - before - 45e6));
  }).join();
}

}  // namespace
}  // namespace hetbench
