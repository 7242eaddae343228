// The memory kinds that a profile requires.
#pragma once

#include "control/run.hpp"
#include "profile/profile.hpp"

namespace hetbench {

/// Why hetcomm cannot move a message between these ranks in this kind of memory, or nothing if it can.
std::string why_unusable(const std::string& memory, const std::vector<Placement>& ranks);

/// Tries each of the profile's kinds, unless the plan was given another. Throws if one is missing.
void require_memory_kinds(const Profile& profile, const Plan& plan);

}  // namespace hetbench
