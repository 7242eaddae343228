// The gate on two builds, judged while they are measured.
//
// Where a process's pages lie biases all its rounds alike, so only an epoch, the life of one set of processes, counts
// as independent evidence. A pass needs eight. Workers get slices of 2 ms, and are replaced after one to eight rounds;
// for programs, every round is an epoch. For a tail, slices are 20 ms, or 1,000 messages in `jitter`, and are pooled
// until both builds have ten samples beyond the percentile.
//
// Another process can cut a stream's rate tenfold in so short a slice. So its longest stall is taken out of its time,
// as far as the kernel says that the workers waited for a CPU. The saved results keep the rates as they were measured.
#pragma once

#include "gate/criteria.hpp"
#include "rounds/subject.hpp"
#include "stats/sequential.hpp"

namespace hetbench {

class LiveGate {
 public:
  /// With `stops_early`, a figure is settled as soon as its verdict is clear.
  LiveGate(Criteria criteria, bool stops_early);

  /// See `WantsMore`.
  bool wants_more(const Case& identity, const Epoch& epoch);

  /// What the case's next slices should be, if it has brief ones.
  [[nodiscard]] SliceLength length_for(const Case& identity) const;

  /// The verdict once measuring has ended.
  [[nodiscard]] Gate finish(const Results& baseline, const Results& candidate) const;

 private:
  /// One figure of one case.
  struct Evidence {
    std::string metric;
    SequentialMedian extra_costs;  ///< A batch for each epoch: its workers' pages may favour either build.
    std::vector<double> baseline, candidate;
    std::array<Samples, 2> waiting{};  ///< For a tail: samples that wait until there are enough.
    std::size_t rounds = 0, epochs = 0;
    bool settled = false;
    SliceLength length = SliceLength::only;  ///< Of the slices that all this is from.
    std::vector<Epoch> checks;               ///< Long slices, beside brief ones.
    /// A command that is far slower in a minority of its runs has an unchanged median. So its total time counts too,
    /// and these are the extra costs of the rounds in which the two sides were far apart.
    std::optional<SequentialMedian> far_apart{};

    void add(const Epoch& epoch, bool is_own_metric);
    /// Over all rounds together.
    [[nodiscard]] double total_extra_cost() const;
  };

  /// Regression takes a significant slowdown over `margin`, as a share of the tolerance.
  [[nodiscard]] Verdict verdict_of(const Evidence& evidence, double margin) const;
  /// Whether it has a verdict from brief slices with which no long one has yet agreed.
  [[nodiscard]] bool awaits_check(const Evidence& evidence) const;
  /// Starts again from the long slices, if too many of them have disagreed.
  void drop_misleading(std::vector<Evidence>& figures, const Case& identity) const;
  [[nodiscard]] Judgement judgement_of(const CaseKey& key, const Evidence& evidence, bool interrupted) const;
  /// `before` is null if the baseline lacks the case.
  void judge_case(const Case* before, const Case& after, bool interrupted, Gate& gate) const;

  Criteria criteria_;
  double late_threshold_;  ///< The wider default for tails does not apply to missed deadlines.
  bool stops_early_;
  std::map<CaseKey, std::vector<Evidence>> cases_;
  std::size_t figures_ = 0;  ///< Over all cases. The first epoch brings them all, long before any can be settled.
  std::optional<std::size_t> last_round_;
};

}  // namespace hetbench
