#include "stats/between_runs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

namespace hetbench {
namespace {

/// Floors within 10% of a level count as the same state of the machine.
constexpr double likeness = 0.1;
/// A run is cut into this many periods, of at least two rounds each.
constexpr std::size_t most_periods = 6;
/// However steady a run was within itself, the next one starts with other pages and at another temperature.
constexpr double least_noise = 0.01;

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto under = static_cast<std::size_t>(place);
  return std::lerp(values[under], values[std::min(under + 1, values.size() - 1)], place - std::floor(place));
}

/// The level of the floor that the two runs have most rounds in common at, if they have enough at any.
std::optional<double> common_level(std::vector<double> one, std::vector<double> other) {
  std::ranges::sort(one);
  std::ranges::sort(other);
  const auto near = [](const std::vector<double>& sorted, double level) {
    return std::ranges::upper_bound(sorted, level + likeness) - std::ranges::lower_bound(sorted, level - likeness);
  };
  std::optional<double> best;
  auto most = static_cast<std::ptrdiff_t>(fewest_rounds) - 1;
  for (const std::vector<double>* levels : {&one, &other}) {
    for (const double level : *levels) {
      if (const auto shared = std::min(near(one, level), near(other, level)); shared > most) {
        most = shared;
        best = level;
      }
    }
  }
  return best;
}

Series rounds_near(const Series& series, double level) {
  Series kept;
  for (std::size_t round = 0; round < series.floor.size(); ++round) {
    if (series.floor[round] < level - likeness || series.floor[round] > level + likeness) continue;
    kept.costs.push_back(series.costs[round]);
    kept.floor.push_back(series.floor[round]);
  }
  return kept;
}

std::vector<double> over_floor(const Series& series) {
  std::vector<double> costs = series.costs;
  for (std::size_t round = 0; round < costs.size(); ++round) costs[round] -= series.floor[round];
  return costs;
}

/// The median of each period.
std::vector<double> levels_of(const std::vector<double>& costs) {
  const std::size_t periods = std::min(most_periods, costs.size() / 2);
  const auto start_of = [&](std::size_t period) {
    return costs.begin() + static_cast<std::ptrdiff_t>(period * costs.size() / periods);
  };
  std::vector<double> levels(periods);
  for (std::size_t period = 0; period < periods; ++period)
    levels[period] = median({start_of(period), start_of(period + 1)});
  return levels;
}

/// A whole run may fall into one period of the machine, so runs are taken to differ as much as the periods of a run do,
/// however many rounds they have. The more restless run counts, since the other may have met only one kind of period.
RunDifference plain_difference(const std::vector<double>& earlier, const std::vector<double>& later) {
  RunDifference difference{.value = median(later) - median(earlier)};
  difference.least = difference.most = difference.whole = difference.value;
  double spread = least_noise;
  for (const std::vector<double>* costs : {&earlier, &later}) {
    const std::vector<double> levels = levels_of(*costs);
    const std::size_t periods = levels.size();
    const double centre = median(levels);
    double deviations = 0;
    for (const double level : levels) deviations += std::abs(level - centre);
    // The mean absolute deviation, scaled as for a normal distribution: one wild period sways it less than a square.
    spread = std::max(spread, std::sqrt(std::numbers::pi / 2) * deviations / static_cast<double>(periods - 1));
    difference.freedom += static_cast<int>(periods) - 1;
  }
  difference.noise = std::numbers::sqrt2 * spread;
  return difference;
}

}  // namespace

Interval RunDifference::bounds(double risk) const {
  // A trend asks for the same few quantiles tens of thousands of times, and each takes an iteration.
  thread_local std::map<std::pair<int, double>, double> known;
  const auto [entry, added] = known.try_emplace({freedom, risk});
  if (added) entry->second = quantile(complement(boost::math::students_t(freedom), risk));
  return {least - entry->second * noise, most + entry->second * noise};
}

RunLevel level_of(const std::vector<double>& costs) {
  // The mean of the middle half ignores stalls almost as the median does, and varies less from run to run.
  const double low = percentile(costs, 0.25);
  const double high = percentile(costs, 0.75);
  RunLevel level;
  double kept = 0;
  for (const double cost : costs) {
    if (cost < low || cost > high) continue;
    level.cost += cost;
    ++kept;
  }
  level.cost /= kept;
  // Neighbouring rounds share their workers and the machine's state, so only whole periods count as independent.
  const std::vector<double> levels = levels_of(costs);
  const auto periods = static_cast<double>(levels.size());
  const double centre = std::reduce(levels.begin(), levels.end()) / periods;
  for (const double one : levels) level.error += (one - centre) * (one - centre);
  level.error = std::sqrt(level.error / (periods - 1) / periods);
  return level;
}

RunDifference difference_between(const RunLevel& earlier, const RunLevel& later) {
  const double noise = std::hypot(earlier.error, later.error, std::numbers::sqrt2 * least_noise);
  return RunDifference::exactly(later.cost - earlier.cost, noise, 2 * (static_cast<int>(most_periods) - 1));
}

Series at_its_best(Series series) {
  const double best = std::ranges::min(levels_of(series.costs));
  for (double& cost : series.costs) cost = std::min(cost, best);
  return series;
}

Series at_its_worst(Series series) {
  const double worst = std::ranges::max(levels_of(series.costs));
  for (double& cost : series.costs) cost = std::max(cost, worst);
  return series;
}

RunDifference difference_between(const Series& earlier, const Series& later) {
  if (earlier.floor.empty() || later.floor.empty()) return plain_difference(earlier.costs, later.costs);
  const std::optional<double> level = common_level(earlier.floor, later.floor);
  const Series before = level ? rounds_near(earlier, *level) : earlier;
  const Series after = level ? rounds_near(later, *level) : later;
  RunDifference difference = plain_difference(before.costs, after.costs);
  const RunDifference relative = plain_difference(over_floor(before), over_floor(after));
  // A machine that is slower throughout still has some rounds like the other's worst, so matching cannot see it.
  difference.machine = percentile(later.floor, 0.25) - percentile(earlier.floor, 0.25);
  std::tie(difference.least, difference.most) =
      std::minmax({difference.value, relative.value, difference.value - difference.machine});
  difference.noise = std::min(difference.noise, relative.noise);
  difference.compared_share = static_cast<double>(after.costs.size()) / static_cast<double>(later.costs.size());
  difference.whole = median(later.costs) - median(earlier.costs);
  return difference;
}

}  // namespace hetbench
