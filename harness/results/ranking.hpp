// Who beats whom, among cases that shared their rounds.
#pragma once

#include "results/results.hpp"

namespace hetbench {

using Cases = std::vector<const Case*>;

/// Best first, in tiers of cases that cannot be told apart. A case is placed by how many others beat it, so
/// that noise alone never moves it down.
std::vector<Cases> tiers_of(Cases cases);

/// The contenders of `group` that gave a figure, at any of `localities`, or at all if that is empty.
Cases ranked_among(const Cases& group, const std::vector<std::string>& localities);

/// Those of them that may be advised. Speed is no reason to give up delivery, so an unreliable contender counts only
/// where there is no other.
Cases advisable_among(const Cases& group, const std::vector<std::string>& localities);

}  // namespace hetbench
