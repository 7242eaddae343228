// One figure of one case against its figures in earlier runs.
#pragma once

#include "gate/stored_case.hpp"
#include "results/archive.hpp"

namespace hetbench {

/// The chance of a false regression, which the figures of a gate share.
inline constexpr double history_risk = 0.01;

/// A case in one run of a history.
struct HistoryEntry {
  const StoredRun* stored;
  StoredCase side;
};

/// The runs in which a case has a figure, the oldest first.
using CaseHistory = std::vector<HistoryEntry>;

RunIdentity identity_of(const StoredRun& run);

/// For a regression that was found run by run: the last good run is the latest against which `newest` regresses.
BadStreak streak_among(const std::vector<const HistoryEntry*>& earlier, const HistoryEntry& newest,
                       const std::function<Judgement(const HistoryEntry&)>& judge_against);

struct FigureVerdict {
  Judgement judgement;
  std::string accepted;  ///< A note on a step that is too old to fail the gate, or nothing.
};

/// `earlier` must not be empty. With `absolute`, the case's own figure decides.
FigureVerdict judge_figure(const CaseHistory& earlier, const HistoryEntry& newest, const std::string& metric,
                           const Criteria& criteria, double risk, bool absolute);

/// The slowdown of the last of a case's own figures, if it is the first bad one of a regression.
std::optional<Estimate> new_step_in(const std::vector<RunLevel>& levels, double threshold);

}  // namespace hetbench
