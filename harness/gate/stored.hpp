// The gate on two stored runs.
#pragma once

#include "gate/stored_case.hpp"

namespace hetbench {

/// Judges every case but the floors, which tell a slower machine from slower code. The notes name every difference of
/// context. Time is linear in the number of cases.
Gate judge_stored(const Results& baseline, const Results& candidate, const Criteria& criteria = {},
                  const Scope& scope = {});

/// One figure of a case that both runs measured. `risk` is that of a false regression.
Judgement judge_pair(const StoredCase& before, const StoredCase& after, const std::string& metric, double threshold,
                     double risk, bool absolute);

/// Returns the candidate's cases that have a figure in both runs. Those that failed or have gone are judged, and those
/// that are new get a note.
std::vector<const Case*> match_cases(const Results& baseline, const Results& candidate, const Scope& scope, Gate& gate);

/// Adds a note for each difference of context. Those that name a run, as its commit does, count only `with_names`.
void note_differences(const Results& baseline, const Results& candidate, bool with_names, Gate& gate);

}  // namespace hetbench
