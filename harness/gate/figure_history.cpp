#include "gate/figure_history.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "gate/stored.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "stats/history.hpp"
#include "stats/matching.hpp"

namespace hetbench {
namespace {

/// However well the runs so far agreed, the next starts with other pages and at another temperature. A case and its
/// baseline share the temperature.
constexpr double least_own_noise = 0.01, least_relative_noise = 0.005;

/// The inverse of `cost_of`.
double figure_at(std::string_view metric, double cost) {
  if (metric.ends_with("_share")) return std::clamp(2 - std::exp(cost), 0.0, 1.0);
  return std::exp(metric.ends_with("_ns") ? cost : -cost);
}

/// A few fast runs after slower ones may have been the machine's doing, so a return from them proves nothing.
bool is_brief_gain(const PeriodComparison& period) {
  return period.first != 0 && period.end - period.first < fewest_earlier_runs;
}

/// A baseline takes the machine out of a ratio, so this is asked only of a case's own figure.
bool may_be_the_machine(const HistoryComparison& comparison, double tolerance, double risk) {
  if (!comparison.if_restless) return false;
  Judgement judgement;
  decide_by_noise(judgement, *comparison.if_restless, tolerance, risk);
  return judgement.verdict != Verdict::regression;
}

/// `over_floor` only witnesses a verdict on the case's own figure.
enum class Reading : std::uint8_t { own, over_floor, relative };

/// One reading of a case through the runs that have it, with the new run last.
struct Track {
  std::vector<const HistoryEntry*> entries{};
  std::vector<RunLevel> levels{};
  std::string baseline{};   ///< Empty for the case's own figure.
  bool is_matched = false;  ///< Each round was set against like rounds of the other runs.

  [[nodiscard]] bool long_enough() const { return levels.size() > fewest_earlier_runs; }
};

/// One figure of one case.
class Question {
 public:
  /// `earlier` are the runs in which the case has any figure, and there is one at least.
  Question(const CaseHistory& earlier, const HistoryEntry& newest, std::string metric, const Criteria& criteria,
           double risk)
      : latest_(earlier.back()),
        newest_(newest),
        metric_(std::move(metric)),
        threshold_(criteria.threshold_for(metric_)),
        tolerance_(criteria.tolerance_for(metric_)),
        risk_(risk) {
    for (const HistoryEntry& entry : earlier) {
      if (unlikeness(entry.side, newest.side, metric_).empty() && has_enough_rounds(entry.side))
        alike_.push_back(&entry);
    }
  }

  Judgement judge(bool absolute) {
    if (alike_.size() < fewest_earlier_runs || !has_enough_rounds(newest_.side)) return judge_by_pairs(absolute);
    Judgement judgement = judge_own_figure();
    if (const Track ratio = steadiest_ratio(); ratio.long_enough()) {
      const std::string accepted_own = std::exchange(accepted_, "");
      Judgement relative = judge_track(ratio, Reading::relative);
      if (ratio.is_matched && relative.reason.empty())
        relative.reason = "compared in rounds where the machine was alike";
      const bool decides = !absolute && ratio_decides(judgement, relative);
      if (!decides) accepted_ = accepted_own;
      judgement = reconcile(judgement, relative, ratio.baseline, decides, threshold_);
      if (judgement.step && relative.step) judgement.step = relative.step;  // A ratio shows the start more sharply.
      if (judgement.verdict == Verdict::pass) doubt_unheard_of_figure(judgement);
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
    const auto against = [&](const HistoryEntry& entry) {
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
    judgement.step = streak_among(alike_, newest_, against);
    return judgement;
  }

  [[nodiscard]] Track own_track() const {
    Track track{.entries = alike_};
    track.entries.push_back(&newest_);
    for (const HistoryEntry* entry : track.entries) {
      const std::vector<double> costs = is_tail(metric_) ? std::vector<double>{} : entry->side.costs(metric_);
      track.levels.push_back(
          {cost_of(metric_, *entry->side.figure(metric_)), costs.size() < fewest_rounds ? 0 : level_of(costs).error});
    }
    return track;
  }

  /// Empty unless the new run has `via` too.
  [[nodiscard]] Track track_over(std::string_view via) const {
    Track track{.baseline = std::string(via)};
    const auto add = [&](const HistoryEntry& entry) {
      if (!share_baseline(entry.side, newest_.side, via, metric_)) return false;
      const std::optional<RunLevel> level = level_over(entry.side, via, metric_);
      if (!level) return false;
      track.entries.push_back(&entry);
      track.levels.push_back(*level);
      return true;
    };
    for (const HistoryEntry* entry : alike_) add(*entry);
    return add(newest_) ? track : Track{};
  }

  /// Whether `via` got its present library, or way of measuring, within the recent runs.
  [[nodiscard]] bool has_changed(const std::string& via) const {
    for (std::size_t at = 0; at < alike_.size(); ++at) {
      if (share_baseline(alike_[at]->side, newest_.side, via, metric_)) break;
      if (alike_[at]->side.beside(via) && alike_.size() - at <= runs_until_accepted) return true;
    }
    return false;
  }

  /// The same runs, as far as their rounds have matches in the others. Empty unless the new run's have.
  [[nodiscard]] Track matched(const Track& ratio) const {
    std::vector<std::string> vias = controls_for(newest_.side);
    std::erase_if(vias, [&](const std::string& via) {
      return via == ratio.baseline || track_over(via).entries != ratio.entries;
    });
    vias.insert(vias.begin(), ratio.baseline);
    std::vector<ControlledRun> runs;
    for (const HistoryEntry* entry : ratio.entries) {
      ControlledRun& run = runs.emplace_back(ControlledRun{entry->side.costs(metric_), {}});
      for (const std::string& via : vias) {
        run.controls.push_back(entry->side.beside(via)->costs(metric_));
        run.costs.resize(std::min(run.costs.size(), run.controls.back().size()));
      }
    }
    const std::vector<std::optional<RunLevel>> levels = matched_levels(runs);
    Track track{.baseline = ratio.baseline, .is_matched = true};
    for (std::size_t at = 0; levels.back() && at < levels.size(); ++at) {
      if (!levels[at]) continue;
      track.entries.push_back(ratio.entries[at]);
      track.levels.push_back(*levels[at]);
    }
    return track;
  }

  /// The ratio to the case's baseline, unless the earlier runs show another to be much steadier: that to its floor, or
  /// either in matched rounds. Empty if none has a history.
  [[nodiscard]] Track steadiest_ratio() const {
    std::vector<std::string> vias = baselines_for(alike_.back()->side, newest_.side, metric_);
    std::erase_if(vias, [&](const std::string& via) { return !track_over(via).long_enough(); });
    // The track of one that has changed begins at the change, and so hides a slowdown from then or before.
    const auto changed = std::bind_front(&Question::has_changed, this);
    if (!std::ranges::all_of(vias, changed)) std::erase_if(vias, changed);
    Track steadiest;
    double least = std::numeric_limits<double>::infinity();
    const auto consider = [&](Track track) {
      constexpr double much_less = 2.0 / 3;
      if (!track.long_enough()) return;
      const double noise = noise_of(track);
      if (noise >= much_less * least) return;
      steadiest = std::move(track);
      least = noise;
    };
    for (const std::string& via : vias) consider(track_over(via));
    if (is_tail(metric_) || least < tolerance_ / 4) return steadiest;  // Matching could sharpen no verdict.
    for (const std::string& via : vias) consider(matched(track_over(via)));
    return steadiest;
  }

  /// A ratio that jumps between levels with the machine's state may look steady within each.
  [[nodiscard]] double noise_of(const Track& track) const {
    const HistoryComparison comparison = compare_with_history(track.levels, tolerance_, least_own_noise);
    return comparison.if_restless ? std::max(comparison.noise, comparison.if_restless->noise) : comparison.noise;
  }

  /// A case may follow the floor fully or not at all, so a verdict must hold either way.
  Judgement judge_own_figure() {
    Judgement own = judge_track(own_track(), Reading::own);
    const Track over_floor = track_over(machine_floor);
    if (own.verdict == Verdict::inconclusive || !over_floor.long_enough()) return own;
    const double beyond_floor = judge_track(over_floor, Reading::over_floor).slowdown->value;
    if ((beyond_floor > 1 + threshold_) == (own.verdict == Verdict::regression)) return own;
    own.reason = fmt::format("the machine was {}: against the floor, the change is {}",
                             own.verdict == Verdict::regression ? "slower" : "faster", format_change(beyond_floor));
    own.verdict = Verdict::inconclusive;
    own.step.reset();
    return own;
  }

  /// A baseline excuses what this machine has been seen to do, and a good deal more, but not anything: a build without
  /// optimisation, or a CPU that is held at its lowest frequency, slows the baseline and the floor too.
  void doubt_unheard_of_figure(Judgement& judgement) const {
    const auto cost_in = [&](const HistoryEntry* entry) { return cost_of(metric_, *entry->side.figure(metric_)); };
    const double beyond = cost_in(&newest_) - cost_in(std::ranges::max(alike_, {}, cost_in));
    if (beyond <= std::max(std::numbers::ln2, tolerance_)) return;
    judgement.verdict = Verdict::inconclusive;
    judgement.reason = fmt::format(
        "it is over twice as slow as in any earlier run, though so is {}; look at the machine and the build",
        judgement.baseline);
  }

  [[nodiscard]] const Results& run_of(const RunIdentity& identity) const {
    const auto found =
        std::ranges::find_if(alike_, [&](const HistoryEntry* entry) { return entry->stored->file == identity.file; });
    return (found == alike_.end() ? newest_ : **found).side.run;
  }

  /// What a new kernel did is judged by the case's own figure, until that kernel has a history and has been found to
  /// have done no harm. A regression that began between two runs of one kernel stays one, whatever came later.
  [[nodiscard]] bool ratio_decides(const Judgement& own, const Judgement& relative) const {
    if (relative.step) {
      const bool own_agrees = own.verdict == Verdict::inconclusive && own.slowdown->value > 1 + threshold_;
      return own_agrees || same_system(run_of(relative.step->last_good), run_of(relative.step->first_bad));
    }
    if (own.step && !same_system(run_of(own.step->last_good), newest_.side.run)) return false;
    const auto on_this_system = [&](const HistoryEntry* entry) {
      return same_system(entry->side.run, newest_.side.run);
    };
    return std::cmp_greater_equal(std::ranges::count_if(alike_, on_this_system), fewest_earlier_runs);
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
  Judgement judge_track(const Track& track, Reading reading) {
    const HistoryComparison comparison = compare_with_history(
        track.levels, tolerance_, reading == Reading::relative ? least_relative_noise : least_own_noise);
    if (reading != Reading::over_floor && comparison.accepted) {
      const auto [place, step] = *comparison.accepted;
      accepted_ = fmt::format("{} changed by {} at {}, {} runs ago, which now counts as accepted",
                              name_of(newest_.side.measured.key()), format_change(std::exp(step)),
                              describe(identity_of(*track.entries[place]->stored)), track.levels.size() - 1 - place);
    }
    std::vector<Judgement> all;
    for (const PeriodComparison& period : comparison.periods) {
      Judgement judgement = judge_period(track, period);
      if (!period.old || judgement.verdict == Verdict::regression) all.push_back(std::move(judgement));
    }
    Judgement worst =
        std::ranges::max(all, {}, [](const Judgement& one) { return std::pair(one.verdict, one.slowdown->value); });
    if (reading == Reading::own && worst.verdict == Verdict::regression &&
        may_be_the_machine(comparison, tolerance_, risk_)) {
      worst.verdict = Verdict::inconclusive;
      worst.reason = "its level has gone up and down before, so this may be the machine";
      worst.step.reset();
    }
    return worst;
  }

  const HistoryEntry &latest_, &newest_;
  std::string metric_;
  double threshold_, tolerance_, risk_;
  std::vector<const HistoryEntry*> alike_;
  std::string accepted_;
};

}  // namespace

RunIdentity identity_of(const StoredRun& run) {
  return {run.file.string(), run.fact("commit"), run.fact("time"), run.results.labels};
}

BadStreak streak_among(const std::vector<const HistoryEntry*>& earlier, const HistoryEntry& newest,
                       const std::function<Judgement(const HistoryEntry&)>& judge_against) {
  std::size_t good = earlier.size() - 1;
  while (good > 0 && judge_against(*earlier[good]).verdict != Verdict::regression) --good;
  const HistoryEntry& bad = good + 1 < earlier.size() ? *earlier[good + 1] : newest;
  return {identity_of(*bad.stored), identity_of(*earlier[good]->stored), earlier.size() - good};
}

FigureVerdict judge_figure(const CaseHistory& earlier, const HistoryEntry& newest, const std::string& metric,
                           const Criteria& criteria, double risk, bool absolute) {
  Question question(earlier, newest, metric, criteria, risk);
  return {question.judge(absolute), question.accepted()};
}

std::optional<Estimate> new_step_in(const std::vector<RunLevel>& levels, double threshold) {
  if (levels.size() <= fewest_earlier_runs) return {};
  const double tolerance = std::log1p(threshold);
  const HistoryComparison comparison = compare_with_history(levels, tolerance, least_own_noise);
  if (may_be_the_machine(comparison, tolerance, history_risk)) return {};
  for (const PeriodComparison& period : comparison.periods) {
    Judgement judgement;
    decide_by_noise(judgement, period.newest, tolerance, history_risk);
    const bool is_new = period.first_bad + 1 == levels.size();
    if (judgement.verdict == Verdict::regression && is_new && !is_brief_gain(period)) return judgement.slowdown;
  }
  return {};
}

}  // namespace hetbench
