// Several measurements at once.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// Adds the cases and libraries of `part`.
void append(Results& whole, Results part);

/// Called every second, with a way to get the results so far of the plans that have an `interim`.
using WhileWaiting = std::function<void(const std::function<Results()>& so_far)>;

/// Each plan gets a process of its own, since Google Benchmark runs one thing at a time. None may hold a comparison.
std::vector<Measured> measure_together(const std::vector<Plan>& plans, const WhileWaiting& while_waiting);

}  // namespace hetbench
