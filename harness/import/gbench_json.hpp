// The JSON that a Google Benchmark program writes, from version 1.7 on.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// One entry of its list of benchmarks.
struct GbenchRun {
  std::string name;  ///< The `run_name`, after `valid_utf8`.
  /// Among the benchmarks that the filter chose. These tell two benchmarks of one name apart.
  std::size_t family_index = 0, instance_index = 0;
  std::string aggregate;  ///< Such as "median" or "BigO". Empty for a repetition.
  /// A repetition whose time is negative or not a number has failed.
  CaseStatus status = CaseStatus::ok;
  std::string reason;
  double real_ns = 0, cpu_ns = 0;  ///< Of one iteration. They are 0 in an aggregate other than the mean or the median.
  std::uint64_t iterations = 0, threads = 1;
  std::map<std::string, double> counters;  ///< Those that are finite.
};

struct GbenchOutput {
  /// In the terms of our own context, as far as the file says: time, host, caches, executable and imported_from.
  std::map<std::string, std::string> context;
  std::map<std::string, std::string> labels;  ///< What the program was given as --benchmark_context.
  bool cpu_scaling = false;
  std::vector<GbenchRun> runs;
};

/// Where the first such document in `text` begins, or `npos`. A program may have printed other things before it.
std::size_t find_gbench(std::string_view text);

/// Reads the first document, and drops it from `text` with all before it. It takes what the library writes though JSON
/// forbids it: NaN, Infinity, raw control characters, other encodings, and a counter named as another key is.
/// Throws UsageError, naming the file, the place and the cause.
GbenchOutput take_gbench(std::string_view& text, const std::string& file);

inline GbenchOutput read_gbench(std::string_view text, const std::string& file) { return take_gbench(text, file); }

/// A case for each benchmark, whose rounds are its repetitions. The second benchmark of a name gets " #2" after it.
std::vector<Case> cases_of(const std::vector<GbenchRun>& runs);

}  // namespace hetbench
