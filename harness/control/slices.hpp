// How a plan's time is divided. A slice is one short measurement of one case. A round has a slice of each case, and an
// epoch is the rounds that one set of worker processes runs.
#pragma once

#include "control/run.hpp"

namespace hetbench {

Pace pace_of(const Plan& plan);

const std::vector<std::size_t>& sizes_of(const Plan& plan, const SuiteInfo& suite);

/// The slice for a suite and size. The caller fills in its variant and its seed.
Slice slice_of(const Plan& plan, const SuiteInfo& suite, std::size_t size);

/// The same, for the plan's flows. It lasts for whole periods of the slowest.
Slice slice_of_flows(const Plan& plan);

}  // namespace hetbench
