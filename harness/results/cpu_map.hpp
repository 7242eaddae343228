// The results of the `cores` suite.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// "The best pair is CPUs 2 and 3 (shared L2 cache), at 41.0 ns: --cpus 2,3." There must be a pair.
std::string best_pair_sentence(const Case& one);

/// The latency at each distance, the map if it fits a terminal, and the best pair. Empty for any other suite.
std::string cpu_map_table(const Case& one);

}  // namespace hetbench
