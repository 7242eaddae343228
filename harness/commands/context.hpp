// Where, when and how results came to be.
#pragma once

#include "control/run.hpp"
#include "hosts/cluster.hpp"

namespace hetbench {

/// As the results give times: RFC 3339, in UTC.
std::string time_now();

/// The machine, the commit, the time and the command line.
void add_context(Results& results);

/// After that, each host's. The run's own becomes the first host's, since the controller may be any machine.
void add_hosts(Results& results, const std::vector<Host>& hosts);

/// All of it, with the plan's seed and CPUs, and a warning on every case if those are shared.
void add_context(Results& results, const Plan& plan);

}  // namespace hetbench
