// The rounds of the `cores` suite: in each, a slice of `latency` on every pair of CPUs.
#pragma once

#include <functional>

#include "results/results.hpp"

namespace hetbench {

class CpuSweep {
 public:
  /// A pair's figure is the median of its latest rounds, of which the map holds this many in all.
  static constexpr std::size_t most_figures_kept = 1 << 20;

  explicit CpuSweep(std::vector<PairLatency> pairs) : pairs_(std::move(pairs)), rounds_(pairs_.size()) {}

  struct Round {
    std::vector<Outcome> outcomes;  ///< By rank, summed over the pairs.
    double median_ns;               ///< That of the median pair.
  };
  /// In an order that the slice's seed fixes. If `measure` throws, the round is left out.
  Round run_round(Slice slice, const std::function<std::vector<Outcome>(const Slice&)>& measure);

  /// There must have been a round.
  void put_in(Case& one) const;

 private:
  std::vector<PairLatency> pairs_;
  std::vector<std::vector<double>> rounds_;  ///< By pair.
};

}  // namespace hetbench
