#include "performance/clock.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>
#include <string>
#include <thread>

namespace hetbench {

Ticks step_of(std::span<const Ticks> readings) {
  Ticks least = 0;
  Ticks common = 0;
  bool stood_still = false;
  for (std::size_t at = 1; at < readings.size(); ++at) {
    const Ticks rise = readings[at] - readings[at - 1];
    stood_still = stood_still || rise == 0;
    if (rise > 0 && (least == 0 || rise < least)) least = rise;
    common = std::gcd(common, rise);
  }
  // A clock that moved every time may still have moved by only a step or two.
  return stood_still ? least : least <= 2 * common ? common : 0;
}

const Clock& Clock::get() {
  static const Clock clock;
  return clock;
}

std::string Clock::identity() const {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code no_time_namespaces;
  return boot + name() + std::filesystem::read_symlink("/proc/self/ns/time", no_time_namespaces).string();
}

Clock::Clock() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  counts_cycles_ = source == counter_kind.clock_source;
  if (!counts_cycles_) return;

  struct Instant {
    Ticks cycles, ns;
  };
  // The tightest of several brackets is one that no interrupt fell into.
  const auto read_both = [] {
    Instant best{};
    Ticks tightest = std::numeric_limits<Ticks>::max();
    for (int attempt = 0; attempt < 16; ++attempt) {
      const Ticks before = monotonic();
      const Ticks cycles = read_counter();
      const Ticks width = monotonic() - before;
      if (width < tightest) {
        tightest = width;
        best = {cycles, before + width / 2};
      }
    }
    return best;
  };
  const Instant first = read_both();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const Instant second = read_both();
  ns_per_tick_ = static_cast<double>(second.ns - first.ns) / static_cast<double>(second.cycles - first.cycles);
  if (const double hertz = stated_counter_hertz(); std::abs(hertz * ns_per_tick_ / 1e9 - 1) < 0.005) {
    ns_per_tick_ = 1e9 / hertz;
  }

  if (!counter_kind.may_be_coarse) return;
  std::array<Ticks, 1024> readings{};
  std::ranges::generate(readings, read_counter);
  step_ = static_cast<std::int32_t>(step_of(readings));
}

}  // namespace hetbench
