#include "commands/watching.hpp"

#include <fmt/format.h>

#include "base/values.hpp"
#include "machine/pair_sample.hpp"

namespace hetbench {
namespace {

/// Another host tells only which CPUs it has, and not how they lie.
std::vector<CpuPair> pairs_on(const Host& host) {
  std::vector<CpuPair> pairs;
  for (const int first : host.survey.cpus) {
    for (const int second : host.survey.cpus) {
      if (first < second) pairs.push_back({"", first, second});
    }
  }
  return pairs;
}

}  // namespace

void check_continuous(const Plan& plan) {
  if (!plan.is_continuous) return;
  if (const auto other = std::ranges::find_if_not(plan.suites, runs_jitter); other != plan.suites.end()) {
    throw UsageError(
        fmt::format("a continuous run is of the jitter suite alone, and cannot have {}; give --suite jitter, "
                    "with --size, --rate and --deadline for its traffic",
                    (*other)->name));
  }
  if (plan.contenders.size() != 1)
    throw UsageError("a continuous run watches one contender; name it, as in --via hetcomm/shm");
  if (plan.sizes.size() > 1) throw UsageError("a continuous run has one size of message; give one --size");
  if (plan.cluster && plan.cluster->hosts.size() > 2)
    throw UsageError("a continuous run watches one link; give one host or two");
}

void plan_cpu_map(Plan& plan, const PlanOptions& options) {
  if (plan.cluster && plan.cluster->hosts.size() > 1)
    throw UsageError("the cores suite maps one machine; give one host, or none");
  std::vector<CpuPair> pairs = plan.cluster ? pairs_on(plan.cluster->hosts[0]) : all_cpu_pairs();
  if (lists_cpus_to_map(plan, options)) {
    const auto is_listed = [&](int cpu) { return std::ranges::count(options.cpus, std::uint64_t(cpu)) != 0; };
    std::erase_if(pairs, [&](const CpuPair& pair) { return !is_listed(pair.first) || !is_listed(pair.second); });
  }
  if (pairs.empty()) throw UsageError("the cores suite needs two different CPUs, and has only one");
  for (const CpuPair& pair : sample_pairs(std::move(pairs), options.pairs))
    plan.cpu_pairs.push_back({pair.first, pair.second, pair.distance});

  std::ranges::transform(options.vias, std::back_inserter(plan.mapped), plain_name);
  for (const Budget& budget : options.profile.budgets) {
    if (budget.suite == "cores") plan.mapped.insert(plan.mapped.end(), {budget.via, budget.rival});
  }
}

}  // namespace hetbench
