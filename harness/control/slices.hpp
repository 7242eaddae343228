// How a plan's time is divided into slices, rounds and epochs.
#pragma once

#include "control/run.hpp"

namespace hetbench {

Pace pace_of(const Plan& plan);

const std::vector<std::size_t>& sizes_of(const Plan& plan, const SuiteInfo& suite);

/// All but its variant and its seed.
Slice slice_of(const Plan& plan, const SuiteInfo& suite, std::size_t size);

/// The same, for the plan's flows. It lasts for whole periods of the slowest.
Slice slice_of_flows(const Plan& plan);

}  // namespace hetbench
