// From the outcomes of slices to the figures of a case.
#pragma once

#include <span>

#include "control/timeline.hpp"
#include "performance/slice.hpp"
#include "performance/suite.hpp"
#include "results/results.hpp"

namespace hetbench {

class Tally {
 public:
  static constexpr std::size_t most_rounds_kept = 5000;

  Tally(Case identity, const SuiteInfo& suite, const Slice& slice);

  /// Adds a round, from each rank's outcome. Returns its samples, pooled. Throws if they hold no figure.
  /// If `figure` is given, it is the round's time, in place of the median of the samples.
  Samples add(const std::vector<Outcome>& outcomes, std::optional<double> figure = {});
  /// Once every case of its suite and size has had the round. In a long run this drops rounds at even steps, the same
  /// ones in each case, so that memory stays bounded. The histogram and the totals keep everything.
  void end_round();
  /// Skips or fails the case, unless it has already ended.
  void end(CaseStatus status, const std::string& reason);

  [[nodiscard]] const Case& so_far() const { return case_; }
  [[nodiscard]] Case finish() const;

 private:
  void add_times(const Samples& samples, std::optional<double> figure);
  void add_open_loop_metrics(Case& done) const;

  Case case_;
  Shape shape_;
  Slice slice_;
  std::map<std::string, double> totals_;
  std::map<std::string, std::vector<double>> shares_;
  std::map<std::string, std::size_t> routes_;
  std::optional<Timeline> timeline_;  ///< Of flows, and of what is monitored.
  std::size_t rounds_ended_ = 0, round_step_ = 1;
};

/// The `rate` of a stream's slice without its longest stall, as far as the kernel says that other processes had the
/// ranks' CPUs. Absent if the slice is no stream, or its workers do not report stalls.
std::optional<double> undisturbed_rate(double rate, const std::vector<Outcome>& outcomes);

/// Adds the ratios, and the warnings of a noisy floor, to cases that were measured in the same rounds.
void relate(std::span<Case> cases);

}  // namespace hetbench
