#include "engine/biased_lock.hpp"

#include <latch>
#include <vector>

#include <gtest/gtest.h>

namespace hetcomm::detail {
namespace {

bool has_bias(BiasedLock& lock) {
  const bool is_taken = lock.try_lock_biased(BiasedLock::own_record());
  BiasedLock::unlock_biased(BiasedLock::own_record());
  return is_taken;
}

void use(BiasedLock& lock, int times) {
  for (int turn = 0; turn < times; ++turn) const std::scoped_lock held(lock);
}

TEST(BiasedLock, OneWithoutBiasStaysHeldWhileAnotherIsTakenByItsShortWay) {
  BiasedLock outer(false);
  BiasedLock inner;
  for (int turn = 0; turn < 3; ++turn) {
    const std::scoped_lock lock(outer);
    BiasedLock::ThreadRecord& me = BiasedLock::own_record();
    (void)inner.try_lock_biased(me);
    BiasedLock::unlock_biased(me);
    EXPECT_TRUE(outer.is_held_here());
  }
}

TEST(BiasedLock, TheBiasFollowsTheThreadThatKeepsUsingIt) {
  BiasedLock lock;
  use(lock, 1);
  if (!has_bias(lock)) GTEST_SKIP() << "this kernel has no membarrier";
  std::jthread([&] {
    use(lock, 1);
    EXPECT_FALSE(has_bias(lock));
    use(lock, 1000);
    EXPECT_TRUE(has_bias(lock));
  }).join();
  EXPECT_FALSE(has_bias(lock));
  use(lock, 1000);
  EXPECT_TRUE(has_bias(lock));
}

// Each run is long enough to earn the bias, so it is taken away again and again while its owner is busy.
TEST(BiasedLock, ExcludesWhileTheBiasChangesHands) {
  constexpr int threads = 3;
  constexpr int runs = 100;
  constexpr int turns = 2000;
  BiasedLock lock;
  volatile int count = 0;
  std::latch start(threads);
  {
    std::vector<std::jthread> users;
    users.reserve(threads);
    for (int index = 0; index < threads; ++index) {
      users.emplace_back([&] {
        start.arrive_and_wait();
        for (int run = 0; run < runs; ++run) {
          for (int turn = 0; turn < turns; ++turn) {
            const std::scoped_lock held(lock);
            count = count + 1;
          }
          std::this_thread::sleep_for(std::chrono::microseconds(20));
        }
      });
    }
  }
  EXPECT_EQ(count, threads * runs * turns);
}

TEST(BiasedLock, AThreadMayHoldTwo) {
  BiasedLock outer;
  BiasedLock inner;
  use(inner, 1);
  const std::scoped_lock held(outer);
  use(inner, 1000);
  EXPECT_TRUE(outer.is_held_here());
  EXPECT_FALSE(inner.is_held_here());
}

}  // namespace
}  // namespace hetcomm::detail
