#include "stats/history.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

namespace hetbench {
namespace {

using Costs = std::span<const double>;

/// One or two odd runs between steady ones are noise, and no period.
constexpr std::size_t shortest_period = 3;
/// In standard deviations: how much closer to their levels a cut must bring the runs, summed over all of them.
constexpr double price_of_a_cut = 6;
/// In standard deviations: how far from its period a run must lie to be left out of it.
constexpr double outlier_distance = 4;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double mean(Costs costs) { return std::reduce(costs.begin(), costs.end()) / static_cast<double>(costs.size()); }

/// A standard deviation that neither a step nor an outlier sways, since it rests on the usual change between
/// neighbours.
double rough_noise(Costs costs) {
  constexpr double median_change_of_a_normal = 0.954;
  std::vector<double> changes;
  for (std::size_t at = 1; at < costs.size(); ++at) changes.push_back(std::abs(costs[at] - costs[at - 1]));
  return median(changes) / median_change_of_a_normal;
}

/// Where each period starts, followed by the number of runs. The cuts are those that give the least sum of distances
/// from the periods' medians, with `price` added for each. Only the last period may be shorter than the shortest.
std::vector<std::size_t> cut_into_periods(Costs costs, double price) {
  std::vector<double> least(costs.size() + 1, std::numeric_limits<double>::infinity());
  std::vector<std::size_t> last_start(costs.size() + 1);
  least[0] = 0;
  for (std::size_t start = 0; start < costs.size(); ++start) {
    std::vector<double> sorted;
    for (std::size_t end = start + 1; end <= costs.size(); ++end) {
      sorted.insert(std::ranges::upper_bound(sorted, costs[end - 1]), costs[end - 1]);
      if (sorted.size() < shortest_period && end != costs.size()) continue;
      double total = least[start] + price;
      for (const double cost : sorted) total += std::abs(cost - sorted[sorted.size() / 2]);
      if (total >= least[end]) continue;
      least[end] = total;
      last_start[end] = start;
    }
  }
  std::vector<std::size_t> starts{costs.size()};
  while (starts.front() != 0) starts.insert(starts.begin(), last_start[starts.front()]);
  return starts;
}

/// Code gets faster, gets slower, or gets slower and is fixed. A level that has been lower for a while and has then
/// come back shows a machine that changes its speed, until a long steady period shows otherwise. A latest rise from a
/// lasting level, or from the original one, is no such evidence, since it is what is being judged.
bool wanders(Costs costs, const std::vector<std::size_t>& starts) {
  const auto level = [&](std::size_t period) {
    const Costs own = costs.first(starts[period + 1]).subspan(starts[period]);
    return median({own.begin(), own.end()});
  };
  bool restless = false;
  for (std::size_t period = 2; period + 1 < starts.size(); ++period) {
    const double dip = level(period - 1);
    const double rise = level(period) - dip;
    const bool was_normal = starts[period] - starts[period - 1] >= fewest_earlier_runs || level(0) - dip < rise / 2;
    const bool may_be_regression = period + 2 == starts.size() && was_normal;
    if (rise > 0 && dip < level(period - 2) && !may_be_regression) restless = true;
    if (starts[period + 1] - starts[period] > runs_until_accepted) restless = false;
  }
  return restless;
}

struct Period {
  std::size_t first, end;
  std::vector<double> costs;  ///< Without the outliers.
};

/// One spoiled night must not blind the gate for a month. More than one in ten are this machine's noise, and stay.
void drop_outliers(std::vector<Period>& periods, double noise) {
  for (std::size_t allowed = std::max<std::size_t>(1, periods.back().end / 10); allowed > 0; --allowed) {
    double furthest = outlier_distance * noise;
    std::vector<double>* owner = nullptr;
    std::vector<double>::iterator outlier;
    for (Period& period : periods) {
      if (period.costs.size() < shortest_period) continue;
      const double centre = median(period.costs);
      const auto worst =
          std::ranges::max_element(period.costs, {}, [&](double cost) { return std::abs(cost - centre); });
      if (std::abs(*worst - centre) <= furthest) continue;
      furthest = std::abs(*worst - centre);
      owner = &period.costs;
      outlier = worst;
    }
    if (owner == nullptr) return;
    owner->erase(outlier);
  }
}

/// The standard deviation of a run about the mean of its period.
struct Spread {
  double deviation = 0;
  int freedom = 0;
};

Spread spread_within(const std::vector<Period>& periods) {
  Spread spread;
  double squares = 0;
  for (const Period& period : periods) {
    const double centre = mean(period.costs);
    for (const double cost : period.costs) squares += (cost - centre) * (cost - centre);
    spread.freedom += static_cast<int>(period.costs.size()) - 1;
  }
  spread.deviation = std::sqrt(squares / spread.freedom);
  return spread;
}

/// The place, after `first`, from which on the runs are most clearly over `bar`. No one run counts for more than
/// another that is plainly on its side, so an old outlier does not draw the answer to itself.
std::size_t start_of_step(Costs costs, std::size_t first, double level, double bar, double noise) {
  std::size_t start = costs.size() - 1;
  double sum = 0;
  double most = 0;
  for (std::size_t at = costs.size() - 2; at > first; --at) {
    const double excess = costs[at] - level - bar;
    sum += std::clamp(excess, -bar, bar);
    // Whatever lies before a run that was plainly good, or before two that seem so, was another regression.
    if (excess < -2 * noise || sum < most - 1.5 * bar) break;
    if (sum <= most) continue;
    most = sum;
    start = at;
  }
  return start;
}

}  // namespace

HistoryComparison compare_with_history(const std::vector<RunLevel>& levels, double tolerance, double least_noise) {
  const std::size_t earlier = levels.size() - 1;
  std::vector<double> all(levels.size());
  std::vector<double> errors(earlier);
  std::ranges::transform(levels, all.begin(), &RunLevel::cost);
  std::ranges::transform(std::span(levels).first(earlier), errors.begin(), &RunLevel::error);
  const Costs costs = all;
  // Runs cannot agree better than the rounds of each allow, though a few may seem to by chance.
  const double usual_error = median(errors);
  const double least = std::max(least_noise, usual_error);
  const double rough = std::max(least, rough_noise(costs.first(earlier)));

  std::vector<std::size_t> starts = cut_into_periods(costs, std::max(price_of_a_cut * rough, tolerance));
  if (wanders(costs, starts)) starts = {0, costs.size()};
  const std::size_t present = starts[starts.size() - 2];
  std::vector<Period> periods;
  for (std::size_t at = 0; starts[at] < earlier; ++at) {
    const Costs own = costs.first(std::min(starts[at + 1], earlier)).subspan(starts[at]);
    periods.push_back({starts[at], starts[at] + own.size(), {own.begin(), own.end()}});
  }
  drop_outliers(periods, rough);
  const Spread spread = spread_within(periods);
  const double noise = std::max(least, spread.deviation);
  // A run that is shorter or more restless than the others is less certain than their spread says.
  const double extra_variance = std::max(0.0, std::pow(levels.back().error, 2) - std::pow(2 * noise, 2));

  HistoryComparison comparison{.noise = noise};
  for (std::size_t at = 0; at < periods.size(); ++at) {
    const Period& period = periods[at];
    const double level = mean(period.costs);
    if (earlier - period.end >= runs_until_accepted) {
      const double step = mean(periods[at + 1].costs) - level;
      comparison.accepted = step > tolerance ? std::optional(std::pair(period.end, step)) : std::nullopt;
      continue;
    }
    if (period.end - period.first < shortest_period) continue;
    const auto against_it = [&](Costs later, double more_variance) {
      const double share = 1 / static_cast<double>(later.size()) + 1 / static_cast<double>(period.costs.size());
      return RunDifference::exactly(mean(later) - level, std::sqrt(noise * noise * share + more_variance),
                                    spread.freedom);
    };
    PeriodComparison one{.first = period.first, .end = period.end, .newest = against_it(costs.last(1), extra_variance)};
    if (period.end <= present && present < earlier) one.sustained = against_it(costs.subspan(present), 0);
    const double half_step = one.sustained.value_or(one.newest).value / 2;
    const double bar = std::min(half_step, std::max(tolerance, 3 * noise));
    one.first_bad = bar > 0 ? start_of_step(costs, period.first, level, bar, noise) : earlier;
    comparison.periods.push_back(one);
  }
  return comparison;
}

}  // namespace hetbench
