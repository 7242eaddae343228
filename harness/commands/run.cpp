#include "commands/run.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/context.hpp"
#include "commands/output.hpp"
#include "control/rehearsal.hpp"
#include "export/publisher.hpp"
#include "hosts/summary.hpp"
#include "profile/presence.hpp"
#include "results/deadlines.hpp"
#include "results/table.hpp"

namespace hetbench {
namespace {

std::string summary_of(const Results& results, const Plan& plan) {
  const bool many_hosts = results.hosts.size() > 2;
  std::vector<std::string> hosts;
  hosts.reserve(results.hosts.size());
  for (const auto& [name, facts] : results.hosts)
    hosts.push_back(fmt::format("{} ({} on {})", name, facts.at("address"), facts.at("interface")));
  const std::string where = many_hosts      ? fmt::format("{} hosts, such as {}", hosts.size(), hosts[0])
                            : hosts.empty() ? fmt::format("CPUs {}", fmt::join(results.pinning, " and "))
                                            : fmt::format("{}", fmt::join(hosts, " and "));
  std::string conditions;
  for (const char* name : {"priority", "load"}) {
    if (results.context.contains(name)) conditions += fmt::format("{} {}, ", name, results.context.at(name));
  }
  if (plan.scheduling.locks_memory) conditions += "memory locked, ";
  return fmt::format("{}, {}, {} memory, {} waiting, payloads {}, {}seed {}\n\n{}", results.context.at("cpu"), where,
                     plan.memory, wait_names[static_cast<std::size_t>(plan.wait)], plan.touch ? "touched" : "untouched",
                     conditions, plan.seed, many_hosts ? to_link_summary(results) : to_table(results));
}

int exit_code_of(const Results& results, const Plan& plan) {
  if (std::ranges::count(results.cases, CaseStatus::failed, &Case::status) != 0) return exit_failure;
  // The floor always runs, so it counts only if nothing else was asked for.
  const auto measured = [&](const Case& one) {
    return one.status == CaseStatus::ok && (one.via != machine_floor || plan.contenders.size() == 1);
  };
  if (std::ranges::none_of(results.cases, measured)) {
    throw std::runtime_error("nothing was measured: every case that was asked for was skipped");
  }
  return exit_success;
}

}  // namespace

int run_command(const RunOptions& options) {
  const Profile& profile = options.plan.profile;
  Destination out =
      Destinations({profile.file, options.plan.hosts.hostfile}).open("--out", options.out, FileKind::measurements);
  Plan plan = make_plan(options.plan);
  options.plan.given.refuse_unused_by(plan);
  require_memory_kinds(profile, plan);
  const Overloads overloads = find_overloads(plan);
  if (overloads.is_hopeless) throw UsageError(fmt::format("{}", fmt::join(overloads.sentences, "\n")));
  for (const std::string& overload : overloads.sentences) tell_user(fmt::format("hetbench: {}\n", overload));
  std::optional<Publisher> publisher;
  if (!options.push.empty()) publisher.emplace(options.push);
  Checkpoints checkpoints(out);
  if (publisher || out.wanted()) {
    plan.interim = [&](Results so_far) {
      add_context(so_far, plan);
      options.plan.sign(so_far);
      checkpoints.offer(so_far);
      if (publisher) publisher->push_interim(so_far);
    };
  }
  Measured measured = measure_with_progress(plan);
  Results& results = measured.results;
  add_context(results, plan);
  options.plan.sign(results);
  const DeadlineVerdict deadlines =
      options.max_late ? judge_max_late(results, *options.max_late, plan.contenders_required) : DeadlineVerdict{};
  const std::string summary = summary_of(results, plan) + (options.max_late ? "\n" + deadlines.text : "");
  const int delivery = deliver(summary, {{out, [&] { return to_json(results); }}});
  if (publisher) publisher->push_final(results);
  if (measured.signal != 0) return 128 + measured.signal;
  return std::max<int>({exit_code_of(results, plan), delivery, deadlines.all_held ? exit_success : exit_failure});
}

}  // namespace hetbench
