// The cheapest trustworthy clock: a reading must fit inside the flight of one cache line.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "performance/processor.hpp"

namespace hetbench {

using Ticks = std::int64_t;
using std::chrono::nanoseconds;

/// The processor's counter where the kernel itself trusts it, and otherwise CLOCK_MONOTONIC.
class Clock {
 public:
  /// Calibrated on first use, which takes two milliseconds. Copy it, to keep it in registers.
  static const Clock& get();

  [[nodiscard]] Ticks now() const { return counts_cycles_ ? read_counter() : monotonic(); }
  [[nodiscard]] double to_ns(Ticks ticks) const { return static_cast<double>(ticks) * ns_per_tick_; }
  [[nodiscard]] Ticks to_ticks(double ns) const { return static_cast<Ticks>(ns / ns_per_tick_); }
  [[nodiscard]] Ticks after(nanoseconds span) const { return now() + to_ticks(static_cast<double>(span.count())); }
  [[nodiscard]] const char* name() const { return counts_cycles_ ? counter_kind.name : "monotonic"; }
  /// By how much a reading goes up at once, if that is about what a reading takes, or more; otherwise zero. Many Arm
  /// boards count at 19 to 54 MHz, and newer ones may state 1 GHz and add 32 at a time.
  [[nodiscard]] Ticks step() const { return step_; }
  /// Two processes for which this is the same can compare their readings.
  [[nodiscard]] std::string identity() const;

 private:
  Clock();
  static Ticks monotonic() { return nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

  bool counts_cycles_ = false;
  std::int32_t step_ = 0;
  double ns_per_tick_ = 1;
};

/// The same, from readings that were taken one straight after another.
Ticks step_of(std::span<const Ticks> readings);

}  // namespace hetbench
