#include "engine/engine.hpp"

#include <gtest/gtest.h>

namespace hetcomm::detail {
namespace {

class CountedSource final : public Source {
 public:
  CountedSource(bool is_busy, std::size_t& polls) : Source({.polls_per_check = 64}), is_busy_(is_busy), polls_(polls) {}
  bool poll() noexcept override {
    ++polls_;
    return is_busy_;
  }

 private:
  bool arm(os::PollSet& /*set*/) noexcept override { return !is_busy_; }

  bool is_busy_;
  std::size_t& polls_;
};

class PlainWatch final : public Watch {
 public:
  using Watch::Watch;
  bool has_result() noexcept override { return false; }
};

TEST(Engine, ParksIdleSourcesWithinAFewRoundsThoughItNeverWaits) {
  std::size_t polls = 0;
  Engine engine(0);
  engine.open();
  for (int count = 0; count < 5000; ++count) {
    engine.add(std::make_unique<PlainWatch>(std::make_shared<CountedSource>(count == 0, polls)));
  }
  const os::Time start = os::Clock::now();
  for (int round = 0; round < 8; ++round) {
    polls = 0;
    engine.poll();
    engine.check_in_passing(start + round * std::chrono::milliseconds(1));
  }
  EXPECT_EQ(polls, 1U);
}

}  // namespace
}  // namespace hetcomm::detail
