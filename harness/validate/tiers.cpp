#include "validate/tiers.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "validate/across.hpp"

namespace hetbench::validation {
namespace {

using RunTier = std::function<void(const std::vector<Case*>& cases, unsigned jobs, std::chrono::nanoseconds limit)>;

std::vector<Case*> in_tier(std::vector<Case>& cases, std::string_view tier) {
  std::vector<Case*> found;
  for (Case& one : cases) {
    if (one.tier == tier) found.push_back(&one);
  }
  return found;
}

/// Most cases wait more than they work. Slow ones need gigabytes each, and soaks must all last the duration.
void run_tiers(const Suite& suite, std::vector<Case>& cases, unsigned cpus, const RunTier& run) {
  run(in_tier(cases, "quick"), std::clamp(4 * cpus, 4U, 16U), suite.limit);
  run(in_tier(cases, "slow"), 1, 10 * suite.limit);
  run(in_tier(cases, "soak"), static_cast<unsigned>(cases.size()), suite.soak + suite.limit);
  std::erase_if(cases, std::not_fn(&Case::ended));
}

}  // namespace

std::string run_suite(const Suite& suite, const std::vector<Host>& hosts, Selection& selection) {
  if (hosts.empty()) {
    run_tiers(suite, selection.cases, std::thread::hardware_concurrency(),
              [&](auto& tier, auto jobs, auto limit) { run_cases(tier, suite.program, suite.options, jobs, limit); });
    return to_matrix(selection.cases, selection.memory_kinds);
  }
  const std::vector<Case> chosen = std::exchange(selection.cases, {});
  std::string matrices;
  for (std::size_t at = 0; at < hosts.size(); at += 2) {
    const Host& near = hosts[at];
    const Host& far = hosts[(at + 1) % hosts.size()];
    std::vector<Case> own = chosen;
    run_tiers(suite, own, static_cast<unsigned>(near.survey.cpus.size()), [&](auto& tier, auto jobs, auto limit) {
      run_cases_across(near, far, tier, suite.options, jobs, limit);
    });
    const std::string pair = fmt::format("{} and {}", near.remote.host, far.remote.host);
    matrices += fmt::format("{}{}\n{}", at == 0 ? "" : "\n", pair, to_matrix(own, selection.memory_kinds));
    for (Case& one : own) {
      if (hosts.size() > 2) one.name += " on " + pair;
      selection.cases.push_back(std::move(one));
    }
  }
  return matrices;
}

}  // namespace hetbench::validation
