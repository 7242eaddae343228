// Which pairs of CPUs to measure, where there are too many for all.
#pragma once

#include <optional>

#include "machine/topology.hpp"

namespace hetbench {

/// `count` of the pairs, in rising order; by default 512, or two for each CPU if that is more. Each distance gets an
/// equal share, spread over as many CPUs as it can be. The choice is the same in every run, so that maps compare.
std::vector<CpuPair> sample_pairs(std::vector<CpuPair> all, std::optional<std::size_t> count = {});

}  // namespace hetbench
