// What --continuous and the `cores` suite need of a plan. Each function throws UsageError, with the cure.
#pragma once

#include "commands/plan.hpp"

namespace hetbench {

/// A continuous run watches one case.
void check_continuous(const Plan& plan);

/// Chooses the pairs of CPUs, and the contenders to map. The ranks must have been placed.
void plan_cpu_map(Plan& plan, const PlanOptions& options);

}  // namespace hetbench
