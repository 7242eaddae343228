// Which pairs of hosts are measured, and which together.
//
// Pairs are measured in waves, in which no host is in two: N - 1 waves for an even N. The controller holds every
// result. It peaked at 25 MB for one case on each pair of 64 hosts, so the default sample of 1,000 hosts should take
// about 250 MB. All their pairs would take 3.5 GB a case, and give a file that is too large to read back.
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
