// The gate on one run and the runs before it.
//
// With under five earlier runs of a case, it is judged as two runs are, against the oldest and the latest. A run that
// is fast again passes at once. Losing a gain that lasted five runs is a regression, and after three or four is
// inconclusive. Runs that are broken, interrupted, later than the new one or on other hardware are left out, with a
// note.
#pragma once

#include "gate/stored_case.hpp"
#include "results/archive.hpp"

namespace hetbench {

/// Older runs say little of the machine as it is now.
inline constexpr std::size_t most_earlier_runs = 30;

/// --same-label takes the path of a Google Benchmark program under this key, as if it were a label.
inline constexpr const char* executable_key = "executable";

/// Which runs of a folder count, beyond those rules that always hold.
struct HistoryFilter {
  std::string since;                     ///< A commit or a file. Older runs are left out.
  std::vector<std::string> same_labels;  ///< Keys in which a run must agree with the new one.
};

struct EarlierRuns {
  std::vector<const StoredRun*> runs;  ///< The oldest first.
  std::vector<std::string> notes;      ///< On what was left out, and why.
  bool starts_here = false;            ///< The filter names the new run itself as the first.
};

/// The finished runs of `archive` that came before `newest`, on its hardware, and share a case with it. Each counts
/// once, however many files hold it. Throws UsageError if `filter` names no run, or no label of `newest`.
EarlierRuns earlier_runs(const Archive& archive, const StoredRun& newest, const HistoryFilter& filter = {});

/// Judges each case against its own figures in the earlier runs, and names the first bad run of each regression.
Gate judge_history(const EarlierRuns& earlier, const StoredRun& newest, const Criteria& criteria = {},
                   const Scope& scope = {});

}  // namespace hetbench
