// The difference between two runs that were not interleaved, on a machine that moves.
#pragma once

#include "stats/estimate.hpp"

namespace hetbench {

/// The logarithms of a case's cost in each round of a run, and of the floor's in the same rounds.
struct Series {
  std::vector<double> costs;  ///< At least `fewest_rounds`.
  std::vector<double> floor;  ///< As many, or none.
};

/// The usual cost of one run, and its standard error as far as the run itself shows.
struct RunLevel {
  double cost = 0, error = 0;
};

/// Of at least `fewest_rounds`.
RunLevel level_of(const std::vector<double>& costs);

struct RunDifference {
  double value = 0;    ///< The later run's cost less the earlier's, in rounds where the floor was alike.
  double machine = 0;  ///< The same for the floor itself, at its better rounds.
  /// The code's part of `value` lies in between, since the case may follow the floor fully or not at all.
  double least = 0, most = 0;
  double noise = 0;  ///< The standard deviation of the difference between two runs of the same code,
  int freedom = 0;   ///< and its degrees of freedom.

  double compared_share = 1;  ///< Of the later run's rounds, those that `value` rests on.
  double whole = 0;           ///< `value`, had all rounds been compared.

  /// A difference that no floor casts doubt on.
  static RunDifference exactly(double value, double noise, int freedom) {
    return {.value = value, .least = value, .most = value, .noise = noise, .freedom = freedom, .whole = value};
  }

  /// The chance that the code's part lies outside is at most `risk` at each end.
  [[nodiscard]] Interval bounds(double risk) const;
};

/// The run, had no round been slower than its best period.
Series at_its_best(Series series);
/// The run, had no round been faster than its worst period.
Series at_its_worst(Series series);

RunDifference difference_between(const Series& earlier, const Series& later);

/// For costs over those of a baseline in the same rounds, in which what the machine did to both has cancelled out.
RunDifference difference_between(const RunLevel& earlier, const RunLevel& later);

}  // namespace hetbench
