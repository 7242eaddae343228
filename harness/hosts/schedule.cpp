#include "hosts/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace hetbench {

// A round-robin tournament: one slot stays, and the others turn. With an odd number of hosts, one slot is empty.
std::vector<Wave> schedule(std::size_t hosts, std::size_t pairs, std::uint64_t seed) {
  std::vector<std::size_t> slots(hosts + hosts % 2);
  std::iota(slots.begin(), slots.end(), 0);
  std::mt19937_64 random(seed);
  std::ranges::shuffle(slots, random);
  std::vector<Wave> waves;
  for (std::size_t left = std::min(pairs, all_pairs(hosts)); left != 0;) {
    Wave& wave = waves.emplace_back();
    for (std::size_t slot = 0; slot < slots.size() / 2 && left != 0; ++slot) {
      const Pair pair = std::minmax(slots[slot], slots[slots.size() - 1 - slot]);
      if (pair.second == hosts) continue;
      wave.push_back(pair);
      --left;
    }
    std::rotate(slots.begin() + 1, slots.begin() + 2, slots.end());
  }
  return waves;
}

}  // namespace hetbench
