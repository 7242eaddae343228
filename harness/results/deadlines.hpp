// Which contenders kept their deadlines.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct DeadlineVerdict {
  bool all_held = true;
  std::string text;
};

/// A contender holds if none of its cases has more than `most_late` of its messages late. The floor is judged only if
/// it is alone.
DeadlineVerdict judge_max_late(const Results& results, double most_late);

}  // namespace hetbench
