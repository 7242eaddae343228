#include "control/rehearsal.hpp"

#include <fmt/format.h>

#include "base/values.hpp"
#include "control/tally.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

/// The share of its time that the team would need for the flows, going by its throughput at each one's size.
double utilisation(Team& team, const Plan& plan) {
  const SuiteInfo& suite = choose("suite", "throughput", all_suites());
  double share = 0;
  for (const Flow& flow : plan.flows) {
    const Slice slice{.suite = std::string(suite.name),
                      .size = flow.size,
                      .memory = plan.memory,
                      .touch = plan.touch,
                      .duration = std::chrono::milliseconds(20)};
    Tally tally({.size = flow.size}, suite, slice);
    tally.add(team.measure(slice));
    share += flow.rate * static_cast<double>(flow.size) / std::max(1.0, tally.so_far().rounds.back());
  }
  return share;
}

/// Absent if the contender cannot run, for which the run itself gives the reason.
std::optional<double> least_utilisation(const Contender& contender, const Plan& plan) {
  try {
    Team team(contender, plan.ranks, plan.wait, setup_of(plan));
    const double first = utilisation(team, plan);
    return first <= 1 ? first : std::min(first, utilisation(team, plan));  // A stall may have spoilt one.
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

std::string why_refused(const Scheduling& scheduling, const std::vector<Placement>& ranks, Wait wait) {
  try {
    Team(choose("contender", "sockets/tcp", all_contenders()), ranks, wait, {.scheduling = scheduling}).stop();
    return {};
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

Overloads find_overloads(const Plan& plan) {
  std::vector<std::string> overloads;
  bool any_hope = false;
  for (const Contender* contender : plan.contenders) {
    if (plan.flows.empty() || contender->name == machine_floor) continue;
    const std::optional<double> share = least_utilisation(*contender, plan);
    any_hope = any_hope || (share && *share < 2);
    if (!share || *share <= 1) continue;
    overloads.push_back(
        fmt::format("{} cannot carry these flows, which need {}x its throughput; lower a size or a rate",
                    contender->name, three_digits(*share)));
  }
  return {overloads, !any_hope && !overloads.empty()};
}

}  // namespace hetbench
