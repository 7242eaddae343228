#include "results/ranking.hpp"

#include "contenders/catalog.hpp"

namespace hetbench {
namespace {

/// Judged round by round, which takes out what the machine did to both.
bool beats(const Case& one, const Case& other) {
  const int order = compare(one.rounds, other.rounds);
  return one.lower_is_better() ? order < 0 : order > 0;
}

}  // namespace

std::vector<Cases> tiers_of(Cases cases) {
  const auto badness = [](const Case* one) {
    return std::pair(one->lower_is_better() ? one->estimate.value : -one->estimate.value, one);
  };
  std::map<const Case*, std::ptrdiff_t> defeats;
  for (const Case* one : cases) {
    defeats[one] = std::ranges::count_if(cases, [&](const Case* other) { return beats(*other, *one); });
  }
  std::ranges::sort(cases, {}, [&](const Case* one) { return std::pair(defeats[one], badness(one)); });
  std::vector<Cases> tiers;
  for (const Case* one : cases) {
    const auto beats_it = [&](const Case* other) { return beats(*other, *one); };
    if (tiers.empty() || std::ranges::any_of(tiers.back(), beats_it)) tiers.emplace_back();
    tiers.back().push_back(one);
  }
  for (Cases& tier : tiers) std::ranges::sort(tier, {}, badness);
  return tiers;
}

Cases ranked_among(const Cases& group, const std::vector<std::string>& localities) {
  Cases chosen;
  std::ranges::copy_if(group, std::back_inserter(chosen), [&](const Case* one) {
    return one->status == CaseStatus::ok && one->via != machine_floor &&
           (localities.empty() || std::ranges::count(localities, one->locality) != 0);
  });
  return chosen;
}

Cases advisable_among(const Cases& group, const std::vector<std::string>& localities) {
  Cases candidates = ranked_among(group, localities);
  const auto unreliable = [](const Case* one) { return one->metrics.contains("lost"); };
  if (!std::ranges::all_of(candidates, unreliable)) std::erase_if(candidates, unreliable);
  std::erase_if(candidates,
                [](const Case* one) { return !one->estimate.interval || one->rounds.size() < fewest_rounds; });
  return candidates;
}

}  // namespace hetbench
