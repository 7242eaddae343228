// hetbench gate --baseline OLD --candidate NEW, for two builds of hetbench.
#include <fmt/format.h>

#include "base/values.hpp"
#include "commands/context.hpp"
#include "commands/gate.hpp"
#include "commands/gate_workers.hpp"
#include "commands/output.hpp"
#include "gate/live.hpp"
#include "profile/presence.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// Most of a slice's noise comes from where its buffers lie, so many short slices tell more than a few long ones.
constexpr nanoseconds short_slice = 2ms;
constexpr nanoseconds slice_for_tails = 20ms;

std::string checked_program(std::string_view option, const std::string& path) {
  std::error_code ignored;
  if (access(path.c_str(), X_OK) != 0 || std::filesystem::is_directory(path, ignored)) {
    throw UsageError(
        fmt::format("{} '{}' is not an executable file; give the path of a hetbench or a worker. For a command line, "
                    "add --gbench or --command; for stored runs, use "
                    "hetbench gate OLD.json NEW.json",
                    option, path));
  }
  return std::filesystem::absolute(path);
}

/// The start of what the program prints.
std::string answer_of(const std::string& program, const std::string& option) {
  const Process process({program, option});
  std::string text(200, '\0');
  const ssize_t size = readable(process.output(), 2s) ? read(process.output(), text.data(), text.size()) : 0;
  return text.substr(0, std::max<ssize_t>(size, 0));
}

bool is_gbench_program(const std::string& path) {
  return access(path.c_str(), X_OK) == 0 &&
         answer_of(std::filesystem::absolute(path), "--help").find("--benchmark_list_tests") != std::string::npos;
}

/// What `--version` has in brackets. A wrapper script need not pass that option on.
std::string commit_of(const std::string& program) {
  const std::string line = answer_of(program, "--version");
  const std::size_t open = line.find(" (");
  const std::size_t close = line.find(')', open);
  return line.starts_with("hetbench ") && close != std::string::npos ? line.substr(open + 2, close - open - 2)
                                                                     : "unknown";
}

/// Only hetcomm differs between the builds, so other stacks, the floor among them, run only if `--via` names them.
Plan live_plan(PlanOptions options) {
  if (!options.given.has("--via")) std::erase_if(options.vias, std::not_fn(is_hetcomm));
  Plan plan = make_plan(options);
  std::erase_if(plan.contenders, [&](const Contender* contender) {
    const auto names_it = [&](const std::string& via) { return plain_name(via) == contender->name; };
    return !is_hetcomm(contender->name) && !contender->is_users && std::ranges::none_of(options.vias, names_it);
  });
  return plan;
}

std::array<std::string, 2> hetbench_programs(const GateOptions& options) {
  return {checked_program("--baseline", options.baseline),
          options.candidate.empty() ? own_executable().string() : checked_program("--candidate", options.candidate)};
}

}  // namespace

Measured judge_builds(const GateOptions& options, Destination& out) {
  // Taken for a hetbench, it would fail every case, which a CI job would show as a regression.
  if (is_gbench_program(options.baseline)) {
    throw UsageError(fmt::format("--baseline '{}' is a Google Benchmark program; add --gbench", options.baseline));
  }
  const Profile& profile = options.plan.profile;
  const std::optional<ComparedWorkers> workers = ComparedWorkers::open(options);
  const std::array programs = workers ? workers->programs() : hetbench_programs(options);
  LiveGate live(options.criteria, !options.full);
  Plan plan = workers ? workers->plan(options.plan) : live_plan(options.plan);
  if (std::erase_if(plan.suites, maps_cpus) != 0 && (plan.suites.empty() || options.plan.given.has("--suite")))
    throw UsageError("the cores suite maps the machine, and is not for a live gate; gate latency with --cpus instead");
  plan.time = plan.time.value_or(default_gate_time);
  options.plan.given.refuse_unused_by(plan);
  refuse_unused_tail_threshold(options, std::ranges::any_of(plan.suites, has_deadlines));
  options.plan.given.refuse({"--parallel"}, "on a gate, which measures one pair at a time");
  require_memory_kinds(profile, plan);
  const std::array commits = workers ? workers->versions() : std::array{commit_of(programs[0]), commit_of(programs[1])};
  plan.comparison = {programs, options.criteria.tails.empty() ? short_slice : slice_for_tails,
                     std::bind_front(&LiveGate::wants_more, &live), !options.criteria.median_only};
  const auto describe = [&](Results& results) {
    add_context(results, plan);
    results.context["commit"] = commits[1];
    results.context["baseline_commit"] = commits[0];
    options.plan.sign(results);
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
  if (workers) {
    std::ranges::copy(workers->notes(), std::back_inserter(notes));
  } else if (!options.plan.workers.empty()) {
    notes.emplace_back("the worker of --contender ran on both sides; to judge it, give its old build as --baseline");
  }
  if (commits[0] == "unknown" && results.gate->verdict == Verdict::failed) {
    notes.emplace_back("if --baseline is neither a hetbench nor a worker, add --gbench or --command");
  }
  if (!profile.budgets.empty()) notes.emplace_back("budgets are judged only on a stored run: gate NEW.json --profile");
  return measured;
}

}  // namespace hetbench
