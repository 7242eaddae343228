// From the outcomes of slices to the figures of a case.
#pragma once

#include <span>

#include "performance/slice.hpp"
#include "performance/suite.hpp"
#include "results/results.hpp"

namespace hetbench {

class Tally {
 public:
  Tally(Case identity, const SuiteInfo& suite, const Slice& slice);

  /// Adds a round, from each rank's outcome. Returns its samples, pooled. Throws if they hold no figure.
  Samples add(const std::vector<Outcome>& outcomes);
  /// Skips or fails the case, unless it has already ended.
  void end(CaseStatus status, const std::string& reason);

  [[nodiscard]] const Case& so_far() const { return case_; }
  [[nodiscard]] Case finish() const;

 private:
  void add_open_loop_metrics(Case& done) const;

  Case case_;
  Shape shape_;
  Slice slice_;
  std::map<std::string, double> totals_;
  std::map<std::string, std::vector<double>> shares_;
  std::map<std::string, std::size_t> routes_;
};

/// Adds the ratios, and the warnings of a noisy floor, to cases that were measured in the same rounds.
void relate(std::span<Case> cases);

}  // namespace hetbench
