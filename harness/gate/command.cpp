// hetbench gate
#include <set>

#include <fmt/format.h>

#include "cli/context.hpp"
#include "cli/given_options.hpp"
#include "cli/output.hpp"
#include "cli/plan.hpp"
#include "cli/values.hpp"
#include "gate/budgets.hpp"
#include "gate/conditions.hpp"
#include "gate/live.hpp"
#include "gate/render.hpp"
#include "gate/selection.hpp"
#include "gate/stored.hpp"
#include "profile/presence.hpp"
#include "results/figures.hpp"
#include "results/resave.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds default_time = 5min;
/// Most of a slice's noise comes from where its buffers lie, so many short slices tell more than a few long ones.
constexpr nanoseconds short_slice = 2ms;
constexpr nanoseconds slice_for_tails = 20ms;
constexpr std::size_t most_mebibytes = 256;

std::string checked_program(std::string_view option, const std::string& path) {
  std::error_code ignored;
  if (access(path.c_str(), X_OK) != 0 || std::filesystem::is_directory(path, ignored)) {
    throw UsageError(
        fmt::format("{} '{}' is not an executable file; give the path of a hetbench. For stored runs, use "
                    "hetbench gate OLD.json NEW.json",
                    option, path));
  }
  return std::filesystem::absolute(path);
}

/// What `--version` has in brackets. A wrapper script need not pass that option on.
std::string commit_of(const std::string& program) {
  const Process process({program, "--version"});
  std::string line(200, '\0');
  if (!readable(process.output(), 2s) || read(process.output(), line.data(), line.size()) <= 0) return "unknown";
  const std::size_t open = line.find(" (");
  const std::size_t close = line.find(')', open);
  return line.starts_with("hetbench ") && close != std::string::npos ? line.substr(open + 2, close - open - 2)
                                                                     : "unknown";
}

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

int exit_code_of(Verdict verdict) {
  if (verdict == Verdict::pass) return exit_success;
  return verdict == Verdict::inconclusive ? exit_inconclusive : exit_failure;
}

bool has_deadlines(const SuiteInfo* suite) { return suite->shape == Shape::open_loop; }

/// A case that did not run has no metric, so its suite tells.
bool has_tail(const Case& one) {
  if (one.status == CaseStatus::ok) return Criteria{.tails = {"p99_ns"}}.metrics_for(one).size() > 1;
  const auto suite = std::ranges::find(all_suites(), one.suite, &SuiteInfo::name);
  return suite == all_suites().end() || suite->shape == Shape::times || has_deadlines(&*suite);
}

class GateCommand : public Command {
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"results", "FILE", "Stored runs: OLD and NEW; or NEW alone, for the budgets of --profile", &files_},
        {"--baseline", "PROGRAM", "The old hetbench, or a script that runs it, to measure against --candidate",
         &baseline_},
        {"--candidate", "PROGRAM", "The new one [this hetbench]", &candidate_},
        {"--threshold", "PERCENT", "The slowdown that is tolerated [5%]", &threshold_},
        {"--tail", "LIST", "Judges these as well as the median: p99, p99.9, p99.99, or none [in jitter, p99]", &tails_},
        {"--tail-threshold", "PERCENT",
         "The rise of a tail, or of missed deadlines, that is tolerated [the same; for a live gate's default tail, "
         "100%]",
         &tail_threshold_},
        {"--full", "", "Uses all of --time, for the narrowest intervals, though the verdict is clear sooner", &full_},
        {"--markdown", "FILE", "Saves the verdict for a pull request; - for standard output", &markdown_},
        {"--junit", "FILE", "Saves the verdict as JUnit XML", &junit_},
        {"--out", "FILE", "Saves the candidate's results and the verdict as JSON", &out_}};
    append(all, shared_.declare("hetcomm's own; of stored runs, all", "5min, or less once the verdict is clear"));
    return all;
  }

  int run() override {
    check_form();
    const PlanOptions typed = shared_;
    given_.emplace(options());
    const Profile profile = read_profile(shared_.profile);
    if (!files_.empty()) refuse_options_of_other_forms(profile);
    profile.apply_to(options());
    std::vector<std::string> inputs{profile.file, baseline_, candidate_, shared_.hosts.hostfile};
    append(inputs, files_);
    Destinations outputs(inputs);
    Destination out = outputs.open("--out", out_, FileKind::measurements, files_.empty() ? "" : files_.back());
    Destination markdown = outputs.open("--markdown", markdown_, FileKind::gate_markdown);
    Destination junit = outputs.open("--junit", junit_, FileKind::gate_junit);

    const bool live = files_.empty();
    const std::string stored = live ? "" : read_input(files_.back(), most_mebibytes);
    const Measured judged = live ? judge_live(typed, profile, out) : Measured{judge_files(typed, profile, stored)};
    const Gate& gate = *judged.results.gate;
    deliver(to_text(gate),
            {{out, [&] { return live ? to_json(judged.results) : to_json_keeping_keys(judged.results, stored); }},
             {markdown, [&] { return to_markdown(gate); }},
             {junit, [&] { return to_junit(gate); }}});
    return judged.signal != 0 ? 128 + judged.signal : exit_code_of(gate.verdict);
  }

  void check_form() const {
    const bool live = files_.empty() && !baseline_.empty();
    const bool stored = files_.size() == 2 || (files_.size() == 1 && !shared_.profile.empty());
    if (live || (stored && baseline_.empty() && candidate_.empty())) return;
    throw UsageError(
        "gate has three forms:\n"
        "  hetbench gate --baseline OLD --candidate NEW   two builds, measured in turns\n"
        "  hetbench gate OLD.json NEW.json                two stored runs\n"
        "  hetbench gate NEW.json --profile FILE          a stored run and the profile's budgets");
  }

  void refuse_options_of_other_forms(const Profile& profile) const {
    constexpr std::string_view why = "on stored runs; give it to hetbench run";
    given_->refuse({"--full"}, "on stored runs");
    given_->refuse({"--time", "--seed", "--cpus", "--rdma-device", "--hostfile", "--launcher", "--remote-path",
                    "--bundle", "--interface", "--pairs", "--parallel"},
                   why);
    // With budgets, these replace the profile's conditions.
    if (profile.budgets.empty()) given_->refuse({"--rate", "--deadline", "--touch", "--no-touch", "--hosts"}, why);
    if (files_.size() == 1) given_->refuse({"--threshold", "--tail", "--tail-threshold"}, "on a profile's budgets");
  }

  void refuse_unused_tail_threshold(bool has_jitter) const {
    if (criteria().median_only) given_->refuse({"--tail-threshold"}, "with --tail none");
    if (tails_.empty() && !has_jitter) given_->refuse({"--tail-threshold"}, "without --tail or the jitter suite");
  }

  /// With no case at all, the verdict says more than a refusal would.
  void refuse_tail_options_unused_by(const Results& baseline, const Results& candidate) const {
    if (baseline.cases.empty() && candidate.cases.empty()) return;
    const auto any_case = [&](auto is_so) {
      return std::ranges::any_of(baseline.cases, is_so) || std::ranges::any_of(candidate.cases, is_so);
    };
    if (!any_case(has_tail))
      given_->refuse({"--tail", "--tail-threshold"}, "on these cases, which have no percentiles");
    refuse_unused_tail_threshold(any_case([](const Case& one) { return one.suite == "jitter"; }));
  }

  [[nodiscard]] Criteria criteria() const {
    Criteria criteria;
    if (!threshold_.empty()) criteria.threshold = parse_percentage("--threshold", threshold_);
    if (!tail_threshold_.empty()) criteria.tail_threshold = parse_percentage("--tail-threshold", tail_threshold_);
    std::set<std::string> tails;
    for (const std::string& tail : tails_) tails.insert(parse_tail(tail));
    criteria.median_only = tails.erase(std::string(no_tail)) != 0;
    if (criteria.median_only && !tails.empty()) throw UsageError("--tail takes either percentiles, or none");
    criteria.tails.assign(tails.begin(), tails.end());
    return criteria;
  }

  /// Only hetcomm differs between the builds, so other stacks, the floor among them, run only if `--via` names them.
  [[nodiscard]] Plan live_plan(const PlanOptions& typed) const {
    PlanOptions options = shared_;
    if (typed.vias.empty()) std::erase_if(options.vias, std::not_fn(is_hetcomm));
    Plan plan = make_plan(options);
    std::erase_if(plan.contenders, [&](const Contender* contender) {
      const auto names_it = [&](const std::string& via) { return plain_name(via) == contender->name; };
      return !is_hetcomm(contender->name) && std::ranges::none_of(options.vias, names_it);
    });
    plan.time = plan.time.value_or(default_time);
    return plan;
  }

  [[nodiscard]] Measured judge_live(const PlanOptions& typed, const Profile& profile, Destination& out) const {
    const std::array programs{
        checked_program("--baseline", baseline_),
        candidate_.empty() ? own_executable().string() : checked_program("--candidate", candidate_)};
    LiveGate live(criteria(), !full_);
    Plan plan = live_plan(typed);
    given_->refuse_unused_by(plan);
    refuse_unused_tail_threshold(std::ranges::any_of(plan.suites, has_deadlines));
    given_->refuse({"--parallel"}, "on a gate, which measures one pair at a time");
    require_memory_kinds(profile, plan);
    const std::array commits{commit_of(programs[0]), commit_of(programs[1])};
    plan.contest = {programs, criteria().tails.empty() ? short_slice : slice_for_tails,
                    std::bind_front(&LiveGate::wants_more, &live), !criteria().median_only};
    const auto describe = [&](Results& results) {
      add_context(results, plan);
      results.context["commit"] = commits[1];
      results.context["baseline_commit"] = commits[0];
      profile.sign(results);
    };
    Checkpoints checkpoints(out);
    plan.interim = [&](Results so_far) {
      describe(so_far);
      checkpoints.offer(so_far);
    };
    Measured measured = measure_with_progress(plan);

    Results& results = measured.results;
    describe(results);
    results.gate = live.finish(measured.baseline, results);
    std::vector<std::string>& notes = results.gate->notes;
    notes.insert(notes.begin(), fmt::format("baseline {}, candidate {}, on {}, seed {}", commits[0], commits[1],
                                            results.context["host"], plan.seed));
    if (!profile.budgets.empty())
      notes.emplace_back("budgets are judged only on a stored run: gate NEW.json --profile");
    return measured;
  }

  /// `stored` is the text of the last file.
  [[nodiscard]] Results judge_files(const PlanOptions& typed, const Profile& profile, const std::string& stored) const {
    const Criteria criteria = this->criteria();
    const Selection selection(typed);
    if (files_.size() == 1 && profile.budgets.empty()) {
      throw UsageError(profile.file + ": the profile has no [[budget]], so there is nothing to judge one run by");
    }
    const Results baseline = files_.size() == 2 ? read_results(files_[0]) : Results{};
    Results candidate = parse_results(stored, files_.back());
    const Results before = selection.of(baseline);
    const Results after = selection.of(candidate);
    refuse_tail_options_unused_by(before, after);

    Gate gate = files_.size() == 2 ? judge_stored(before, after, criteria)
                                   : Gate{.form = "budgets", .cases = judge_failures(after)};
    std::vector<Judgement> budgets =
        judge_budgets(candidate, profile.budgets, conditions_of(profile, shared_, candidate));
    std::erase_if(budgets, [&](const Judgement& one) { return !selection.admits(one.key); });
    append(gate.cases, budgets);
    append(gate.cases, judge_presence(candidate, shared_.vias));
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

  PlanOptions shared_;
  std::optional<GivenOptions> given_;
  std::vector<std::string> files_, tails_;
  std::string baseline_, candidate_, threshold_, tail_threshold_, markdown_, junit_, out_;
  bool full_ = false;
};

}  // namespace

std::unique_ptr<Command> gate_command() { return std::make_unique<GateCommand>(); }

}  // namespace hetbench
