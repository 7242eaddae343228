// What every form of the gate judges, and how its findings become one verdict.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct Criteria {
  double threshold = 0.05;         ///< The slowdown that is tolerated.
  std::vector<std::string> tails;  ///< Percentiles to judge too, such as "p99_ns", in suites that time operations.
  std::optional<double> tail_threshold;  ///< For missed deadlines too.
  bool median_only = false;              ///< Otherwise `jitter` is judged by its tail and its missed deadlines as well.

  [[nodiscard]] double threshold_for(std::string_view metric) const;
  /// As a difference of costs.
  [[nodiscard]] double tolerance_for(std::string_view metric) const;
  /// The usual figure of the case, which for times is the median, and then any tails.
  [[nodiscard]] std::vector<std::string> metrics_for(const Case& one) const;
  /// Whether missed deadlines are to be judged between the two.
  [[nodiscard]] bool judges_lateness(const Case& before, const Case& after) const;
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

/// Of the messages that were sent. Another tool may give only a count, from which this follows.
double lost_share(const Case& one);

/// A path can look fast by dropping messages. So a pass becomes inconclusive if the share that was lost rose by more
/// than `threshold`.
void doubt_losses(const Case& baseline, const Case& candidate, double threshold, Judgement& judgement);

/// If the slowdown is not what the two figures beside it would lead one to expect, adds that it `rests_on` something
/// else.
void explain_slowdown(Judgement& judgement, std::string_view rests_on);

/// Adds a judgement that is of no one case, and keeps the gate from passing.
void withhold_pass(Gate& gate, const std::string& reason);

/// If the run did not finish, it cannot pass, and a case that it did not reach has not failed.
void allow_for_interruption(Gate& gate, const Results& candidate);

/// Puts the worst case first, and takes its verdict for the gate's. With no case, that is inconclusive.
void conclude(Gate& gate);

int exit_code_of(Verdict verdict);

/// Such as "latency 8 B hetcomm/shm", with whatever else is unusual.
std::string name_of(const CaseKey& key);

/// Such as "+5.2%", for a ratio of 1.052.
std::string format_change(double ratio);

}  // namespace hetbench
