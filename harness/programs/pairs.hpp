// Two of the user's programs, measured in turns.
#pragma once

#include "rounds/scheduler.hpp"

namespace hetbench {

struct ProgramPair {
  std::array<std::string, 2> commands;  ///< The baseline's and the candidate's, as typed.
  std::string filter;                   ///< As Google Benchmark takes it. Empty for all.
  std::chrono::nanoseconds time;        ///< The budget of the rounds.
  std::chrono::nanoseconds limit;       ///< For one run of a program.
  bool overlap = true;                  ///< Two Google Benchmark programs may be alive at once, though only one runs.
  std::uint64_t seed = 0;
  WantsMore wants_more;
  std::function<SliceLength(const Case&)> length_for;
  std::function<void(Results)> interim;
};

/// Two Google Benchmark programs, with a case for each benchmark. Throws UsageError if a program cannot be started, or
/// neither has a benchmark.
Measured measure_gbench_pair(const ProgramPair& pair, const Progress& progress);

/// Two shell commands, each timed whole.
Measured measure_command_pair(const ProgramPair& pair, const Progress& progress);

}  // namespace hetbench
