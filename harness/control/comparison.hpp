// Two builds measured against each other.
#pragma once

#include <array>
#include <functional>

#include "performance/clock.hpp"
#include "results/results.hpp"

namespace hetbench {

/// What one slice gave.
struct Observation {
  double figure;    ///< Of the case's metric.
  Samples samples;  ///< Empty in suites that time no single operation.
};

/// One case, during the life of one set of workers. The observations of a round were taken back to back.
struct Epoch {
  std::vector<Observation> baseline, candidate;
};

struct Comparison {
  /// The baseline's hetbench and the candidate's. Each in turn replaces the last word of every `Placement::command`.
  std::array<std::string, 2> programs;
  nanoseconds slice_time;
  /// Called after each epoch for each case that both builds completed. A case is measured until this returns false.
  std::function<bool(const Case& identity, const Epoch& epoch)> wants_more;
  bool judges_tails = false;  ///< Of `jitter`.
};

}  // namespace hetbench
