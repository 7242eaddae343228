// What the soaks share: when they end, what they may leave behind, and how they report.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/must.hpp"
#include "support/resources.hpp"

namespace hetcomm::conformance {

struct SoakLimits {
  std::uint64_t kills;
  Clock::duration time = 1h;

  /// As the command line has set them.
  static SoakLimits chosen();
};

/// Calls `kill_one` a few times to warm up, and then until either limit. This process must then hold no more than it
/// did after warming up, but for `spare` and 16 MiB. Returns the start of a report: "N kills of `victims`, ...".
std::string repeat_kills(SoakLimits limits, const std::string& victims, const std::function<void()>& kill_one,
                         const Resources& spare = {.heap_blocks = 9});

/// Prints the line, except in a quick case. `hetbench validate` adds up the kills that it starts with.
void report_soak(const std::string& line);

}  // namespace hetcomm::conformance
