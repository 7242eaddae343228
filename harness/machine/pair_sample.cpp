#include "machine/pair_sample.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>

namespace hetbench {
namespace {

/// Adds `count` of the pairs. Each pass takes those whose CPUs have so far been taken least.
void take_evenly(std::vector<CpuPair> pairs, std::size_t count, std::vector<CpuPair>& sample) {
  std::ranges::shuffle(pairs, std::mt19937_64(pairs.size()));
  std::map<int, std::size_t> uses;
  for (std::size_t most_uses = 0; count != 0; ++most_uses) {
    std::erase_if(pairs, [&](const CpuPair& pair) {
      if (count == 0 || uses[pair.first] + uses[pair.second] > most_uses) return false;
      ++uses[pair.first];
      ++uses[pair.second];
      --count;
      sample.push_back(pair);
      return true;
    });
  }
}

}  // namespace

std::vector<CpuPair> sample_pairs(std::vector<CpuPair> all, std::optional<std::size_t> count) {
  std::set<int> cpus;
  for (const CpuPair& pair : all) cpus.insert({pair.first, pair.second});
  const std::size_t wanted = count.value_or(std::max<std::size_t>(512, 2 * cpus.size()));
  if (wanted < all.size()) {
    std::map<std::string, std::vector<CpuPair>> by_distance;
    for (const CpuPair& pair : all) by_distance[pair.distance].push_back(pair);
    // The rarest first, since what it cannot use of its share goes to the others.
    std::multimap<std::size_t, const std::vector<CpuPair>*> by_size;
    for (const auto& [distance, pairs] : by_distance) by_size.emplace(pairs.size(), &pairs);
    all.clear();
    std::size_t distances_left = by_size.size();
    for (const auto& [size, pairs] : by_size)
      take_evenly(*pairs, std::min(size, (wanted - all.size()) / distances_left--), all);
  }
  std::ranges::sort(all, {}, [](const CpuPair& pair) { return std::pair(pair.first, pair.second); });
  return all;
}

}  // namespace hetbench
