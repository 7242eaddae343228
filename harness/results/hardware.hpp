// What a run was measured on.
#pragma once

#include <set>

#include "results/results.hpp"

namespace hetbench {

/// The network between the hosts of a run. Empty for a local one.
struct Interconnect {
  std::set<std::string> interfaces;
  std::set<std::string> subnets;  ///< Addresses without their last part, which a new lease may change.

  friend auto operator<=>(const Interconnect&, const Interconnect&) = default;
};

Interconnect interconnect_of(const Results& results);

/// Such as "load cpu,memory; priority fifo:80; memory locked". Empty for a run with none of those.
std::string real_time_conditions(const Results& results);

/// "another machine", "other CPUs" or "another link", if the two say so; or that those conditions differ. Empty if they
/// agree in all that both say.
std::string other_hardware(const Results& one, const Results& other);

}  // namespace hetbench
