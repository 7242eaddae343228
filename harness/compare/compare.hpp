// Results side by side.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct NamedResults {
  std::string name;
  Results results;
};

/// A table for each suite and size. A case is set against the contender named by `against`. Without that, it is set
/// against the same contender in the earliest file that has it, or else against the best of the earliest file.
std::string side_by_side(const std::vector<NamedResults>& files, const std::string& against);

}  // namespace hetbench
