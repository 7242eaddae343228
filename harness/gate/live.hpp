// The gate on two builds, judged while they are measured.
#pragma once

#include "control/contest.hpp"
#include "gate/criteria.hpp"
#include "stats/sequential.hpp"

namespace hetbench {

class LiveGate {
 public:
  /// `figures` is at least the number that will be judged, over all cases. With `stops_early`, a figure is settled
  /// as soon as its verdict is clear.
  LiveGate(Criteria criteria, std::size_t figures, bool stops_early);

  /// See `Contest::wants_more`.
  bool wants_more(const Case& identity, const Stint& stint);

  /// The verdict once measuring has ended. The two hold the same cases, in the same order.
  [[nodiscard]] Gate finish(const Results& baseline, const Results& candidate) const;

 private:
  /// One figure of one case.
  struct Evidence {
    std::string metric;
    SequentialMedian extra_costs;  ///< A batch for each stint: its workers' pages may favour either build.
    std::vector<double> baseline, candidate;
    std::array<Samples, 2> waiting{};  ///< For a tail: samples that wait until there are enough.
    bool settled = false;

    void add(const Stint& stint, bool is_own_metric);
  };

  /// Regression takes a significant slowdown over `margin`, as a share of the tolerance.
  [[nodiscard]] Verdict verdict_of(const Evidence& evidence, double margin) const;
  [[nodiscard]] Judgement judgement_of(const CaseKey& key, const Evidence& evidence) const;

  Criteria criteria_;
  double risk_;
  bool stops_early_;
  std::map<CaseKey, std::vector<Evidence>> cases_;
};

}  // namespace hetbench
