#include "commands/run.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "commands/conditions.hpp"
#include "commands/context.hpp"
#include "commands/output.hpp"
#include "control/rehearsal.hpp"
#include "export/publisher.hpp"
#include "gate/criteria.hpp"
#include "gate/render.hpp"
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
  if (plan.is_continuous) conditions += "continuous, ";
  return fmt::format("{}, {}, {} memory, {} waiting, payloads {}, {}seed {}\n\n{}", results.context.at("cpu"), where,
                     plan.memory, wait_names[static_cast<std::size_t>(plan.wait)], plan.touch ? "touched" : "untouched",
                     conditions, plan.seed, many_hosts ? to_link_summary(results) : to_table(results));
}

/// `run` measures only what it was asked to, so a budget on anything else is counted, and does not fail.
std::string budgets_in(const Results& results, const PlanOptions& options) {
  const Profile& profile = options.profile;
  if (profile.budgets.empty()) return {};
  const Conditions conditions = conditions_of(profile, options, results);
  Gate gate{.form = "budgets"};
  std::size_t unmeasured = 0;
  for (const Budget& budget : profile.budgets) {
    std::vector<Judgement> judgements = judge_budgets(results, {budget}, conditions);
    // Only the judgement of a case that is in the results has its way of waiting.
    std::erase_if(judgements, [](const Judgement& one) { return one.key.wait.empty(); });
    if (judgements.empty()) ++unmeasured;
    std::ranges::move(judgements, std::back_inserter(gate.cases));
  }
  allow_for_interruption(gate, results);
  conclude(gate);
  std::string text = gate.cases.empty() ? "\n" : "\nThe profile's budgets, " + to_text(gate);
  if (unmeasured != 0)
    text +=
        fmt::format("This run has no case for {} of the profile's {} budgets. ", unmeasured, profile.budgets.size());
  return text + "Budgets set the exit code of hetbench check and hetbench gate, and not of run.\n";
}

/// Whoever names other suites beside `jitter` may expect their spikes too.
void tell_of_unwatched_suites(const Plan& plan, const GivenOptions& given) {
  if (given.has("--spikes") && given.has("--suite") && plan.suites.size() > 1)
    tell_user("hetbench: of these suites, only jitter records spikes\n");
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
  tell_of_unwatched_suites(plan, options.plan.given);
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
  const std::string summary =
      summary_of(results, plan) + budgets_in(results, options.plan) + (options.max_late ? "\n" + deadlines.text : "");
  const int delivery = deliver(summary, {{out, [&] { return to_json(results); }}});
  if (publisher) publisher->push_final(results);
  if (measured.signal != 0) return 128 + measured.signal;
  return std::max<int>({exit_code_of(results, plan), delivery, deadlines.all_held ? exit_success : exit_failure});
}

}  // namespace hetbench
