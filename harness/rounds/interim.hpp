// Hands out the results so far, now and then.
#pragma once

#include <chrono>
#include <functional>

#include "results/results.hpp"

namespace hetbench {

class Interim {
 public:
  /// After each time it rests for 5 s, or for `rest_over_cost` times what that took if this is longer.
  Interim(std::function<void(Results)> receiver, int rest_over_cost)
      : receiver_(std::move(receiver)), rest_over_cost_(rest_over_cost) {}

  /// Calls `gather` only if there is a receiver, and it is time.
  void offer(const std::function<Results()>& gather) {
    const Clock::time_point began = Clock::now();
    if (!receiver_ || began < next_) return;
    Results so_far = gather();
    so_far.incomplete = true;
    receiver_(std::move(so_far));
    const Clock::time_point ended = Clock::now();
    next_ = ended + std::max<Clock::duration>(std::chrono::seconds(5), rest_over_cost_ * (ended - began));
  }

  /// The same from within a round, whose cases are not yet alike, so only if the round is a long one.
  void offer_if_overdue(const std::function<Results()>& gather) {
    if (Clock::now() > next_ + std::chrono::seconds(15)) offer(gather);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::function<void(Results)> receiver_;
  int rest_over_cost_;
  Clock::time_point next_ = Clock::now();
};

}  // namespace hetbench
