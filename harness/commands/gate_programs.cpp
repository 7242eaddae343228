// hetbench gate --gbench, and hetbench gate --command.
#include <sched.h>

#include <random>

#include <fmt/format.h>

#include "base/values.hpp"
#include "commands/context.hpp"
#include "commands/gate.hpp"
#include "commands/output.hpp"
#include "gate/live.hpp"
#include "programs/pairs.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// The programs inherit this process's CPUs.
void keep_to(const std::vector<std::uint64_t>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const std::uint64_t cpu : cpus) CPU_SET(checked_cpu(cpu), &set);
  checked(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

ProgramPair pair_of(const GateOptions& options) {
  // A shell would succeed at once with an empty command, as a variable that is not set gives.
  if (trim(options.baseline).empty()) throw UsageError("--baseline is empty");
  if (trim(options.candidate).empty()) throw UsageError("--candidate is empty");
  const nanoseconds time = options.plan.time.value_or(default_gate_time);
  // A verdict takes over a dozen runs, so one that needs a fifth of the time could never lead to one.
  return {.commands = {options.baseline, options.candidate},
          .filter = options.filter,
          .time = time,
          .limit = options.case_timeout.value_or(std::max<nanoseconds>(time / 5, 10s)),
          .overlap = !options.no_overlap,
          .seed = options.plan.seed.value_or(std::random_device()())};
}

void add_notes(const GateOptions& options, Results& results) {
  std::vector<std::string>& notes = results.gate->notes;
  notes.insert(notes.begin(), valid_utf8(fmt::format("baseline '{}', candidate '{}', on {}, seed {}", options.baseline,
                                                     options.candidate, results.context["host"], results.seed)));
  std::error_code ignored;
  if (options.baseline == options.candidate ||
      std::filesystem::equivalent(options.baseline, options.candidate, ignored)) {
    notes.emplace_back("the baseline and the candidate are the same");
  }
  for (const Case& one : results.cases) {
    for (const std::string& warning : one.warnings) {
      if (std::ranges::count(notes, warning) == 0) notes.push_back(warning);
    }
  }
  if (options.gbench && std::ranges::count(results.gate->cases, Verdict::failed, &Judgement::verdict) != 0) {
    notes.emplace_back("--filter=-REGEX leaves out a benchmark that was removed, or cannot run on this machine");
  }
}

}  // namespace

Measured judge_programs(const GateOptions& options, Destination& out) {
  options.plan.given.refuse_all_but(
      {"--gbench", "--command", "--baseline", "--candidate", "--filter", "--no-overlap", "--case-timeout",
       "--threshold", "--full", "--time", "--seed", "--cpus", "--label", "--commit", "--markdown", "--junit", "--out"},
      options.gbench ? "with --gbench" : "with --command");
  if (!options.plan.cpus.empty()) keep_to(options.plan.cpus);
  LiveGate live(options.criteria, !options.full);
  ProgramPair pair = pair_of(options);
  pair.wants_more = std::bind_front(&LiveGate::wants_more, &live);
  pair.length_for = std::bind_front(&LiveGate::length_for, &live);
  const auto describe = [&](Results& results) {
    add_context(results);
    results.context.erase("commit");  // It is hetbench's, and says nothing of these programs.
    results.seed = pair.seed;
    options.plan.sign(results);
  };
  Checkpoints checkpoints(out);
  pair.interim = [&](Results so_far) {
    describe(so_far);
    checkpoints.offer(so_far);
  };
  Measured measured = with_progress(pair.time, true,
                                    std::bind_front(options.gbench ? measure_gbench_pair : measure_command_pair, pair));

  Results& results = measured.results;
  describe(results);
  results.gate = live.finish(measured.baseline, results);
  // A command that is mistyped fails in every job, and an inconclusive gate is often only a warning.
  if (options.command && measured.baseline.cases.at(0).status == CaseStatus::failed) {
    for (Judgement& one : results.gate->cases) one.verdict = Verdict::failed;
    conclude(*results.gate);
  }
  add_notes(options, results);
  return measured;
}

}  // namespace hetbench
