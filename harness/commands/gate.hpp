// hetbench gate. gate.cpp has what its forms share, and each form has a file of its own.
#pragma once

#include "commands/gate_stored.hpp"
#include "commands/plan.hpp"
#include "gate/criteria.hpp"
#include "results/destination.hpp"

namespace hetbench {

inline constexpr std::string_view quoting_advice =
    "put quotes around a command of several words, as in --baseline 'sleep 1'";

struct GateOptions {
  PlanOptions plan;
  PlanOptions typed;  ///< As `plan` was before the profile filled it in.
  Criteria criteria;
  std::vector<std::string> files;
  StoredGateOptions stored;
  std::string baseline, candidate;
  bool gbench = false, command = false;  ///< What those two are, if not builds of hetbench.
  std::string filter;
  bool no_overlap = false;
  std::optional<nanoseconds> case_timeout;
  bool full = false;
  std::string markdown, junit, out;
};

/// The limit of a live gate.
inline constexpr nanoseconds default_gate_time = std::chrono::minutes(5);

int gate_command(const GateOptions& options);

/// Measures two builds of hetbench in turns, and saves to `out` as it goes. The results hold the verdict.
Measured judge_builds(const GateOptions& options, Destination& out);

/// The same for two Google Benchmark programs, or two commands.
Measured judge_programs(const GateOptions& options, Destination& out);

/// Refuses the options that only a measurement could use.
void refuse_options_unused_by_files(const GateOptions& options);

/// Returns the results of the last file, whose text is `stored`, with the verdict.
Results judge_files(const GateOptions& options, const std::string& stored);

/// Refuses --tail-threshold unless some tail is judged.
void refuse_unused_tail_threshold(const GateOptions& options, bool has_jitter);

inline bool has_deadlines(const SuiteInfo* suite) { return suite->shape == Shape::open_loop; }

}  // namespace hetbench
