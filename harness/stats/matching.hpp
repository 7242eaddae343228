// Runs compared round by round, each round with those of other runs in which the machine was in the same state.
//
// A ratio to a baseline takes out what the machine does to both alike. But a guest whose CPUs are moved further apart,
// or come to share a core, slows each contender by a factor of its own. The contenders that have not changed tell such
// states apart, so they serve as the controls of a nearest-neighbour match.
#pragma once

#include <optional>

#include "stats/between_runs.hpp"

namespace hetbench {

/// The logarithms of the costs in each round of a run. All have the same length.
struct ControlledRun {
  std::vector<double> costs;
  std::vector<std::vector<double>> controls;  ///< The first is the baseline of the ratio.
};

/// Each run's cost over its baseline's, less what that is in like rounds of the others. The last run is matched against
/// the others, and none against it. A level is absent if too few of the run's rounds have a match.
std::vector<std::optional<RunLevel>> matched_levels(const std::vector<ControlledRun>& runs);

}  // namespace hetbench
