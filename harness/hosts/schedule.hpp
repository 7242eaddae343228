// Which pairs of hosts are measured, and which together.
#pragma once

#include <cstdint>
#include <vector>

namespace hetbench {

/// Indices of hosts, the lower first.
using Pair = std::pair<std::size_t, std::size_t>;
/// No host is in two of its pairs.
using Wave = std::vector<Pair>;

inline std::size_t all_pairs(std::size_t hosts) { return hosts * (hosts - 1) / 2; }

/// All pairs take `hosts` - 1 waves, or `hosts` if that is odd. Fewer `pairs` are a sample that follows from `seed`,
/// made of whole waves so that every host is in about as many.
std::vector<Wave> schedule(std::size_t hosts, std::size_t pairs, std::uint64_t seed);

}  // namespace hetbench
