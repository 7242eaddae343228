// A median that may be looked at after every batch of values, for as long as one likes.
#pragma once

#include "stats/estimate.hpp"

namespace hetbench {

/// To test whether the median is over some level, it bets part of its capital on each batch falling above that level.
/// If the median is not over it, no bet is favourable, so the chance that the capital *ever* grows to 1/risk times the
/// start is at most `risk` (Ville's inequality). Batches must be independent; the values within one need not be.
class SequentialMedian {
 public:
  /// There must be at least one value.
  void add(std::vector<double> batch);

  /// `risk` bounds the chance of ever answering true wrongly, over all calls.
  [[nodiscard]] bool is_over(double level, double risk) const { return capital(level, 1) * risk >= 1; }
  [[nodiscard]] bool is_under(double level, double risk) const { return capital(level, -1) * risk >= 1; }

  /// The median of all values, of which there must be some.
  [[nodiscard]] double value() const;
  /// The same, with the levels that it is neither over nor under at a risk of 2.5% each.
  [[nodiscard]] Estimate estimate() const;

 private:
  /// From 1, after betting on values above `level` if `side` is 1, or below it if -1.
  [[nodiscard]] double capital(double level, int side) const;
  [[nodiscard]] std::vector<double> sorted_values() const;

  std::vector<std::vector<double>> batches_;
};

}  // namespace hetbench
