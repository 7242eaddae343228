#include "performance/clock.hpp"

#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace hetbench {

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
  counts_cycles_ = has_cycle_counter && source == "tsc";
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
      const Ticks cycles = read_cycle_counter();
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
}

}  // namespace hetbench
