#include "results/cpu_map.hpp"

#include <set>

#include <fmt/format.h>

#include "results/format.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_in_matrix = 16;

std::vector<PairLatency> best_first(std::vector<PairLatency> pairs) {
  std::ranges::stable_sort(pairs, {}, &PairLatency::p50_ns);
  return pairs;
}

std::string describe_pair(const PairLatency& pair) {
  return fmt::format("CPUs {0} and {1}{2}, at {3}: --cpus {0},{1}", pair.first, pair.second,
                     pair.distance.empty() ? "" : " (" + printable(pair.distance) + ")",
                     format_figure("_ns", pair.p50_ns));
}

std::string by_distance(const Case& one) {
  std::map<std::string, std::vector<double>> figures;
  Row distances;
  for (const PairLatency& pair : best_first(one.cpu_pairs)) {
    if (!figures.contains(pair.distance)) distances.push_back(pair.distance);
    figures[pair.distance].push_back(pair.p50_ns);
  }
  std::vector<Row> rows{{"distance", "pairs", "best", "median", "worst"}};
  for (const std::string& distance : distances) {
    const std::vector<double>& own = figures[distance];
    rows.push_back({distance, std::to_string(own.size()), format_figure("_ns", own.front()),
                    format_figure("_ns", median(own)), format_figure("_ns", own.back())});
  }
  return align(rows, {"distance"});
}

std::string matrix(const Case& one, const std::set<int>& cpus) {
  std::vector<Row> rows{{"ns"}};
  for (const int cpu : cpus) {
    rows[0].push_back(std::to_string(cpu));
    rows.emplace_back(cpus.size() + 1, ".").front() = fmt::format("CPU {}", cpu);
  }
  const auto place = [&](int cpu) { return std::distance(cpus.begin(), cpus.find(cpu)) + 1; };
  for (const auto& [first, second, distance, ns] : one.cpu_pairs)
    rows[place(first)][place(second)] = rows[place(second)][place(first)] = fmt::format("{:.0f}", ns);
  return align(rows, {"ns"});
}

}  // namespace

std::string best_pair_sentence(const Case& one) {
  const std::vector<PairLatency> pairs = best_first(one.cpu_pairs);
  std::string text = fmt::format("The best pair is {}.", describe_pair(pairs.front()));
  // Two threads of one core are quick to talk, but slow each other's work.
  const auto apart = std::ranges::find_if(pairs, [](const PairLatency& pair) { return pair.distance != "same core"; });
  if (apart != pairs.begin() && apart != pairs.end())
    text += fmt::format(" On separate cores it is {}.", describe_pair(*apart));
  return text;
}

std::string cpu_map_table(const Case& one) {
  if (one.cpu_pairs.empty()) return {};
  std::set<int> cpus;
  for (const PairLatency& pair : one.cpu_pairs) cpus.insert({pair.first, pair.second});
  const std::size_t all = cpus.size() * (cpus.size() - 1) / 2;
  const std::size_t measured = one.cpu_pairs.size();
  return fmt::format("{} between {} CPUs{}:\n{}{}  {}\n\n", one.via, cpus.size(),
                     measured < all ? fmt::format(", in a sample of {} of their {} pairs", measured, all) : "",
                     cpus.size() <= most_in_matrix ? matrix(one, cpus) + '\n' : "", by_distance(one),
                     best_pair_sentence(one));
}

}  // namespace hetbench
