// Medians with intervals that assume nothing of the distribution.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hetbench {

/// With fewer, not even the range of the values holds the true median 95% of the time.
inline constexpr std::size_t fewest_rounds = 6;

/// The chance that an interval misses, at each of its ends.
inline constexpr double interval_risk = 0.025;

struct Interval {
  double low, high;
};

struct Estimate {
  double value = 0;
  std::optional<Interval> interval;  ///< At least 95% confidence. Absent with too few values.

  [[nodiscard]] bool excludes(double other) const {
    return interval && (other < interval->low || other > interval->high);
  }

  /// With another value, and the interval stretched to hold it.
  [[nodiscard]] Estimate moved_to(double other) const;
};

/// There must be at least one value.
double median(std::vector<double> values);
/// The same, for values that are in ascending order.
double median_of_sorted(const std::vector<double>& sorted);
/// The median with its confidence interval.
Estimate median_of(std::vector<double> values);

/// The percentiles of `samples` independent samples between which the true percentile `share` lies.
Interval percentile_interval(double share, std::uint64_t samples);

/// The median of `one[i] / other[i]`, over the rounds that both have. Absent if `other` is nowhere positive.
std::optional<Estimate> paired_ratio(const std::vector<double>& one, const std::vector<double>& other);

/// -1 if `one` is the smaller, 1 if the larger, and 0 while the interval of the per-round differences includes 0.
int compare(const std::vector<double>& one, const std::vector<double>& other);

}  // namespace hetbench
