// Whether the contenders and memory kinds that a profile requires are here.
#pragma once

#include "control/run.hpp"
#include "profile/profile.hpp"

namespace hetbench {

struct Trial {
  std::string state;  ///< "ready", "missing" or "broken".
  std::string detail;
  bool passes_messages = false;
};

/// Starts the contender and moves some data, since an installed library may still be unable to run.
Trial try_out(const Contender& contender, const std::vector<Placement>& ranks);

/// Why hetcomm cannot move a message between these ranks in this kind of memory, or nothing if it can.
std::string why_unusable(const std::string& memory, const std::vector<Placement>& ranks);

/// Tries each of the profile's kinds, unless the plan was given another. Throws if one is missing.
void require_memory_kinds(const Profile& profile, const Plan& plan);

}  // namespace hetbench
