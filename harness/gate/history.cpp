#include "gate/history.hpp"

#include <cmath>
#include <deque>
#include <limits>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "gate/stored.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"
#include "stats/history.hpp"

namespace hetbench {
namespace {

/// Shared among the figures of a gate.
constexpr double false_alarm_risk = 0.01;
/// However well the runs so far agreed, the next starts with other pages and at another temperature. A case and its
/// baseline share the temperature.
constexpr double least_own_noise = 0.01, least_relative_noise = 0.005;

/// A case in one run of the history.
struct Entry {
  const StoredRun* stored;
  StoredCase side;
};

using Entries = std::vector<Entry>;

RunIdentity identity_of(const StoredRun& run) {
  return {run.file.string(), run.fact("commit"), run.fact("time"), run.results.labels};
}

/// The inverse of `cost_of`.
double figure_at(std::string_view metric, double cost) {
  if (metric.ends_with("_share")) return std::clamp(2 - std::exp(cost), 0.0, 1.0);
  return std::exp(metric.ends_with("_ns") ? cost : -cost);
}

/// A few fast runs after slower ones may have been the machine's doing, so a return from them proves nothing.
bool is_brief_gain(const PeriodComparison& period) {
  return period.first != 0 && period.end - period.first < fewest_earlier_runs;
}

/// One reading of a case through the runs that have it, with the new run last.
struct Track {
  std::vector<const Entry*> entries;
  std::vector<RunLevel> levels;

  [[nodiscard]] bool long_enough() const { return levels.size() > fewest_earlier_runs; }
};

/// One figure of one case.
class Question {
 public:
  /// `earlier` are the runs in which the case has any figure, and there is one at least.
  Question(const Entries& earlier, const Entry& newest, std::string metric, const Criteria& criteria, double risk)
      : latest_(earlier.back()),
        newest_(newest),
        metric_(std::move(metric)),
        threshold_(criteria.threshold_for(metric_)),
        tolerance_(criteria.tolerance_for(metric_)),
        risk_(risk) {
    for (const Entry& entry : earlier) {
      if (unlikeness(entry.side, newest.side, metric_).empty() && has_enough_rounds(entry.side))
        alike_.push_back(&entry);
    }
  }

  Judgement judge(bool absolute) {
    if (alike_.size() < fewest_earlier_runs || !has_enough_rounds(newest_.side)) return judge_by_pairs(absolute);
    Judgement judgement = judge_own_figure();
    if (const std::string baseline = steadiest_baseline(); !baseline.empty()) {
      // After a change of kernel, its effect on the case's own figure is judged until the new kernel has a history.
      const Track on_this_system = track_over(baseline, true);
      const bool decides = !absolute && on_this_system.long_enough() && !began_with_new_system(judgement);
      if (decides) accepted_.clear();
      const Judgement relative =
          judge_track(decides ? on_this_system : track_over(baseline, false), least_relative_noise, decides);
      judgement = reconcile(judgement, relative, baseline, decides, threshold_);
    }
    doubt_contention(false, newest_.side.contended(), judgement);
    return judgement;
  }

  /// A note on a step that is too old to fail the gate, or nothing. It is known after `judge`.
  [[nodiscard]] const std::string& accepted() const { return accepted_; }

 private:
  /// Another tool's figure is taken as it stands.
  static bool has_enough_rounds(const StoredCase& side) {
    return !side.measured.tool.empty() || side.measured.rounds.size() >= fewest_rounds;
  }

  /// A short history says too little of the noise, so the rule for two runs is used. The oldest run shows a step that
  /// later runs share, and the latest casts doubt if a gain was lost.
  [[nodiscard]] Judgement judge_by_pairs(bool absolute) const {
    const auto against = [&](const Entry& entry) {
      return judge_pair(entry.side, newest_.side, metric_, threshold_, risk_, absolute);
    };
    if (alike_.empty()) return against(latest_);
    const Judgement oldest = against(*alike_.front());
    const Judgement latest = against(*alike_.back());
    Judgement judgement = oldest.verdict >= latest.verdict ? oldest : latest;
    if (judgement.verdict == Verdict::regression && oldest.verdict != Verdict::regression) {
      judgement.verdict = Verdict::inconclusive;
      judgement.reason = "it is slower than the latest run, but not than the oldest";
    }
    judgement.runs = alike_.size();
    if (judgement.verdict == Verdict::inconclusive && alike_.size() < fewest_earlier_runs) {
      judgement.reason +=
          fmt::format("; the history has {} of the {} runs that tell the noise", alike_.size(), fewest_earlier_runs);
    }
    if (judgement.verdict != Verdict::regression) return judgement;
    std::size_t good = alike_.size() - 1;
    while (good > 0 && against(*alike_[good]).verdict != Verdict::regression) --good;
    const Entry& bad = good + 1 < alike_.size() ? *alike_[good + 1] : newest_;
    judgement.step = {identity_of(*bad.stored), identity_of(*alike_[good]->stored), alike_.size() - good};
    return judgement;
  }

  [[nodiscard]] Track own_track() const {
    Track track{alike_};
    track.entries.push_back(&newest_);
    for (const Entry* entry : track.entries) {
      const std::vector<double> costs = is_tail(metric_) ? std::vector<double>{} : entry->side.costs(metric_);
      track.levels.push_back(
          {cost_of(metric_, *entry->side.figure(metric_)), costs.size() < fewest_rounds ? 0 : level_of(costs).error});
    }
    return track;
  }

  /// Empty unless the new run has `via` too.
  [[nodiscard]] Track track_over(std::string_view via, bool on_this_system) const {
    Track track;
    const auto add = [&](const Entry& entry) {
      if (!share_baseline(entry.side, newest_.side, via, metric_)) return false;
      const std::optional<RunLevel> level = level_over(entry.side, via, metric_);
      if (!level) return false;
      track.entries.push_back(&entry);
      track.levels.push_back(*level);
      return true;
    };
    for (const Entry* entry : alike_) {
      if (!on_this_system || same_system(entry->side.run, newest_.side.run)) add(*entry);
    }
    return add(newest_) ? track : Track{};
  }

  /// The case's baseline, unless the earlier runs show that it follows its floor much more closely. Empty if neither
  /// has a history.
  [[nodiscard]] std::string steadiest_baseline() const {
    constexpr double much_less = 2.0 / 3;
    std::string steadiest;
    double least = std::numeric_limits<double>::infinity();
    for (const std::string& via : baselines_for(alike_.back()->side, newest_.side, metric_)) {
      const Track track = track_over(via, false);
      if (!track.long_enough()) continue;
      const double noise = compare_with_history(track.levels, tolerance_, least_own_noise).noise;
      if (noise >= much_less * least) continue;
      steadiest = via;
      least = noise;
    }
    return steadiest;
  }

  /// A case may follow the floor fully or not at all, so a verdict must hold either way.
  Judgement judge_own_figure() {
    Judgement own = judge_track(own_track(), least_own_noise, true);
    const Track over_floor = track_over(machine_floor, false);
    if (own.verdict == Verdict::inconclusive || !over_floor.long_enough()) return own;
    const double beyond_floor = judge_track(over_floor, least_own_noise, false).slowdown->value;
    if ((beyond_floor > 1 + threshold_) == (own.verdict == Verdict::regression)) return own;
    own.reason = fmt::format("the machine was {}: against the floor, the change is {}",
                             own.verdict == Verdict::regression ? "slower" : "faster", format_change(beyond_floor));
    own.verdict = Verdict::inconclusive;
    own.step.reset();
    return own;
  }

  [[nodiscard]] bool began_with_new_system(const Judgement& own) const {
    if (!own.step) return false;
    const auto good = std::ranges::find_if(
        alike_, [&](const Entry* entry) { return entry->stored->file == own.step->last_good.file; });
    return !same_system((*good)->side.run, newest_.side.run);
  }

  [[nodiscard]] Judgement judge_period(const Track& track, const PeriodComparison& period) const {
    const double figure = *newest_.side.figure(metric_);
    Judgement judgement{.key = newest_.side.measured.key(),
                        .metric = metric_,
                        .reference = figure_at(metric_, cost_of(metric_, figure) - period.newest.value),
                        .value = figure,
                        .runs = period.end - period.first};
    decide_by_noise(judgement, period.newest, tolerance_, risk_);
    if (judgement.verdict == Verdict::inconclusive && period.sustained) {
      Judgement together = judgement;
      decide_by_noise(together, *period.sustained, tolerance_, risk_);
      together.reason = "the slowdown is that of the latest runs together";
      if (together.verdict == Verdict::regression) judgement = together;
    }
    if (judgement.verdict != Verdict::regression) return judgement;
    if (is_brief_gain(period)) {
      judgement.verdict = Verdict::inconclusive;
      judgement.reason = fmt::format("only {} runs were that fast, from {} on, which may have been the machine",
                                     judgement.runs, track.entries[period.first]->stored->file.string());
      return judgement;
    }
    judgement.step = {identity_of(*track.entries[period.first_bad]->stored),
                      identity_of(*track.entries[period.first_bad - 1]->stored),
                      track.levels.size() - period.first_bad};
    return judgement;
  }

  /// By the period that the new run does worst against.
  Judgement judge_track(const Track& track, double least_noise, bool notes_accepted) {
    const HistoryComparison comparison = compare_with_history(track.levels, tolerance_, least_noise);
    if (notes_accepted && comparison.accepted) {
      const auto [place, step] = *comparison.accepted;
      accepted_ = fmt::format("{} changed by {} at {}, {} runs ago, which now counts as accepted",
                              name_of(newest_.side.measured.key()), format_change(std::exp(step)),
                              describe(identity_of(*track.entries[place]->stored)), track.levels.size() - 1 - place);
    }
    std::vector<Judgement> all;
    for (const PeriodComparison& period : comparison.periods) all.push_back(judge_period(track, period));
    return std::ranges::max(all, {}, [](const Judgement& one) { return std::pair(one.verdict, one.slowdown->value); });
  }

  const Entry &latest_, &newest_;
  std::string metric_;
  double threshold_, tolerance_, risk_;
  std::vector<const Entry*> alike_;
  std::string accepted_;
};

std::span<const Entry> recent(const Entries& entries) {
  return std::span(entries).last(std::min(entries.size(), runs_until_accepted));
}

/// Of the recent runs, the one in the middle by `measure`.
template <class Measure>
const Entry& usual_run(const Entries& entries, Measure measure) {
  std::vector<const Entry*> sorted;
  for (const Entry& entry : recent(entries)) sorted.push_back(&entry);
  std::ranges::stable_sort(sorted, {}, [&](const Entry* entry) { return measure(entry->side.measured); });
  return *sorted[(sorted.size() - 1) / 2];
}

/// Shares of late messages are set against those of a usual run that had the same demand.
Judgement judge_deadlines(const Entries& earlier, const Entry& newest, double threshold) {
  Entries alike;
  for (const Entry& entry : earlier) {
    const auto lateness = lateness_of(entry.side.measured);
    if (lateness && lateness->same_demand(*lateness_of(newest.side.measured))) alike.push_back(entry);
  }
  if (alike.empty()) return judge_deadlines(earlier.back().side, newest.side, threshold);
  const auto share = [](const Case& one) { return lateness_of(one)->share(); };
  Judgement judgement = judge_deadlines(usual_run(alike, share).side, newest.side, threshold);
  judgement.runs = recent(alike).size();
  if (judgement.verdict != Verdict::regression) return judgement;
  std::size_t good = alike.size() - 1;
  while (good > 0 && judge_deadlines(alike[good].side, newest.side, threshold).verdict != Verdict::regression) --good;
  const Entry& bad = good + 1 < alike.size() ? alike[good + 1] : newest;
  judgement.step = {identity_of(*bad.stored), identity_of(*alike[good].stored), alike.size() - good};
  return judgement;
}

/// What the new run is expected to have: whatever most of the recent runs measured. So one wider or narrower run in the
/// folder changes nothing, and a case that has gone fails for several nights.
Results expected_cases(const std::map<CaseKey, Entries>& histories, const EarlierRuns& earlier,
                       const CaseIndex& newest) {
  const std::span<const StoredRun* const> runs =
      std::span(earlier.runs).last(std::min(earlier.runs.size(), runs_until_accepted));
  Results expected;
  for (const auto& [key, entries] : histories) {
    const auto count = std::ranges::count_if(
        recent(entries), [&](const Entry& entry) { return std::ranges::count(runs, entry.stored) != 0; });
    const Case* now = newest.find(key);
    if (std::cmp_greater(2 * count, runs.size()) || (now != nullptr && now->status == CaseStatus::ok)) {
      expected.cases.push_back(entries.back().side.measured);
    }
  }
  return expected;
}

}  // namespace

std::optional<Estimate> new_step_in(const std::vector<RunLevel>& levels, double threshold) {
  if (levels.size() <= fewest_earlier_runs) return {};
  const double tolerance = std::log1p(threshold);
  for (const PeriodComparison& period : compare_with_history(levels, tolerance, least_own_noise).periods) {
    Judgement judgement;
    decide_by_noise(judgement, period.newest, tolerance, false_alarm_risk);
    const bool is_new = period.first_bad + 1 == levels.size();
    if (judgement.verdict == Verdict::regression && is_new && !is_brief_gain(period)) return judgement.slowdown;
  }
  return {};
}

Gate judge_history(const EarlierRuns& earlier, const StoredRun& newest, const Criteria& criteria, const Scope& scope) {
  const Results& candidate = newest.results;
  Gate gate{.form = "history", .threshold = criteria.threshold, .notes = earlier.notes};
  const CaseIndex index(candidate);
  std::deque<CaseIndex> indexes;
  std::map<CaseKey, Entries> histories;
  for (const StoredRun* run : earlier.runs) {
    const CaseIndex& own = indexes.emplace_back(run->results);
    for (const Case& one : run->results.cases) {
      if (one.status == CaseStatus::ok && scope.covers(one))
        histories[one.key()].push_back({run, {run->results, own, one}});
    }
  }
  const Results expected = expected_cases(histories, earlier, index);
  const std::vector<const Case*> matched = match_cases(expected, candidate, scope, gate);
  if (earlier.runs.empty()) {
    gate.notes = earlier.notes;  // That each case is new goes without saying.
    withhold_pass(gate, "the history has no earlier run like this one");
  } else {
    gate.notes.insert(gate.notes.begin(),
                      fmt::format("the history has {} earlier run{}; the latest is {}", earlier.runs.size(),
                                  earlier.runs.size() == 1 ? "" : "s", describe(identity_of(*earlier.runs.back()))));
    note_differences(earlier.runs.back()->results, candidate, false, gate);
  }

  std::size_t figures = 0;
  for (const Case* one : matched) figures += criteria.metrics_for(*one).size();
  const double risk = false_alarm_risk / static_cast<double>(std::max<std::size_t>(figures, 1));
  Yardsticks yardsticks(candidate, scope);
  for (const Case* one : matched) {
    const Entries& entries = histories.at(one->key());
    const Entry now{&newest, {candidate, index, *one}};
    const bool yardstick = yardsticks.include(entries.back().side, now.side);
    const auto add = [&](Judgement judgement) {
      if (yardstick) return yardsticks.set_aside(std::move(judgement), gate);
      gate.cases.push_back(std::move(judgement));
    };
    for (const std::string& metric : metrics_of(entries.back().side.measured, *one, criteria)) {
      Question question(entries, now, metric, criteria, risk);
      Judgement judgement = question.judge(scope.absolute || yardstick);
      doubt_losses(usual_run(entries, lost_share).side.measured, *one, criteria.threshold, judgement);
      if (!question.accepted().empty() && !yardstick) gate.notes.push_back(question.accepted());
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
