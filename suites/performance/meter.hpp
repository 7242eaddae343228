// What a rank spends while messages flow.
#pragma once

#include "performance/slice.hpp"

namespace hetbench {

class Meter {
 public:
  explicit Meter(const Place& place) : shares_process_(place.shares_process), start_(read()) {}

  /// Adds the time since construction to the outcome.
  void stop(Outcome& outcome) const;

 private:
  struct Reading {
    double wall_ns, cpu_ns, queued_ns;
  };
  [[nodiscard]] Reading read() const;

  bool shares_process_;
  Reading start_;
};

}  // namespace hetbench
