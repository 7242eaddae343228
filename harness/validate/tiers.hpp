// Runs the chosen cases tier by tier, here or on each pair of hosts.
#pragma once

#include "hosts/cluster.hpp"
#include "validate/selection.hpp"

namespace hetbench::validation {

struct Suite {
  std::string program;               ///< For a local run. Each host has its own.
  std::vector<std::string> options;  ///< For every case.
  std::chrono::nanoseconds limit{};  ///< Of a quick case.
  std::chrono::nanoseconds soak{};
};

/// Fills in the verdicts, and returns their matrices. Neighbours in `hosts` make pairs, so that every host is in one,
/// and each pair gets its own copy of the cases, which has the pair in its names if there are several.
std::string run_suite(const Suite& suite, const std::vector<Host>& hosts, Selection& selection);

}  // namespace hetbench::validation
