// A first profile for the machine at hand.
#pragma once

#include "machine/topology.hpp"

namespace hetbench {

/// What `probe` found.
struct Survey {
  std::string host, cpu;
  Topology topology;
  std::vector<int> cpus;                              ///< Those that a run takes.
  std::vector<std::string> contenders, memory_kinds;  ///< Those that worked.
  std::vector<std::string> warnings;
};

/// TOML that `parse_profile` reads as it is, with the other choices in comments.
std::string draft_profile(const Survey& survey);

}  // namespace hetbench
