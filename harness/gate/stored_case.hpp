// What the gates on stored runs share: a case among those of its own rounds, and how its two readings give one verdict.
// One reading is the change of its own figure. The other is the change of its figure over its baseline's.
//
// What a ratio can hide, and the verdict then:
// - The case, its baseline and the floor are all slower: a pass, since a slower machine looks just so. Against a
//   history it is inconclusive if over twice as slow as any earlier run.
// - The case and its baseline are slower, and the floor is not: inconclusive if that is clear of their noise.
// - Only the baseline is faster: inconclusive if the case's own figure clearly held, and otherwise a regression.
// - Only the baseline is slower: inconclusive if that is clear. Otherwise it can hide a slowdown of the same size.
#pragma once

#include <functional>
#include <set>

#include "gate/criteria.hpp"
#include "stats/between_runs.hpp"

namespace hetbench {

/// Which cases of stored runs are judged, and by which reading.
struct Scope {
  std::function<bool(const CaseKey&)> admits;  ///< All, if this is empty. The others may still serve as baselines.
  bool named_contenders = false;               ///< The user chose them, so each is judged even if it is a baseline.
  bool absolute = false;                       ///< A case's own figure decides, as it does after a change of kernel.

  /// The floor goes with whatever contender is admitted.
  [[nodiscard]] bool covers(const Case& one) const;
};

/// A case in one of the runs.
struct StoredCase {
  const Results& run;
  const CaseIndex& index;
  const Case& measured;

  [[nodiscard]] std::optional<double> figure(const std::string& metric) const;
  /// The cost of each round; none if the rounds lack this figure.
  [[nodiscard]] std::vector<double> costs(const std::string& metric) const;
  /// The contender that was measured in the same rounds, if there is such a one.
  [[nodiscard]] std::optional<StoredCase> beside(std::string_view via) const;
  [[nodiscard]] bool contended() const { return std::ranges::any_of(measured.cpu, &CpuTime::contended); }
};

/// Whether they have one kernel, clock source and CPU quota. Only then does a baseline tell what the machine did.
bool same_system(const Results& one, const Results& other);

/// Why two figures cannot be compared, if they cannot.
std::string unlikeness(const StoredCase& before, const StoredCase& after, const std::string& metric);

/// Whether both runs measured `via` beside the case, in the same way and with the same version of its library.
bool share_baseline(const StoredCase& before, const StoredCase& after, std::string_view via, const std::string& metric);

/// The contenders that the case can be set against in both runs, the best first: its baseline, and then its floor.
std::vector<std::string> baselines_for(const StoredCase& before, const StoredCase& after, const std::string& metric);

/// The case's cost less that of `via`, which must have been measured beside it. Absent with too few rounds.
std::optional<RunLevel> level_over(const StoredCase& side, std::string_view via, const std::string& metric);

/// The contenders beside the case that show the state of the machine: its floor, and hetbench's own rivals.
std::vector<std::string> controls_for(const StoredCase& side);

/// Whether the case is only there to show what the machine did: another's stack that has not changed, in a run that has
/// something else to judge.
class Yardsticks {
 public:
  Yardsticks(const Results& candidate, const Scope& scope);
  [[nodiscard]] bool include(const StoredCase& before, const StoredCase& after) const;

  /// Adds the judgement to the gate. That of a yardstick is set aside, unless it became clearly slower, which then
  /// withholds a pass.
  void file(Judgement judgement, bool of_yardstick, Gate& gate);
  /// Names those that were set aside.
  void add_note(Gate& gate) const;

 private:
  std::set<std::string> vias_;
  std::map<std::string, double> largest_changes_;  ///< By contender.
};

/// Sets the slowdown and the verdict, for a difference whose noise was measured. `risk` is that of a false regression.
void decide_by_noise(Judgement& judgement, const RunDifference& difference, double tolerance, double risk);

/// Returns one of the two, with both slowdowns in it. `own` decides unless `relative_decides`, and each may overrule a
/// verdict that the other plainly contradicts.
Judgement reconcile(const Judgement& own, const Judgement& relative, const std::string& baseline, bool relative_decides,
                    double threshold);

/// Waiting for a CPU can make the candidate look bad, or the earlier run easy to match.
void doubt_contention(bool before, bool after, Judgement& judgement);

Judgement judge_deadlines(const StoredCase& before, const StoredCase& after, double threshold);

/// Results from an older hetbench have no median for each round of `jitter`, and are judged by what they do have.
std::vector<std::string> metrics_of(const Case& before, const Case& after, const Criteria& criteria);

}  // namespace hetbench
