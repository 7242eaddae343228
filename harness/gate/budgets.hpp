// The gate on one run and a profile's budgets.
#pragma once

#include <functional>

#include "profile/profile.hpp"
#include "results/results.hpp"

namespace hetbench {

/// How a run must have been made, for the budgets to apply to it.
struct Conditions {
  std::vector<std::size_t> sizes;  ///< Those that a budget with no size of its own requires.
  /// Why a case cannot be held to a budget, or nothing.
  std::function<std::string(const Budget&, const Case&)> objection;
  /// Why a case had more to do than the budgets allow for, or nothing. Such a case can pass, but cannot be over budget.
  std::function<std::string(const Case&)> excuse;
};

/// A judgement for each case that a budget covers. A budget that covers none, or lacks a required size, has failed.
std::vector<Judgement> judge_budgets(const Results& results, const std::vector<Budget>& budgets,
                                     const Conditions& conditions = {});

/// A failure for each of these contenders that no case was measured with.
std::vector<Judgement> judge_presence(const Results& results, const std::vector<std::string>& contenders);

/// A failure for each case that failed.
std::vector<Judgement> judge_failures(const Results& results);

}  // namespace hetbench
