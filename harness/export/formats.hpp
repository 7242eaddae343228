// Results in the formats of other tools.
#pragma once

#include "results/archive.hpp"

namespace hetbench {

/// A row for each case of each run, as RFC 4180 has it. Text that a spreadsheet would take for a formula gets a `'`.
std::string to_csv(const std::vector<StoredRun>& runs);

/// Google Benchmark's JSON, with a repetition for each round. Of a case that several runs have, the newest.
/// Runs with another host or pinning than the newest's are left out, and named on standard error.
std::string to_gbench(const std::vector<StoredRun>& runs);

}  // namespace hetbench
