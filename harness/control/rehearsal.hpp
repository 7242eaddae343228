// Short trials before a run, so that what cannot work is said at once.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// Why workers at these places cannot run so, with the cure; or nothing if they can.
std::string why_refused(const Scheduling& scheduling, const std::vector<Placement>& ranks, Wait wait);

/// A sentence for each contender whose throughput is less than the plan's flows need. Throws UsageError if none has
/// half of that.
std::vector<std::string> find_overloads(const Plan& plan);

}  // namespace hetbench
