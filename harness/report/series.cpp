#include "report/series.hpp"

#include <nlohmann/json.hpp>

#include "results/cpu_map.hpp"
#include "results/spikes.hpp"

namespace hetbench::report {

void add_series(nlohmann::json& object, const Case& one) {
  for (const auto& [seconds, offered, late, p50_ns, max_ns] : one.timeline)
    object["timeline"].push_back({seconds, offered, late, p50_ns, max_ns});
  for (const Spike& spike : one.spikes) {
    std::vector<std::string> counts;
    std::ranges::transform(spike.sides, std::back_inserter(counts), describe_counts);
    object["spikes"].push_back({{"seconds", spike.due_ns / 1e9},
                                {"time", time_of(spike)},
                                {"length", spike.length_ns},
                                {"messages", spike.messages},
                                {"cause", describe_cause(spike, one)},
                                {"counts", counts}});
  }
  for (const auto& [first, second, distance, ns] : one.cpu_pairs)
    object["cpuPairs"].push_back({first, second, ns, distance});
  if (!one.cpu_pairs.empty()) object["bestPair"] = best_pair_sentence(one);
}

}  // namespace hetbench::report
