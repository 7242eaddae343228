#include "commands/context.hpp"

#include <fstream>

#include <fmt/format.h>

#include "control/deadline_options.hpp"
#include "machine/machine.hpp"
#include "results/timestamp.hpp"

namespace hetbench {

extern const char* const built_from_commit;

namespace {

std::string command_line() {
  std::ifstream words("/proc/self/cmdline");
  std::string line;
  for (std::string word; std::getline(words, word, '\0');) line += (line.empty() ? "" : " ") + word;
  return line;
}

/// A priority that was given replaces the one that the workers would have inherited.
void add_conditions(Results& results, const Plan& plan) {
  auto& context = results.context;
  if (!plan.flows.empty()) context["flows"] = format_flows(plan.flows);
  if (plan.is_continuous) context["continuous"] = "true";
  if (!plan.load.empty()) context["load"] = fmt::format("{}", fmt::join(plan.load, ","));
  if (plan.scheduling.locks_memory) context["lock_memory"] = "true";
  if (const auto& priority = plan.scheduling.priority) {
    context["priority"] = priority->name();
    for (auto& [name, facts] : results.hosts) facts.erase("priority");
  } else if (plan.cluster) {
    const auto& first = results.hosts[plan.cluster->hosts[0].remote.host];
    if (first.contains("priority")) context["priority"] = first.at("priority");
  }
}

}  // namespace

std::string time_now() { return format_timestamp(std::time(nullptr)); }

void add_context(Results& results) {
  for (const auto& [name, fact] : describe_machine()) results.context[name] = fact;
  results.context["commit"] = built_from_commit;
  results.context["time"] = time_now();
  results.context["command"] = command_line();
}

void add_hosts(Results& results, const std::vector<Host>& hosts) {
  std::vector<std::string_view> names;
  bool other_build = false;
  for (const Host& host : hosts) {
    names.push_back(host.remote.host);
    auto& facts = results.hosts[host.remote.host] = host.survey.facts;
    facts.insert({{"address", host.remote.address}, {"interface", host.remote.interface}});
    other_build = other_build || facts["commit"] != results.context["commit"];
  }
  results.context["controller"] = results.context["host"];
  results.context.erase("cpu_quota");
  results.context.erase("priority");
  auto& first = results.hosts[hosts[0].remote.host];
  results.context["commit"] = first["commit"];
  for (const char* name : hardware_facts) {
    results.context.erase(name);
    if (first.contains(name)) results.context[name] = first.at(name);
  }
  // It is enough that one side of a case is.
  if (std::ranges::any_of(hosts, [](const Host& host) { return host.survey.facts.contains("emulated"); })) {
    results.context["emulated"] = "true";
  }
  results.context["host"] = names.size() <= 2 ? fmt::format("{}", fmt::join(names, ","))
                                              : fmt::format("{} and {} more", names[0], names.size() - 1);
  for (Case& one : results.cases) {
    if (other_build)
      one.warnings.emplace_back("not every host has the controller's build; 'hosts' in the results has each commit");
  }
}

void add_context(Results& results, const Plan& plan) {
  add_context(results);
  results.seed = plan.seed;
  if (plan.cluster) add_hosts(results, plan.cluster->hosts);
  add_conditions(results, plan);
  if (results.context.contains("emulated")) {
    for (Case& one : results.cases)
      one.warnings.emplace_back("a CPU is emulated, so the times say nothing of real hardware");
  }
  if (plan.cluster) return;
  results.pinning = {plan.ranks[0].cpu, plan.ranks[1].cpu};
  if (!same_core(results.pinning[0], results.pinning[1])) return;
  for (Case& one : results.cases) {
    if (!one.cpu_pairs.empty()) continue;
    one.warnings.emplace_back(results.pinning[0] == results.pinning[1]
                                  ? "the CPUs are shared: both sides run on the same CPU"
                                  : "the CPUs are shared: they are two threads of one core");
  }
}

}  // namespace hetbench
