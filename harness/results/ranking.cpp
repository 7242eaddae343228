#include "results/ranking.hpp"

#include "contenders/catalog.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

/// However steady two runs were within themselves, they differ by about this factor.
constexpr double least_lead_across_runs = 1.1;

Interval ends_of(const Estimate& estimate) {
  return estimate.interval.value_or(Interval{estimate.value, estimate.value});
}

/// The tail of a case with a deadline, or else the case's own figure.
Interval range_of(const Case& one) { return ends_of(*estimate_of(one, headline_of(one).metric)); }

/// Absent unless both have a deadline.
std::optional<bool> is_more_punctual(const Case& one, const Case& other) {
  const auto ours = lateness_of(one);
  const auto theirs = lateness_of(other);
  if (!ours || !theirs) return {};
  if (ours->share() != theirs->share()) return ours->share() < theirs->share();
  return range_of(one).high < range_of(other).low;
}

}  // namespace

std::tuple<double, double, std::string_view> standing_of(const Case* one) {
  const auto lateness = lateness_of(*one);
  const double figure = headline_of(*one).estimate.value;
  return {lateness ? lateness->share() : 0, one->lower_is_better() ? figure : -figure, one->via};
}

bool beats(const Case& one, const Case& other) {
  if (const auto punctual = is_more_punctual(one, other)) return *punctual;
  const int order = compare(one.rounds, other.rounds);
  return one.lower_is_better() ? order < 0 : order > 0;
}

bool beats_across_runs(const Case& one, const Case* floor, const Case& other, const Case* other_floor) {
  if (const auto punctual = is_more_punctual(one, other)) return *punctual;
  // The floor's change says nothing of a share.
  const bool witnessed = floor != nullptr && other_floor != nullptr && !one.metric.ends_with("_share") &&
                         floor->estimate.value > 0 && other_floor->estimate.value > 0;
  const double machine = witnessed ? floor->estimate.value / other_floor->estimate.value : 1;
  const Interval ours = range_of(one);
  const Interval theirs = range_of(other);
  return one.lower_is_better() ? ours.high * least_lead_across_runs < theirs.low * std::min(machine, 1.0)
                               : ours.low > theirs.high * std::max(machine, 1.0) * least_lead_across_runs;
}

std::vector<Cases> tiers_of(Cases cases, const std::function<bool(const Case&, const Case&)>& wins) {
  std::ranges::stable_sort(cases, {}, standing_of);
  std::map<const Case*, Cases> beaten_by;
  for (const Case* one : cases) {
    std::ranges::copy_if(cases, std::back_inserter(beaten_by[one]),
                         [&](const Case* other) { return other != one && wins(*other, *one); });
  }
  const auto defeats = [&](const Case* one) { return beaten_by[one].size(); };
  std::vector<Cases> tiers;
  while (!cases.empty()) {
    // This is 0, unless some beat each other in a circle.
    const std::size_t fewest = defeats(std::ranges::min(cases, {}, defeats));
    Cases& tier = tiers.emplace_back();
    std::ranges::copy_if(cases, std::back_inserter(tier), [&](const Case* one) { return defeats(one) == fewest; });
    for (const Case* placed : tier) {
      std::erase(cases, placed);
      for (auto& [one, winners] : beaten_by) std::erase(winners, placed);
    }
  }
  return tiers;
}

bool is_ranked(const Case& one) {
  return one.status == CaseStatus::ok && one.via != machine_floor && one.tool.empty() && one.name.empty() &&
         !one.rounds.empty();
}

std::map<const Case*, std::size_t> ranks_in(const Results& results) {
  std::map<CaseKey, Cases> groups;
  for (const Case& one : results.cases) {
    CaseKey key = one.key();
    key.via.clear();
    if (is_ranked(one)) groups[key].push_back(&one);
  }
  std::map<const Case*, std::size_t> ranks;
  for (const auto& [key, group] : groups) {
    std::size_t rank = 1;
    for (const Cases& tier : tiers_of(group)) {
      for (const Case* one : tier) ranks[one] = rank;
      rank += tier.size();
    }
  }
  return ranks;
}

}  // namespace hetbench
