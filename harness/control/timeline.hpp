// A case's latency over time and its worst spikes, in bounded memory.
#pragma once

#include "results/results.hpp"

namespace hetbench {

class Timeline {
 public:
  static constexpr std::size_t most_points = 1000;

  /// Adds a round. `first` is rank 0's outcome; one that has no times is taken to have ended just now.
  void add(const Outcome& first, TimePoint round, nanoseconds duration);
  void put_in(Case& one) const;

 private:
  std::optional<double> origin_ns_;
  std::vector<TimePoint> points_;
  std::size_t rounds_ = 0, rounds_in_point_ = 1;
  std::vector<Spike> spikes_;
};

}  // namespace hetbench
