// Everything that a plan asks for: on each pair of hosts, and with the suites that need more than two ranks.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// The plan's `time` is shared among all of it. Among three hosts or more, the results name the outliers.
Measured measure_all(const Plan& plan, const Progress& progress);

}  // namespace hetbench
