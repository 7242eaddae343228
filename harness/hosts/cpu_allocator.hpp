// Gives ranks their CPUs. Hosts that are containers on one machine draw on the same ones.
#pragma once

#include <set>

#include "control/team.hpp"
#include "hosts/cluster.hpp"

namespace hetbench {

class CpuAllocator {
 public:
  /// On `cpu` if one is given, and otherwise on a free one. With none free, the ranks after the first share theirs.
  Placement place(const Host& host, std::optional<int> cpu = {}) {
    const std::vector<int>& cpus = host.survey.cpus;
    std::multiset<int>& taken = taken_[host.survey.machine];
    const auto least_used = std::ranges::min_element(cpus, {}, [&](int one) {
      return taken.contains(one) && one == cpus.front() ? taken.size() : taken.count(one);
    });
    const int chosen = cpu.value_or(*least_used);
    oversubscribed_ = oversubscribed_ || taken.contains(chosen) ||
                      (!cpu && std::cmp_greater_equal(least_used - cpus.begin(), host.survey.cores));
    taken.insert(chosen);
    return {{host.program}, chosen, host.device, host.remote};
  }

  /// The two sides of a pair, on the CPUs that the user chose, if any.
  std::vector<Placement> place_pair(const Cluster& cluster, std::size_t first, std::size_t second) {
    const auto chosen = [&](std::size_t side) {
      return cluster.cpus.empty() ? std::optional<int>() : cluster.cpus[side];
    };
    return {place(cluster.hosts[first], chosen(0)), place(cluster.hosts[second], chosen(1))};
  }

  /// Whether any rank lacks a core to itself.
  [[nodiscard]] bool oversubscribed() const { return oversubscribed_; }

 private:
  std::map<std::string, std::multiset<int>> taken_;  ///< By machine.
  bool oversubscribed_ = false;
};

}  // namespace hetbench
