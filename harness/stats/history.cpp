#include "stats/history.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "stats/estimate.hpp"

namespace hetbench {
namespace {

using Costs = std::span<const double>;

/// One or two odd runs between steady ones are noise, and no period.
constexpr std::size_t shortest_period = 3;
/// In standard deviations: how much closer to their levels a cut must bring the runs, summed over all of them.
constexpr double price_of_a_cut = 6;
/// In standard deviations: how far from its period a run must lie to be left out of it.
constexpr double outlier_distance = 4;
/// In standard deviations: how much slower than a history's first runs the next ones must all be, to be another level.
constexpr double opening_distance = 3;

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

/// How many runs came before a slowdown, if they are too few for a period, and otherwise 0. No steady runs precede them
/// to show that they were odd, so they are the level to keep until that slowdown has been accepted.
std::size_t short_opening(Costs earlier, double noise) {
  for (std::size_t runs = 1; runs < shortest_period; ++runs) {
    const double gap = std::ranges::min(earlier.subspan(runs, shortest_period)) - std::ranges::max(earlier.first(runs));
    if (gap > opening_distance * noise && earlier.size() - runs <= runs_until_accepted) return runs;
  }
  return 0;
}

/// Code gets faster, gets slower, or gets slower and is fixed. A level that has been lower for a while and has then
/// come back suggests a machine that changes its speed, until a long steady period shows otherwise. The latest rises
/// from a lasting level, or from the original one, are no such evidence, since they are what is being judged.
bool wanders(Costs costs, const std::vector<std::size_t>& starts) {
  std::vector<double> levels;
  for (std::size_t period = 0; period + 1 < starts.size(); ++period) {
    const Costs own = costs.first(starts[period + 1]).subspan(starts[period]);
    levels.push_back(median({own.begin(), own.end()}));
  }
  bool restless = false;
  for (std::size_t period = 2; period < levels.size(); ++period) {
    const double dip = levels[period - 1];
    const double rise = levels[period] - dip;
    const bool was_normal = starts[period] - starts[period - 1] >= fewest_earlier_runs || levels[0] - dip < rise / 2;
    const bool may_be_regression = was_normal && std::ranges::is_sorted(Costs(levels).subspan(period));
    if (rise > 0 && dip < levels[period - 2] && !may_be_regression) restless = true;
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

/// The earlier runs, cut at `starts`, and the noise that is left within the cuts.
class Periods {
 public:
  Periods(Costs earlier, const std::vector<std::size_t>& starts, double rough_noise, double least_noise) {
    for (std::size_t at = 0; starts[at] < earlier.size(); ++at) {
      const Costs own = earlier.first(std::min(starts[at + 1], earlier.size())).subspan(starts[at]);
      all_.push_back({starts[at], starts[at] + own.size(), {own.begin(), own.end()}});
    }
    drop_outliers(all_, rough_noise);
    spread_ = spread_within(all_);
    spread_.deviation = std::max(spread_.deviation, least_noise);
  }

  [[nodiscard]] const std::vector<Period>& all() const { return all_; }
  [[nodiscard]] double noise() const { return spread_.deviation; }

  /// The mean of `later` against that of `period`. `error` is what the rounds of a single later run show.
  [[nodiscard]] RunDifference difference(const Period& period, Costs later, double error = 0) const {
    const double share = 1 / static_cast<double>(later.size()) + 1 / static_cast<double>(period.costs.size());
    // A run that is far shorter or more restless than the others is less certain than their spread says.
    const double variance = noise() * noise() * share + std::max(0.0, error * error - 4 * noise() * noise());
    return RunDifference::exactly(mean(later) - mean(period.costs), std::sqrt(variance), spread_.freedom);
  }

 private:
  std::vector<Period> all_;
  Spread spread_;
};

}  // namespace

HistoryComparison compare_with_history(const std::vector<RunLevel>& levels, double tolerance, double least_noise) {
  const std::size_t earlier = levels.size() - 1;
  std::vector<double> all(levels.size());
  std::vector<double> errors(earlier);
  std::ranges::transform(levels, all.begin(), &RunLevel::cost);
  std::ranges::transform(std::span(levels).first(earlier), errors.begin(), &RunLevel::error);
  const Costs costs = all;
  // Runs cannot agree better than the rounds of each allow, though a few may seem to by chance.
  const double least = std::max(least_noise, median(errors));
  const double rough = std::max(least, rough_noise(costs.first(earlier)));
  const std::size_t opening = short_opening(costs.first(earlier), rough);
  std::vector<std::size_t> starts =
      cut_into_periods(costs.subspan(opening), std::max(price_of_a_cut * rough, tolerance));
  for (std::size_t& start : starts) start += opening;
  if (opening != 0) starts.insert(starts.begin(), 0);
  const std::size_t present = starts[starts.size() - 2];
  const Periods periods(costs.first(earlier), starts, rough, least);

  HistoryComparison comparison{.noise = periods.noise()};
  if (wanders(costs, starts)) {
    const Periods joined(costs.first(earlier), {0, costs.size()}, rough, least);
    comparison.if_restless = joined.difference(joined.all()[0], costs.last(1), levels.back().error);
  }
  for (const Period& period : periods.all()) {
    const double level = mean(period.costs);
    const auto bar_for = [&](double step) { return std::min(step / 2, std::max(tolerance, 3 * periods.noise())); };
    // A slowdown that was fixed meanwhile has not been accepted, however long ago it began.
    const auto accepted = std::ranges::find_if(periods.all(), [&](const Period& later) {
      const double step = mean(later.costs) - level;
      return later.first > period.first && earlier - later.first >= runs_until_accepted && step > tolerance &&
             earlier - start_of_step(costs, period.first, level, bar_for(step), periods.noise()) >= runs_until_accepted;
    });
    if (accepted != periods.all().end()) {
      comparison.accepted = {accepted->first, mean(accepted->costs) - level};
      continue;
    }
    if (period.first != 0 && period.end - period.first < shortest_period) continue;
    PeriodComparison one{.first = period.first,
                         .end = period.end,
                         .old = earlier - period.end >= runs_until_accepted,
                         .newest = periods.difference(period, costs.last(1), levels.back().error)};
    if (period.end <= present && present < earlier) one.sustained = periods.difference(period, costs.subspan(present));
    const double bar = bar_for(one.sustained.value_or(one.newest).value);
    one.first_bad = bar > 0 ? start_of_step(costs, period.first, level, bar, periods.noise()) : earlier;
    comparison.periods.push_back(one);
  }
  return comparison;
}

}  // namespace hetbench
