// What every form of the gate judges, and how its findings become one verdict.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct Criteria {
  double threshold = 0.05;         ///< The slowdown that is tolerated.
  std::vector<std::string> tails;  ///< Percentiles to judge too, such as "p99_ns", in suites that time operations.
  std::optional<double> tail_threshold;

  /// As a difference of costs.
  [[nodiscard]] double tolerance_for(std::string_view metric) const;
  /// The usual figure of a case with this metric, which for times is the median, and then any tails.
  [[nodiscard]] std::vector<std::string> metrics_for(const std::string& metric) const;
};

/// The cases of a run by their keys. Either function returns null if there is no such case.
class CaseIndex {
 public:
  explicit CaseIndex(const Results& results);

  [[nodiscard]] const Case* find(const CaseKey& key) const;
  /// The case that differs from `one` only in its contender.
  [[nodiscard]] const Case* beside(const Case& one, std::string_view via) const;

 private:
  std::map<CaseKey, const Case*> cases_;
};

/// The logarithm of the time that a figure stands for, give or take a constant. So more is always worse, and a
/// difference of costs is the logarithm of a slowdown.
double cost_of(std::string_view metric, double figure);

/// From a difference of costs to a ratio.
Estimate as_slowdown(const Estimate& extra_cost);

/// A figure of a case in each of its rounds. Null if the rounds do not have it.
const std::vector<double>* rounds_of(const Case& one, const std::string& metric);

/// Deals with a case unless both sides measured it, and then returns true. Either may be null. One that failed or has
/// gone is judged, one that is new gets a note, and one that neither side can run is passed over.
bool settle_absence(const Case* baseline, const Case* candidate, Gate& gate);

/// Why the figure of a case that ran cannot have been measured as it stands, or nothing.
std::string flaw_in(const Case& one);

/// A path can look fast by dropping messages. So a pass becomes inconclusive if the share that was lost rose by more
/// than `threshold`.
void doubt_losses(const Case& baseline, const Case& candidate, double threshold, Judgement& judgement);

/// Puts the worst case first, and takes its verdict for the gate's. With no case, that is inconclusive.
void conclude(Gate& gate);

/// Such as "latency 8 B hetcomm/shm", with whatever else is unusual.
std::string name_of(const CaseKey& key);

/// Such as "+5.2%", for a ratio of 1.052.
std::string format_change(double ratio);

}  // namespace hetbench
