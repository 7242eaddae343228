#include "stats/estimate.hpp"

#include <algorithm>

#include <boost/math/distributions/binomial.hpp>

namespace hetbench {

Estimate Estimate::moved_to(double other) const {
  if (!interval) return {other};
  return {other, Interval{std::min(interval->low, other), std::max(interval->high, other)}};
}

Estimate median_of(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t size = values.size();
  Estimate estimate{median_of_sorted(values)};
  // The number of values under the true median is binomial, so cut from each end as many as 2.5% allows.
  const boost::math::binomial under(static_cast<double>(size), 0.5);
  for (std::size_t cut = 0; cdf(under, static_cast<double>(cut)) <= interval_risk; ++cut) {
    estimate.interval = {values[cut], values[size - 1 - cut]};
  }
  return estimate;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return median_of_sorted(values);
}

double median_of_sorted(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

Interval percentile_interval(double share, std::uint64_t samples) {
  // No run has more, and the search for a quantile of a far larger binomial might not end.
  const double size = std::min(static_cast<double>(samples), 1e12);
  const boost::math::binomial under(size, share);
  return {quantile(under, interval_risk) / size,
          std::min(1.0, (quantile(complement(under, interval_risk)) + 1) / size)};
}

std::optional<Estimate> paired_ratio(const std::vector<double>& one, const std::vector<double>& other) {
  std::vector<double> ratios;
  for (std::size_t round = 0; round < std::min(one.size(), other.size()); ++round) {
    if (other[round] > 0) ratios.push_back(one[round] / other[round]);
  }
  if (ratios.empty()) return std::nullopt;
  return median_of(ratios);
}

int compare(const std::vector<double>& one, const std::vector<double>& other) {
  std::vector<double> differences(std::min(one.size(), other.size()));
  for (std::size_t round = 0; round < differences.size(); ++round) differences[round] = one[round] - other[round];
  if (differences.empty()) return 0;
  const Estimate difference = median_of(differences);
  if (!difference.excludes(0)) return 0;
  return difference.value < 0 ? -1 : 1;
}

}  // namespace hetbench
