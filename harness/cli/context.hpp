// Where, when and how results came to be.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// The machine, the commit, the time and the command line.
void add_context(Results& results);

/// The same, with the plan's seed and CPUs, and a warning on every case if those are shared.
void add_context(Results& results, const Plan& plan);

}  // namespace hetbench
