// Whether a stored run was made as a profile says.
#pragma once

#include "commands/plan.hpp"
#include "gate/budgets.hpp"

namespace hetbench {

/// Only what is stated is required. `options` are those typed, with the profile applied to them.
Conditions conditions_of(const Profile& profile, const PlanOptions& options, const Results& results);

}  // namespace hetbench
