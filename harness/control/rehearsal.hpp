// Short trials before a run, so that what cannot work is said at once.
#pragma once

#include "control/run.hpp"

namespace hetbench {

/// Why workers at these places cannot run so, with the cure; or nothing if they can.
std::string why_refused(const Scheduling& scheduling, const std::vector<Placement>& ranks, Wait wait);

struct Overloads {
  std::vector<std::string> sentences;  ///< One for each contender whose throughput is less than the flows need.
  bool is_hopeless = false;            ///< None has half of that.
};

Overloads find_overloads(const Plan& plan);

}  // namespace hetbench
