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
  struct Usage {
    double wall_ns, cpu_ns, queued_ns;
  };
  [[nodiscard]] Usage read() const;

  bool shares_process_;
  Usage start_;
};

}  // namespace hetbench
