// Times that may be only a few steps of the clock.
#pragma once

#include "performance/clock.hpp"
#include "performance/histogram.hpp"

namespace hetbench {

/// A clock of 25 MHz reads 10 ns as 0 three times, and then as 40. So a short reading that is no more than the clock's
/// error above the usual one waits for others, and each is recorded as their mean. A longer one is recorded as it is,
/// and so is every reading of a clock with no `step`.
class IntervalRecorder {
 public:
  /// Readings wait until they add up to this many steps.
  static constexpr Ticks steps_in_pool = 32;

  IntervalRecorder(Histogram& times, double ns_per_tick, Ticks step)
      : times_(times), ns_per_tick_(ns_per_tick), step_(static_cast<double>(step)), enough_(steps_in_pool * step) {}

  /// Records `share` of each interval.
  IntervalRecorder(Histogram& times, const Clock& clock, double share = 1)
      : IntervalRecorder(times, clock.to_ns(1) * share, clock.step()) {}

  IntervalRecorder(const IntervalRecorder&) = delete;
  IntervalRecorder& operator=(const IntervalRecorder&) = delete;

  /// The last few may have seen no step at all. They are then given one, which is the most that they can have taken.
  ~IntervalRecorder() {
    if (waiting_ != 0) flush(std::max(static_cast<double>(sum_), step_));
  }

  void record(Ticks reading) {
    const auto ticks = static_cast<double>(reading);
    if (reading >= enough_ || !is_usual(ticks)) return times_.record(ticks * ns_per_tick_);
    sum_ += reading;
    ++waiting_;
    if (sum_ >= enough_) flush(static_cast<double>(sum_));
  }

 private:
  /// The usual one is a moving mean, which a spike hardly moves.
  bool is_usual(double ticks) {
    const double limit = usual_ + 1.5 * step_;
    usual_ += (std::min(ticks, limit) - usual_) * (1.0 / 16);
    return ticks <= limit;
  }

  void flush(double ticks) {
    times_.record(ticks * ns_per_tick_ / static_cast<double>(waiting_), waiting_);
    sum_ = 0;
    waiting_ = 0;
  }

  Histogram& times_;
  double ns_per_tick_;
  double step_;
  Ticks enough_;
  double usual_ = 0;
  Ticks sum_ = 0;
  std::uint64_t waiting_ = 0;
};

}  // namespace hetbench
