// The gate on one run and a profile's budgets.
#pragma once

#include "profile/profile.hpp"
#include "results/results.hpp"

namespace hetbench {

/// A judgement for each case that a budget covers. A budget that covers none has failed.
std::vector<Judgement> judge_budgets(const Results& results, const std::vector<Budget>& budgets);

/// A failure for each of these contenders that no case was measured with.
std::vector<Judgement> judge_presence(const Results& results, const std::vector<std::string>& contenders);

/// A failure for each case that failed.
std::vector<Judgement> judge_failures(const Results& results);

}  // namespace hetbench
