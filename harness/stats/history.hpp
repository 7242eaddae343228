// The newest of many runs against the ones before it, whose spread tells the noise.
#pragma once

#include "stats/between_runs.hpp"

namespace hetbench {

/// With fewer earlier runs, their spread says too little.
inline constexpr std::size_t fewest_earlier_runs = 5;

/// A change counts as accepted once this many earlier runs have it.
inline constexpr std::size_t runs_until_accepted = 10;

/// The newest run against one steady period of the earlier ones. Runs are known by their place in the series.
struct PeriodComparison {
  std::size_t first = 0, end = 0;  ///< The period.
  /// It ended long ago, and later runs were slower by no more than is tolerated. It only shows whether that has added
  /// up.
  bool old = false;
  RunDifference newest;
  /// The same for the mean of the period that the newest run belongs to, if that is a later one and has other runs.
  std::optional<RunDifference> sustained;
  /// If the newest run is too slow, the place from which on the runs have been.
  std::size_t first_bad = 0;
};

struct HistoryComparison {
  /// One for each period that no accepted slowdown followed. The oldest is first, and the last is never `old`.
  std::vector<PeriodComparison> periods;
  double noise = 0;  ///< The standard deviation of one run.
  /// If the levels may be the machine's and not the code's: the newest run against all others as one period.
  std::optional<RunDifference> if_restless;
  /// Where the last accepted step began, and how much cost it added, if that was more than is tolerated.
  std::optional<std::pair<std::size_t, double>> accepted;
};

/// `levels` has the oldest run first and the newest last, after at least `fewest_earlier_runs`. `tolerance` is the
/// extra cost that is no regression yet, and `least_noise` the least that runs are taken to differ by.
HistoryComparison compare_with_history(const std::vector<RunLevel>& levels, double tolerance, double least_noise);

}  // namespace hetbench
