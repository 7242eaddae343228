// Several measurements at once.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// Each plan gets a process of its own, since Google Benchmark runs one thing at a time. None may hold a contest.
std::vector<Measured> measure_together(const std::vector<Plan>& plans);

}  // namespace hetbench
