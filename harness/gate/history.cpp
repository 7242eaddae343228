#include "gate/history.hpp"

#include <deque>
#include <span>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "gate/figure_history.hpp"
#include "gate/stored.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"
#include "stats/history.hpp"

namespace hetbench {
namespace {

std::span<const HistoryEntry> recent(const CaseHistory& entries) {
  return std::span(entries).last(std::min(entries.size(), runs_until_accepted));
}

/// Of the recent runs, the one in the middle by `measure`.
template <class Measure>
const HistoryEntry& usual_run(const CaseHistory& entries, Measure measure) {
  std::vector<const HistoryEntry*> sorted;
  for (const HistoryEntry& entry : recent(entries)) sorted.push_back(&entry);
  std::ranges::stable_sort(sorted, {}, [&](const HistoryEntry* entry) { return measure(entry->side.measured); });
  return *sorted[(sorted.size() - 1) / 2];
}

/// Shares of late messages are set against those of a usual run that had the same demand.
Judgement judge_deadlines(const CaseHistory& earlier, const HistoryEntry& newest, double threshold) {
  CaseHistory alike;
  for (const HistoryEntry& entry : earlier) {
    const auto lateness = lateness_of(entry.side.measured);
    if (lateness && lateness->same_demand(*lateness_of(newest.side.measured))) alike.push_back(entry);
  }
  if (alike.empty()) return judge_deadlines(earlier.back().side, newest.side, threshold);
  const auto share = [](const Case& one) { return lateness_of(one)->share(); };
  Judgement judgement = judge_deadlines(usual_run(alike, share).side, newest.side, threshold);
  judgement.runs = recent(alike).size();
  if (judgement.verdict != Verdict::regression) return judgement;
  std::vector<const HistoryEntry*> entries;
  for (const HistoryEntry& entry : alike) entries.push_back(&entry);
  judgement.step = streak_among(
      entries, newest, [&](const HistoryEntry& entry) { return judge_deadlines(entry.side, newest.side, threshold); });
  return judgement;
}

/// What the new run is expected to have: whatever most of the recent runs measured since it first appeared, and two at
/// least. So one wider or narrower run in the folder changes nothing, and a case that has gone fails for several
/// nights. Any other case of the recent runs that it lacks gets a note.
Results expected_cases(const std::map<CaseKey, CaseHistory>& histories, const EarlierRuns& earlier,
                       const CaseIndex& newest, Gate& gate) {
  constexpr std::size_t most_named = 20;
  const std::span<const StoredRun* const> runs =
      std::span(earlier.runs).last(std::min(earlier.runs.size(), runs_until_accepted));
  Results expected;
  std::vector<std::string> gone;
  for (const auto& [key, entries] : histories) {
    const auto count = std::ranges::count_if(
        recent(entries), [&](const HistoryEntry& entry) { return std::ranges::count(runs, entry.stored) != 0; });
    const auto first = std::ranges::find(runs, entries.front().stored);
    const auto chances = first == runs.end() ? std::ssize(runs) : runs.end() - first;
    const Case* now = newest.find(key);
    if ((2 * count > chances && (count > 1 || runs.size() == 1)) || (now != nullptr && now->status == CaseStatus::ok)) {
      expected.cases.push_back(entries.back().side.measured);
    } else if (count != 0 && key.via != machine_floor && (now == nullptr || now->status == CaseStatus::skipped)) {
      gone.push_back(name_of(key));
    }
  }
  if (gone.empty()) return expected;
  const std::size_t unnamed = gone.size() - std::min(gone.size(), most_named);
  gone.resize(gone.size() - unnamed);
  gate.notes.push_back(fmt::format("some recent runs measured these, and this one did not: {}{}", fmt::join(gone, "; "),
                                   unnamed != 0 ? fmt::format("; and {} more", unnamed) : ""));
  return expected;
}

/// A case that fails every night is no news, and one that began to fail has a first bad run too.
void date_failures(const EarlierRuns& earlier, const std::deque<CaseIndex>& indexes, Gate& gate) {
  for (Judgement& one : gate.cases) {
    std::size_t first = indexes.size();
    for (; first > 0; --first) {
      const Case* then = indexes[first - 1].find(one.key);
      if (then == nullptr || then->status != CaseStatus::failed) break;
    }
    if (one.verdict != Verdict::failed || first == indexes.size()) continue;
    one.reason += fmt::format("; it has failed in every run since {}", describe(identity_of(*earlier.runs[first])));
  }
}

/// A label that changes with every run says nothing. One on which all earlier runs agree may mean another series.
void note_other_series(const EarlierRuns& earlier, const StoredRun& newest, Gate& gate) {
  const auto names_of = [](const StoredRun& run) {
    std::map<std::string, std::string> names = run.results.labels;
    names.try_emplace(executable_key, run.fact(executable_key));
    return names;
  };
  std::map<std::string, std::string> shared = names_of(*earlier.runs.back());
  for (const StoredRun* run : earlier.runs) {
    std::erase_if(shared, [own = names_of(*run)](const auto& name) {
      return !own.contains(name.first) || own.at(name.first) != name.second;
    });
  }
  std::map<std::string, std::string> now = names_of(newest);
  for (const auto& [name, value] : shared) {
    if (earlier.runs.size() < 2 || value.empty() || now[name] == value) continue;
    const std::string subject = name == executable_key ? "the executable" : "label " + name;
    // --same-label needs a value in the new run.
    const std::string ending =
        now[name].empty() ? "nothing now" : fmt::format("{} now; --same-label {} keeps series apart", now[name], name);
    gate.notes.push_back(fmt::format("{} differs: {} in every earlier run, {}", subject, value, ending));
  }
}

}  // namespace

Gate judge_history(const EarlierRuns& earlier, const StoredRun& newest, const Criteria& criteria, const Scope& scope) {
  const Results& candidate = newest.results;
  Gate gate{.form = "history", .threshold = criteria.threshold, .notes = earlier.notes};
  const CaseIndex index(candidate);
  std::deque<CaseIndex> indexes;
  std::map<CaseKey, CaseHistory> histories;
  for (const StoredRun* run : earlier.runs) {
    const CaseIndex& own = indexes.emplace_back(run->results);
    for (const Case& one : run->results.cases) {
      if (one.status == CaseStatus::ok && scope.covers(one))
        histories[one.key()].push_back({run, {run->results, own, one}});
    }
  }
  const Results expected = expected_cases(histories, earlier, index, gate);
  const std::vector<const Case*> matched = match_cases(expected, candidate, scope, gate);
  if (earlier.runs.empty()) {
    gate.notes = earlier.notes;  // That each case is new goes without saying.
    withhold_pass(gate, earlier.starts_here ? "--since starts the history at this run, so only later runs can be judged"
                                            : "the history has no earlier run like this one");
  } else {
    gate.notes.insert(gate.notes.begin(),
                      fmt::format("the history has {} earlier run{}; the latest is {}", earlier.runs.size(),
                                  earlier.runs.size() == 1 ? "" : "s", describe(identity_of(*earlier.runs.back()))));
    note_differences(earlier.runs.back()->results, candidate, false, gate);
    note_other_series(earlier, newest, gate);
    date_failures(earlier, indexes, gate);
  }

  std::size_t figures = 0;
  for (const Case* one : matched) figures += criteria.metrics_for(*one).size();
  const double risk = history_risk / static_cast<double>(std::max<std::size_t>(figures, 1));
  Yardsticks yardsticks(candidate, scope);
  for (const Case* one : matched) {
    const CaseHistory& entries = histories.at(one->key());
    const HistoryEntry now{&newest, {candidate, index, *one}};
    // A new library or kernel is judged up to the night on which a slowdown that came with it counts as accepted.
    const bool yardstick =
        std::ranges::all_of(std::span(entries).last(std::min(entries.size(), runs_until_accepted + 1)),
                            [&](const HistoryEntry& entry) { return yardsticks.include(entry.side, now.side); });
    const auto add = [&](Judgement judgement) { yardsticks.file(std::move(judgement), yardstick, gate); };
    for (const std::string& metric : metrics_of(entries.back().side.measured, *one, criteria)) {
      auto [judgement, accepted] = judge_figure(entries, now, metric, criteria, risk, scope.absolute || yardstick);
      doubt_losses(usual_run(entries, lost_share).side.measured, *one, criteria.threshold, judgement);
      if (!accepted.empty() && !yardstick) gate.notes.push_back(accepted);
      add(std::move(judgement));
    }
    if (criteria.judges_lateness(entries.back().side.measured, *one)) {
      add(judge_deadlines(entries, now, criteria.threshold_for(late_share)));
    }
  }
  yardsticks.add_note(gate);
  for (Judgement& one : gate.cases) {
    if (one.verdict != Verdict::regression) one.step.reset();
  }
  allow_for_interruption(gate, candidate);
  conclude(gate);
  return gate;
}

}  // namespace hetbench
