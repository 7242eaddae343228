// Finds the benchmarks of a Google Benchmark program.
#pragma once

#include "programs/gbench_program.hpp"

namespace hetbench {

struct FoundBenchmark {
  Case first;              ///< From a first, brief run. No other benchmark of the program has this case's name.
  std::string name;        ///< As the program's output has it,
  std::size_t occurrence;  ///< and which of the benchmarks of that name this is.
  std::string pattern;
};

/// A listing is plain text, which the program's own output and odd names make ambiguous, so this runs each line once
/// and takes the names from the JSON. A line that crashes or hangs the program becomes a case that has failed, and
/// so does a benchmark that gives no result.
std::vector<FoundBenchmark> discover(GbenchProgram& program, const std::vector<std::string>& lines);

/// Whether one more pattern of `size` bytes may join `count` others of `bytes` in all, in a batch of up to `most`.
inline bool fits_in_batch(std::size_t count, std::size_t bytes, std::size_t size, std::size_t most) {
  // The patterns make one argument and one regular expression, and each of those has a limit.
  constexpr std::size_t most_bytes = 16384;
  return count == 0 || (count < most && bytes + size <= most_bytes);
}

}  // namespace hetbench
