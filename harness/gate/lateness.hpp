// The gate on missed deadlines.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// What is known of how two cases were measured.
struct Circumstances {
  bool interleaved = false;  ///< They took turns, and so met the same machine.
  double floor_rise = 0;     ///< Otherwise, how much the share of the floor's own messages that were late rose.
  std::size_t epochs = 0;    ///< How many sets of workers there were, if that is known.
};

/// Whether `after` misses its deadline more often than `before`, by more than `threshold`. Both must have a deadline.
Judgement judge_lateness(const Case& before, const Case& after, double threshold, const Circumstances& circumstances);

}  // namespace hetbench
