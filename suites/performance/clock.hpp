// The cheapest trustworthy clock: a reading must fit inside the flight of one cache line.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#if defined(__x86_64__)
#include <x86gprintrin.h>
#endif

namespace hetbench {

using Ticks = std::int64_t;
using std::chrono::nanoseconds;

#if defined(__x86_64__)
inline constexpr bool has_cycle_counter = true;
inline Ticks read_cycle_counter() { return static_cast<Ticks>(__rdtsc()); }
#else
inline constexpr bool has_cycle_counter = false;
inline Ticks read_cycle_counter() { return 0; }
#endif

/// The time-stamp counter where the kernel itself trusts it, and otherwise CLOCK_MONOTONIC.
class Clock {
 public:
  /// Calibrated on first use, which takes two milliseconds. Copy it, to keep it in registers.
  static const Clock& get();

  [[nodiscard]] Ticks now() const { return counts_cycles_ ? read_cycle_counter() : monotonic(); }
  [[nodiscard]] double to_ns(Ticks ticks) const { return static_cast<double>(ticks) * ns_per_tick_; }
  [[nodiscard]] Ticks to_ticks(double ns) const { return static_cast<Ticks>(ns / ns_per_tick_); }
  [[nodiscard]] Ticks after(nanoseconds span) const { return now() + to_ticks(static_cast<double>(span.count())); }
  [[nodiscard]] const char* name() const { return counts_cycles_ ? "tsc" : "monotonic"; }
  /// Two processes for which this is the same can compare their readings.
  [[nodiscard]] std::string identity() const;

 private:
  Clock();
  static Ticks monotonic() { return nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

  bool counts_cycles_ = false;
  double ns_per_tick_ = 1;
};

}  // namespace hetbench
