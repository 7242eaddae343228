// The gate on two stored runs.
#pragma once

#include "gate/criteria.hpp"

namespace hetbench {

/// Judges every case but the floors, which tell a slower machine from slower code. The notes name every difference of
/// context. Time is linear in the number of cases.
Gate judge_stored(const Results& baseline, const Results& candidate, const Criteria& criteria = {});

}  // namespace hetbench
