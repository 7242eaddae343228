// The results of a run, as results/hetbench-results.schema.json describes them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "performance/histogram.hpp"
#include "stats/estimate.hpp"

namespace hetbench {

enum class CaseStatus : std::uint8_t { ok, skipped, failed };

struct CpuTime {
  double cpu_seconds = 0, wall_seconds = 0, queued_seconds = 0;
};

struct Case {
  std::string suite, via;
  std::size_t size = 0;
  std::string axis;  ///< What `variant` counts; empty in most suites.
  std::size_t variant = 1;
  std::string memory, locality, wait;
  bool touch = false;
  CaseStatus status = CaseStatus::ok;
  std::string reason;
  std::vector<std::string> warnings;

  std::string metric, spans, transport, route;
  std::vector<double> rounds;
  Estimate estimate;  ///< Of `rounds`.
  std::uint64_t samples = 0;
  std::map<std::string, double> metrics;
  Samples histogram;
  std::vector<CpuTime> cpu;  ///< By rank.

  std::string baseline, floor;             ///< Keys of `ratios`, or empty.
  std::map<std::string, Estimate> ratios;  ///< This case's figure over another contender's.
  std::optional<Estimate> variant_ratio;   ///< And over its own at the suite's first variant.

  [[nodiscard]] bool lower_is_better() const { return metric.ends_with("_ns"); }
};

struct Results {
  std::map<std::string, std::string> context;
  std::map<std::string, std::string> libraries;  ///< Versions, by stack.
  std::vector<int> pinning;
  std::uint64_t seed = 0;
  bool incomplete = false;
  std::vector<Case> cases;  ///< Those that share a suite, size and variant are next to each other.
};

std::string to_json(const Results& results);

/// Throws std::system_error if `write_atomically` could not write there. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Readers see the old content or the new. A device or pipe is simply written to, and a link is followed.
void write_atomically(const std::filesystem::path& path, const std::string& content);

}  // namespace hetbench
