#include "stats/sequential.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

namespace hetbench {
namespace {

/// The capital is split evenly among these stakes. Bold ones settle a clear case soon, and careful ones a close case.
constexpr std::array stakes{0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95};

}  // namespace

void SequentialMedian::add(std::vector<double> batch) { batches_.push_back(std::move(batch)); }

double SequentialMedian::capital(double level, int side) const {
  // Batches are small, so thousands of them have few scores among them. Each then costs only one logarithm.
  std::map<double, double> batches_by_score;
  for (const std::vector<double>& batch : batches_) {
    double score = 0;  // A value on the level itself loses, so that ties never count as evidence.
    for (const double value : batch) score += side * (value - level) > 0 ? 1 : -1;
    ++batches_by_score[score / static_cast<double>(batch.size())];
  }
  double total = 0;
  for (const double stake : stakes) {
    double logarithm = 0;  // A product would overflow.
    for (const auto& [score, batches] : batches_by_score) logarithm += batches * std::log1p(stake * score);
    total += std::exp(std::min(logarithm, 100.0));
  }
  return total / stakes.size();
}

std::vector<double> SequentialMedian::sorted_values() const {
  std::vector<double> values;
  for (const std::vector<double>& batch : batches_) values.insert(values.end(), batch.begin(), batch.end());
  std::ranges::sort(values);
  return values;
}

double SequentialMedian::value() const { return median_of_sorted(sorted_values()); }

Estimate SequentialMedian::estimate() const {
  constexpr double far = std::numeric_limits<double>::infinity();
  const std::vector<double> values = sorted_values();
  Estimate estimate{median_of_sorted(values)};
  if (!is_over(-far, interval_risk)) return estimate;
  // The capital changes only at a value, and only one way, so each end is the first value that is not ruled out.
  const double low =
      *std::partition_point(values.begin(), values.end(), [&](double level) { return is_over(level, interval_risk); });
  const double high = *std::partition_point(values.rbegin(), values.rend(),
                                            [&](double level) { return is_under(level, interval_risk); });
  // Batches count alike in the bets and by their size in the median, so the two can differ a little.
  estimate.interval = {std::min(low, estimate.value), std::max(high, estimate.value)};
  return estimate;
}

}  // namespace hetbench
