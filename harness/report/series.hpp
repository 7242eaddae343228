// The page's data for cases over time, and for maps of CPUs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "results/results.hpp"

namespace hetbench::report {

/// Adds `timeline`, `spikes`, `cpuPairs` and `bestPair`, as far as the case has them. See types.d.ts.
void add_series(nlohmann::json& object, const Case& one);

}  // namespace hetbench::report
