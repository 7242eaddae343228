#include "rounds/pace.hpp"

#include <algorithm>

namespace hetbench {

bool Pace::wants_round(std::size_t rounds_done, Seconds elapsed) const {
  if (is_continuous || rounds_done < least_rounds) return true;
  return rounds_done < most_rounds && elapsed + elapsed / static_cast<double>(rounds_done) < budget;
}

bool Pace::ends_epoch(Seconds cost, Seconds age, std::size_t rounds) const {
  return !is_continuous && (age > std::max(age_over_cost * cost, least_age) || rounds >= most_rounds_in_epoch);
}

Pace::Seconds Pace::time_left(double rounds, Seconds elapsed, Seconds in_slices) const {
  const auto until = [&](std::size_t total, Seconds spent) {
    return spent * (static_cast<double>(total) / rounds - 1);
  };
  const Seconds by_budget = std::min(budget - elapsed, until(most_rounds, elapsed));
  return std::max({by_budget, until(least_rounds, in_slices), Seconds(0)});
}

}  // namespace hetbench
