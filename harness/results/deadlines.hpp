// Which contenders kept their deadlines.
#pragma once

#include "results/advice.hpp"

namespace hetbench {

struct DeadlineVerdict {
  bool all_held = true;
  std::string text;
};

/// A contender holds if none of its cases has more than `most_late` of its messages late. The floor is judged only if
/// it is alone. With `all_required`, one that was skipped has missed.
DeadlineVerdict judge_max_late(const Results& results, double most_late, bool all_required);

/// One transport must carry all the flows of a run, so advice goes by one of them: the flow that is late most, or else
/// the one with the shortest deadline. Returns `cases` without the other flows, and without a contender that does so
/// badly in one of those that another is better on the whole.
std::vector<RunCase> with_deciding_flows(const std::vector<RunCase>& cases);

}  // namespace hetbench
