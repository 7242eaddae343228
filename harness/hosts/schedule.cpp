#include "hosts/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace hetbench {

// A round-robin tournament: one seat stays, and the others turn. With an odd number of hosts, one seat is empty.
std::vector<Wave> schedule(std::size_t hosts, std::size_t pairs, std::uint64_t seed) {
  std::vector<std::size_t> seats(hosts + hosts % 2);
  std::iota(seats.begin(), seats.end(), 0);
  std::mt19937_64 random(seed);
  std::ranges::shuffle(seats, random);
  std::vector<Wave> waves;
  for (std::size_t left = std::min(pairs, all_pairs(hosts)); left != 0;) {
    Wave& wave = waves.emplace_back();
    for (std::size_t seat = 0; seat < seats.size() / 2 && left != 0; ++seat) {
      const Pair pair = std::minmax(seats[seat], seats[seats.size() - 1 - seat]);
      if (pair.second == hosts) continue;
      wave.push_back(pair);
      --left;
    }
    std::rotate(seats.begin() + 1, seats.begin() + 2, seats.end());
  }
  return waves;
}

}  // namespace hetbench
