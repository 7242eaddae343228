#include "commands/check.hpp"

#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "commands/conditions.hpp"
#include "commands/context.hpp"
#include "commands/output.hpp"
#include "commands/watching.hpp"
#include "control/rehearsal.hpp"
#include "gate/acceptance.hpp"
#include "gate/criteria.hpp"
#include "os/interrupts.hpp"
#include "profile/presence.hpp"
#include "report/page.hpp"

namespace hetbench {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

/// Cases that are measured in the same rounds, and the budgets that are judged by them.
struct Workload {
  std::vector<const SuiteInfo*> suites;
  std::vector<std::size_t> sizes;  ///< Each suite's own, if empty.
  std::string memory;
  std::vector<Budget> budgets;
  Results results;

  [[nodiscard]] const std::vector<std::size_t>& sizes_of(const SuiteInfo& suite) const {
    return sizes.empty() || suite.fixed_size ? suite.sizes : sizes;
  }

  [[nodiscard]] std::size_t cases() const {
    std::size_t count = 0;
    for (const SuiteInfo* suite : suites) count += sizes_of(*suite).size() * suite->variants.size();
    return count;
  }
};

/// The plan's own comes first. A budget on a suite, size or kind of memory that the plan lacks gets a workload of its
/// own, so that no other budget is held to a case that the profile never asked for.
std::vector<Workload> workloads_of(const Plan& plan, std::vector<Budget> budgets) {
  std::vector<Workload> workloads{{plan.suites, plan.sizes, plan.memory}};
  std::ranges::stable_partition(budgets, [](const Budget& budget) { return !budget.size; });
  for (const Budget& budget : budgets) {
    const SuiteInfo& suite = choose("suite", budget.suite, all_suites());
    const std::string& memory = budget.memory.empty() ? plan.memory : budget.memory;
    auto home = std::ranges::find_if(workloads, [&](const Workload& one) {
      return one.memory == memory && std::ranges::count(one.suites, &suite) != 0 &&
             (!budget.size || suite.fixed_size || std::ranges::count(one.sizes_of(suite), *budget.size) != 0);
    });
    if (home == workloads.end()) {
      home = workloads.insert(home, {{&suite}, budget.size ? std::vector{*budget.size} : plan.sizes, memory});
    }
    home->budgets.push_back(budget);
  }
  return workloads;
}

/// Whoever reads that a machine meets a profile must be told if it was held to something else.
std::string replaced_settings(const PlanOptions& options) {
  std::vector<std::string> names;
  for (const Setting& setting : options.profile.settings) {
    if (options.given.has(setting.option)) names.push_back(setting.option);
  }
  if (options.touch && options.no_touch) names.emplace_back("--no-touch");
  return names.empty()
             ? ""
             : fmt::format(" The command line replaced the profile's own values by {}.", fmt::join(names, ", "));
}

/// Does the parts in turn. One that fails does not stop the next, so that one visit to a board finds all its faults.
class Checker {
 public:
  Checker(const CheckOptions& options, Destination& out)
      : options_(options), profile_(options.plan.profile), out_(out) {}

  Results run() {
    add_context(results_);
    make_plan_or_note_why_not();
    catch_interrupts();
    const std::string probe_trouble = attempt("probing", &Checker::probe);
    const std::string validation_trouble = attempt("validating", &Checker::validate_present);
    const std::string run_trouble = attempt("measuring", &Checker::measure);
    results_.incomplete = signal() != 0;
    if (run_trouble.empty()) add_what_only_the_run_found();

    Gate gate{.form = "budgets"};
    for (const Workload& workload : workloads_) {
      if (!run_trouble.empty() && workload.results.cases.empty()) continue;
      const Conditions conditions = conditions_of(profile_, options_.plan, results_);
      std::ranges::move(judge_budgets(workload.results, workload.budgets, conditions), std::back_inserter(gate.cases));
    }
    allow_for_interruption(gate, results_);
    conclude(gate);
    std::vector<Judgement> judged = gate.cases;
    std::erase_if(judged, [](const Judgement& one) { return one.metric.empty(); });

    const auto allow_for = [](const std::string& trouble, const CheckPart& part) {
      return trouble.empty() ? part : unfinished(part, trouble);
    };
    const auto or_gap = [](const std::string& trouble, bool gap) {
      return trouble.empty() && gap ? "what the machine lacks could not be tried" : trouble;
    };
    results_.check = conclude_check({allow_for(probe_trouble, judge_equipment(equipment_)),
                                     allow_for(or_gap(validation_trouble, validation_has_gap_),
                                               judge_correctness(results_.validation, profile_.waived)),
                                     allow_for(or_gap(run_trouble, run_has_gap_), judge_measurement(results_)),
                                     allow_for(run_trouble, judge_speed(judged, profile_))},
                                    results_.context["host"], profile_.name);
    results_.check->explanation += replaced_settings(options_.plan);
    results_.gate = std::move(gate);
    options_.plan.sign(results_);
    return std::move(results_);
  }

  /// The one that interrupted the check, or 0. Waiting for a worker takes it from those that are pending.
  [[nodiscard]] int signal() const { return taken_signal_ != 0 ? taken_signal_ : pending_interrupt(); }

 private:
  /// A mistake in the options ends the command. A host that cannot be reached is a finding.
  void make_plan_or_note_why_not() {
    try {
      plan_ = make_plan(options_.plan);
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      equipment_.missing.emplace_back(error.what());
      // The verdict is on those hosts, and not on the one that tried to reach them.
      const HostOptions& hosts = options_.plan.hosts;
      if (!hosts.hosts.empty() || !hosts.hostfile.empty()) {
        results_.context["host"] = fmt::format("{}{}", fmt::join(hosts.hosts, ","), hosts.hostfile);
      }
      return;
    }
    options_.plan.given.refuse_unused_by(*plan_);
    add_context(results_, *plan_);
    for (const std::string& via : options_.plan.vias) add_once(required_, plain_name(via));
    for (const Budget& budget : profile_.budgets) {
      if (budget.suite == "flows" && options_.plan.flows.empty())
        throw UsageError(budget.place + ": a budget on flows needs a [[flow]], or --flow");
      add_once(required_, budget.via);
      add_once(required_, budget.rival);
    }
    for (const Contender* contender : plan_->contenders) {
      if (contender->is_users) add_once(required_, std::string(contender->name));
    }
    for (const std::string& via : required_) {
      const Contender& contender = choose("contender", via, all_contenders());
      if (std::ranges::count(plan_->contenders, &contender) == 0) plan_->contenders.push_back(&contender);
    }
    workloads_ = workloads_of(*plan_, profile_.budgets);
    for (const Workload& workload : workloads_) {
      add_once(kinds_, workload.memory);
      check_continuous(plan_of(workload));
      if (plan_->cpu_pairs.empty() && std::ranges::any_of(workload.suites, maps_cpus))
        plan_cpu_map(*plan_, options_.plan);
    }
    for (const std::string& kind : profile_.values_of("--memory"))
      add_once(kinds_, parse_memory(kind, memory_kind_names()));
  }

  /// Returns why the part was not done to its end, or nothing.
  std::string attempt(std::string_view doing, void (Checker::*part)()) {
    if (!plan_) return "the hosts could not be reached";
    try {
      if (signal() == 0) {
        tell_user(fmt::format("hetbench: {}\n", doing));
        (this->*part)();
      }
    } catch (const Interrupted& interrupted) {
      taken_signal_ = interrupted.signal;
    } catch (const std::exception& error) {
      return error.what();
    }
    return signal() != 0 ? "the check was interrupted" : "";
  }

  void probe() {
    for (const std::string& via : required_) {
      const Contender& contender = choose("contender", via, all_contenders());
      // Only a run can start some stacks on other hosts, and its findings are added afterwards.
      const Trial trial = plan_->cluster && !is_hetcomm(via) ? Trial{"ready"} : try_out(contender, plan_->ranks);
      if (trial.state == "ready") {
        equipment_.present.push_back(via);
        continue;
      }
      equipment_.missing.push_back(fmt::format("{} is {}: {}", via, trial.state, trial.detail));
      std::erase(plan_->contenders, &contender);
      validation_has_gap_ = validation_has_gap_ || is_hetcomm(via);
      run_has_gap_ = true;
    }
    std::erase_if(kinds_, [&](const std::string& kind) {
      if (kind == "host" || kind == "heap") return false;
      const std::string reason = why_unusable(kind, plan_->ranks);
      if (reason.empty()) {
        equipment_.present.push_back(kind + " memory");
        return false;
      }
      equipment_.missing.push_back(reason.starts_with(kind) ? reason
                                                            : fmt::format("{} memory is missing: {}", kind, reason));
      validation_has_gap_ = true;
      if (std::ranges::count(workloads_, kind, &Workload::memory) != 0) run_has_gap_ = true;
      return true;
    });
  }

  void validate_present() {
    ValidateOptions options = options_.validation;
    options.hosts = options_.plan.hosts;
    const bool chosen = std::ranges::any_of(required_, is_hetcomm);
    std::ranges::copy_if(equipment_.present, std::back_inserter(options.filter.vias), is_hetcomm);
    if (chosen && options.filter.vias.empty()) throw std::runtime_error("none of the transports to test is here");
    if (kinds_.empty()) throw std::runtime_error("none of the kinds of memory to test is here");
    options.filter.memory_kinds = kinds_;
    results_.validation = validate(options).results.validation;
    if (chosen) return;
    // The profile requires none of hetcomm's transports, so one that this machine lacks is no gap.
    std::set<std::string> usable;
    for (const RuleCheck& check : results_.validation) {
      if (check.verdict == "pass" || check.verdict == "fail") usable.insert(check.via);
    }
    std::erase_if(results_.validation, [&](const RuleCheck& check) { return !usable.contains(check.via); });
  }

  [[nodiscard]] Plan plan_of(const Workload& workload) const {
    Plan plan = *plan_;
    plan.suites = workload.suites;
    plan.sizes = workload.sizes;
    plan.flows = std::ranges::any_of(plan.suites, runs_flows) ? options_.plan.flows : std::vector<Flow>();
    plan.memory = workload.memory;
    if (plan.time) plan.time = *plan.time / workloads_[0].cases() * workload.cases();
    plan.touch = options_.plan.touch && !options_.plan.no_touch && !Slice{.memory = plan.memory}.uses_device();
    return plan;
  }

  void measure() {
    if (plan_->contenders.empty()) throw std::runtime_error("none of the contenders to measure is here");
    for (Workload& workload : workloads_) {
      if (signal() != 0) return;
      if (std::ranges::count(kinds_, workload.memory) == 0) continue;
      Plan plan = plan_of(workload);
      Checkpoints checkpoints(out_);
      if (plan.is_continuous && out_.wanted()) {
        plan.interim = [&](Results so_far) {
          add_context(so_far, plan);
          checkpoints.offer(so_far);
        };
      }
      for (const std::string& overload : find_overloads(plan).sentences)
        tell_user(fmt::format("hetbench: {}\n", overload));
      Measured measured = measure_with_progress(plan);
      taken_signal_ = measured.signal;
      Results& part = workload.results = std::move(measured.results);
      add_context(part, plan);
      for (const auto& [name, fact] : part.context) results_.context[name] = fact;
      results_.libraries.merge(part.libraries);
      results_.cases.insert(results_.cases.end(), part.cases.begin(), part.cases.end());
      results_.outliers.insert(results_.outliers.end(), part.outliers.begin(), part.outliers.end());
    }
  }

  /// A contender that started may still have measured nothing, as when it supports none of the suites.
  void add_what_only_the_run_found() {
    std::erase_if(equipment_.present, [&](const std::string& via) {
      const auto first = std::ranges::find(results_.cases, via, &Case::via);
      const auto measured = [&](const Case& one) { return one.via == via && one.has_figures(); };
      if (first == results_.cases.end() || std::ranges::any_of(results_.cases, measured)) return false;
      equipment_.missing.push_back(fmt::format("{} measured nothing: {}", via, first->reason));
      return true;
    });
  }

  const CheckOptions& options_;
  const Profile& profile_;
  Destination& out_;
  std::optional<Plan> plan_;
  std::vector<std::string> required_;  ///< Contenders.
  std::vector<std::string> kinds_;     ///< Of memory.
  std::vector<Workload> workloads_;
  Equipment equipment_;
  Results results_;
  bool validation_has_gap_ = false, run_has_gap_ = false;  ///< They would have covered something that is missing.
  int taken_signal_ = 0;
};

}  // namespace

int check_command(const CheckOptions& options) {
  if (options.plan.profile.file.empty()) {
    throw UsageError("check needs --profile: generic suits any machine, and hetbench probe --write-profile drafts one");
  }
  if (!options.report.empty()) report::require_template();
  Destinations outputs({options.plan.profile.file, options.plan.hosts.hostfile, options.validation.program});
  Destination page = outputs.open("--report", options.report, FileKind::report);
  Destination junit = outputs.open("--junit", options.junit, FileKind::check_junit);
  Destination out = outputs.open("--out", options.out, FileKind::measurements);

  Checker checker(options, out);
  const Archive archive{{stored_run(options.out.empty() ? "check" : options.out, checker.run())}};
  const Results& results = archive.runs[0].results;
  std::string summary = to_text(*results.check);
  if (page.wanted() && !page.is_standard_output()) {
    summary += fmt::format("\nReport: {}\n", std::filesystem::absolute(options.report).string());
  }
  const int delivery = deliver(summary, {{out, [&] { return to_json(results); }},
                                         {page, [&] { return report::to_html(archive); }},
                                         {junit, [&] { return to_junit(*results.check); }}});
  if (results.incomplete) return 128 + checker.signal();
  return results.check->verdict == Verdict::pass ? delivery : exit_code_of(results.check->verdict);
}

}  // namespace hetbench
