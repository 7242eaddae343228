// hetbench gate on stored runs.
#include <fmt/format.h>

#include "commands/conditions.hpp"
#include "commands/context.hpp"
#include "commands/gate.hpp"
#include "commands/selection.hpp"
#include "gate/budgets.hpp"
#include "gate/stored.hpp"

namespace hetbench {
namespace {

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

/// A case that did not run has no metric, so its suite tells.
bool has_tail(const Case& one) {
  if (one.status == CaseStatus::ok) return Criteria{.tails = {"p99_ns"}}.metrics_for(one).size() > 1;
  const auto suite = std::ranges::find(all_suites(), one.suite, &SuiteInfo::name);
  return suite == all_suites().end() || suite->shape == Shape::times || has_deadlines(&*suite);
}

/// With no case at all, the verdict says more than a refusal would.
void refuse_tail_options_unused_by(const GateOptions& options, const Results& baseline, const Results& candidate) {
  if (baseline.cases.empty() && candidate.cases.empty()) return;
  const auto any_case = [&](auto is_so) {
    return std::ranges::any_of(baseline.cases, is_so) || std::ranges::any_of(candidate.cases, is_so);
  };
  if (!any_case(has_tail))
    options.plan.given.refuse({"--tail", "--tail-threshold"}, "on these cases, which have no percentiles");
  refuse_unused_tail_threshold(options,
                               any_case([](const Case& one) { return one.suite == "jitter" || one.suite == "flows"; }));
}

void refuse_outputs_over(const Archive& history, const StoredRun& newest, const GateOptions& options) {
  for (const StoredRun& run : history.runs) {
    const auto refuse = [&](std::string_view option, const std::string& path) {
      if (!same_file(run.file, path)) return;
      throw UsageError(fmt::format(
          "{} '{}' would overwrite a run that the gate reads from --history; choose another name", option, path));
    };
    // A verdict's file holds a run too, so it may be replaced only if that is the new run, or another file has it.
    const bool is_spare_verdict = run.results.gate && (run.results.cases.empty() || same_run(run, newest));
    if (!is_spare_verdict && !same_file(run.file, newest.file)) refuse("--out", options.out);
    refuse("--markdown", options.markdown);
    refuse("--junit", options.junit);
  }
}

Gate judge_against_folder(const GateOptions& options, Results as_saved, const Scope& scope) {
  const std::string& folder = options.stored.history;
  if (std::error_code absent; !std::filesystem::is_directory(folder, absent)) {
    throw UsageError("--history '" + folder + "' is not a folder; for a first run, make an empty one");
  }
  Archive archive = read_whatever_is_in({folder});
  StoredRun newest = stored_run(options.files[0], std::move(as_saved));
  // --commit and --label name the run in every file that holds it, or its copies would pass for earlier runs.
  for (StoredRun& run : archive.runs) {
    if (same_run(run, newest)) options.plan.labels.apply_to(run.results);
  }
  options.plan.labels.apply_to(newest.results);
  refuse_outputs_over(archive, newest, options);
  return judge_history(earlier_runs(archive, newest, options.stored.filter), newest, options.criteria, scope);
}

}  // namespace

void refuse_options_unused_by_files(const GateOptions& options) {
  constexpr std::string_view why = "on stored runs; give it to hetbench run";
  options.plan.given.refuse({"--full"}, "on stored runs");
  options.plan.given.refuse({"--time", "--seed", "--cpus", "--rdma-device", "--hostfile", "--launcher", "--remote-path",
                             "--bundle", "--interface", "--pairs", "--parallel"},
                            why);
  // With budgets, these replace the profile's conditions.
  if (options.plan.profile.budgets.empty())
    options.plan.given.refuse(
        {"--rate", "--deadline", "--flow", "--touch", "--no-touch", "--hosts", "--priority", "--lock-memory", "--load"},
        why);
  if (options.files.size() == 1 && !options.plan.given.has("--history")) {
    options.plan.given.refuse({"--threshold", "--tail", "--tail-threshold", "--absolute"}, "on a profile's budgets");
    if (options.out.empty()) options.plan.given.refuse({"--label", "--commit"}, "without --out");
  }
}

Results judge_files(const GateOptions& options, const std::string& stored) {
  const Profile& profile = options.plan.profile;
  const Selection selection(options.typed, options.filter);
  const bool by_history = options.plan.given.has("--history");
  if (options.files.size() == 1 && !by_history && profile.budgets.empty()) {
    throw UsageError(profile.file + ": the profile has no [[budget]], so there is nothing to judge one run by");
  }
  const Results baseline = options.files.size() == 2 ? read_results(options.files[0]) : Results{};
  Results as_saved = parse_results(stored, options.files.back());
  Results candidate = as_saved;
  options.plan.labels.apply_to(candidate);
  if (std::ranges::all_of(candidate.cases, &std::string::empty, &Case::name)) {
    options.plan.given.refuse({"--filter"}, "on a run that has none of your own benchmarks; see --suite and --via");
  }
  const Results chosen = selection.of(candidate);
  refuse_tail_options_unused_by(options, selection.of(baseline), chosen);

  const Scope scope{std::bind_front(&Selection::admits, &selection), !options.typed.vias.empty(),
                    options.stored.absolute};
  Gate gate = by_history                  ? judge_against_folder(options, std::move(as_saved), scope)
              : options.files.size() == 2 ? judge_stored(baseline, candidate, options.criteria, scope)
                                          : Gate{.form = "budgets", .cases = judge_failures(chosen)};
  std::vector<Judgement> budgets =
      judge_budgets(candidate, profile.budgets, conditions_of(profile, options.plan, candidate));
  std::erase_if(budgets, [&](const Judgement& one) { return !selection.admits(one.key); });
  append(gate.cases, budgets);
  append(gate.cases, judge_presence(candidate, options.plan.vias));
  append(gate.cases, selection.unmatched_in(candidate));
  if (!profile.measured && !budgets.empty()) {
    gate.notes.push_back(profile.name + " is a template: its budgets were not measured on any machine");
  }
  allow_for_interruption(gate, candidate);
  conclude(gate);
  candidate.gate = std::move(gate);
  candidate.context["gate_time"] = time_now();
  return candidate;
}

}  // namespace hetbench
