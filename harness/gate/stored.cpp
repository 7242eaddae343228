#include "gate/stored.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/hardware.hpp"
#include "results/headline.hpp"
#include "results/timestamp.hpp"
#include "stats/between_runs.hpp"

namespace hetbench {
namespace {

/// Shared among the cases of a gate. It is higher than the live gate's because the model of noise is itself cautious.
constexpr double stored_false_alarm_risk = 0.05;

constexpr std::string_view same_measurement = "both runs have the same figure in every round";

using Facts = std::map<std::string, std::string>;

/// The costs of a case, with the floor's in the same rounds if it is to be a witness.
Series series_of(const StoredCase& side, const std::string& metric, bool with_floor) {
  Series series{side.costs(metric), with_floor ? side.beside(machine_floor)->costs(metric) : std::vector<double>{}};
  // An interrupted run may have stopped between the two in its last round.
  if (series.floor.size() + 1 == series.costs.size()) series.costs.pop_back();
  series.floor.resize(series.floor.size() < series.costs.size() ? 0 : series.costs.size());
  return series;
}

/// Why the rounds that were compared do not speak for the whole run, if they do not. Code that is slow only while the
/// machine is, or that slows the floor too, hides in the others.
std::string doubt_of_matching(const RunDifference& difference, double tolerance) {
  if (difference.compared_share >= 0.5 && difference.whole < tolerance) return {};
  return fmt::format("the floor was alike in only {:.0f}% of the candidate's rounds, and the whole run changed by {}",
                     std::floor(difference.compared_share * 100), format_change(std::exp(difference.whole)));
}

void decide(Judgement& judgement, const RunDifference& difference, double tolerance, double risk) {
  const Interval interval = difference.bounds(interval_risk);
  judgement.slowdown = as_slowdown({difference.value, interval});
  if (difference.least > tolerance && difference.bounds(risk).low > 0) {
    judgement.verdict = Verdict::regression;
  } else if (interval.high < tolerance) {
    judgement.reason = doubt_of_matching(difference, tolerance);
    if (judgement.reason.empty()) judgement.verdict = Verdict::pass;
  } else if (std::abs(difference.machine) > tolerance) {
    judgement.reason =
        fmt::format("the machine was {}: the floor changed by {}", difference.machine > 0 ? "slower" : "faster",
                    format_change(std::exp(difference.machine)));
  } else {
    judgement.reason =
        fmt::format("runs of the same code differ by about {:.0f}% here", std::expm1(difference.noise) * 100);
  }
}

/// The spread of a run counts as noise. Yet a candidate must not escape a regression by being slower still in some
/// rounds, nor lose a pass by being faster in some.
void decide_by_extremes(Judgement& judgement, const Series& earlier, const Series& later, double tolerance,
                        double risk) {
  Judgement best;
  decide(best, difference_between(earlier, at_its_best(later)), tolerance, risk);
  Judgement worst;
  decide(worst, difference_between(earlier, at_its_worst(later)), tolerance, risk);
  if (best.verdict != Verdict::regression && worst.verdict != Verdict::pass) return;
  const bool regressed = best.verdict == Verdict::regression;
  judgement.verdict = regressed ? Verdict::regression : Verdict::pass;
  judgement.reason =
      regressed ? "it varied, but was too slow even at its best" : "it varied, but passes even at its worst";
  const double value = judgement.slowdown->value;
  const auto [low, high] = std::minmax(best.slowdown->interval->low, worst.slowdown->interval->high);
  judgement.slowdown = Estimate{value, Interval{low, high}}.moved_to(value);
}

/// The rounds give the figure of a usual round, which a stall in a few of them leaves as it was. If the percentile of
/// all samples rose by more, that is the slowdown, though one pair of runs cannot show that it was not the machine's.
void heed_all_samples(Judgement& judgement, double tolerance) {
  const double extra = cost_of(judgement.metric, *judgement.value) - cost_of(judgement.metric, *judgement.reference);
  const double usual = judgement.slowdown->value;
  const double whole = as_slowdown({extra}).value;
  if (extra <= tolerance || whole <= usual) return;
  judgement.slowdown = judgement.slowdown->moved_to(whole);
  if (std::log(usual) > tolerance) return;
  judgement.verdict = Verdict::inconclusive;
  judgement.reason = fmt::format("some rounds were worse, while a usual one changed by {}", format_change(usual));
}

Judgement judge_own_figure(const StoredCase& before, const StoredCase& after, const std::string& metric,
                           double tolerance, double risk) {
  Judgement judgement{.key = after.measured.key(),
                      .metric = metric,
                      .reference = before.figure(metric),
                      .value = after.figure(metric),
                      .reason = unlikeness(before, after, metric)};
  if (!judgement.reason.empty()) return judgement;

  // Floors that were measured in different ways say nothing of how the machine changed.
  const std::optional<StoredCase> old_floor = before.beside(machine_floor);
  const std::optional<StoredCase> new_floor = after.beside(machine_floor);
  const bool with_floor = old_floor && new_floor && old_floor->measured.transport == new_floor->measured.transport;
  const Series earlier = series_of(before, metric, with_floor);
  const Series later = series_of(after, metric, with_floor);
  if (std::min(earlier.costs.size(), later.costs.size()) < fewest_rounds) {
    judgement.slowdown = as_slowdown({cost_of(metric, *judgement.value) - cost_of(metric, *judgement.reference)});
    judgement.reason = fmt::format("an interval needs this figure in {} rounds of each run", fewest_rounds);
    return judgement;
  }
  // No two measurements agree in every digit of every round, so there is no second run whose noise could matter.
  if (earlier.costs == later.costs && earlier.floor == later.floor && judgement.value == judgement.reference) {
    judgement.slowdown = {1, Interval{1, 1}};
    judgement.verdict = Verdict::pass;
    judgement.reason = same_measurement;
    return judgement;
  }

  decide(judgement, difference_between(earlier, later), tolerance, risk);
  if (judgement.verdict == Verdict::inconclusive) decide_by_extremes(judgement, earlier, later, tolerance, risk);
  const bool pooled = metric != after.measured.metric;
  if (pooled) heed_all_samples(judgement, tolerance);
  // With no floor all rounds count, and only the middle of an even number of them is taken in another way.
  if (!pooled && !with_floor) {
    const double extra = cost_of(metric, *judgement.value) - cost_of(metric, *judgement.reference);
    judgement.slowdown = judgement.slowdown->moved_to(as_slowdown({extra}).value);
  }
  explain_slowdown(judgement, pooled ? "is that of a usual round" : "compares rounds in which the floor was alike");
  return judgement;
}

/// How two cases that differ only in their settings do, and what to do about it.
std::string other_settings(const Case& before, const Case& after) {
  std::vector<std::string> differences;
  std::vector<std::string> options;
  if (before.touch != after.touch) {
    differences.emplace_back(before.touch ? "touched its payloads" : "left its payloads untouched");
    options.emplace_back(before.touch ? "--touch" : "--no-touch");
  }
  if (before.wait != after.wait) {
    differences.push_back(fmt::format("used {} waiting", before.wait));
    options.push_back("--wait " + before.wait);
  }
  if (before.memory != after.memory) {
    differences.push_back(fmt::format("used {} memory", before.memory));
    options.push_back("--memory " + before.memory);
  }
  if (differences.empty()) return "the runs were not between the same hosts";
  if (before.tool != after.tool) return "the runs differ in their tool and its settings";
  return fmt::format("only the baseline {}; run the candidate with {}, or measure a new baseline",
                     fmt::join(differences, " and "), fmt::join(options, " "));
}

/// Judges the cases that only one run has. One that the other run has with other settings has neither gone nor come.
void settle_unmatched(const Results& baseline, const Results& candidate, const Scope& scope, Gate& gate) {
  const auto whatever_settings = [](const Case& one) {
    return CaseKey{.suite = one.suite,
                   .size = one.size,
                   .axis = one.axis,
                   .variant = one.variant,
                   .via = one.via,
                   .name = one.name};
  };
  const CaseIndex earlier(baseline);
  const CaseIndex later(candidate);
  std::map<CaseKey, const Case*> stand_ins;
  for (const Case& after : candidate.cases) {
    if (scope.covers(after) && after.status == CaseStatus::ok && earlier.find(after.key()) == nullptr) {
      stand_ins.emplace(whatever_settings(after), &after);
    }
  }
  std::set<CaseKey> unlike;
  for (const Case& before : baseline.cases) {
    if (!scope.covers(before) || before.via == machine_floor || later.find(before.key()) != nullptr) continue;
    const auto stand_in = stand_ins.find(whatever_settings(before));
    if (stand_in == stand_ins.end() || before.status != CaseStatus::ok) {
      settle_absence(&before, nullptr, gate);
      continue;
    }
    unlike.insert(stand_in->first);
    gate.cases.push_back({.key = before.key(), .reason = other_settings(before, *stand_in->second)});
  }
  for (const Case& after : candidate.cases) {
    if (!scope.covers(after)) continue;
    const bool passed_over = after.via == machine_floor || unlike.contains(whatever_settings(after));
    if (earlier.find(after.key()) == nullptr && (!passed_over || after.status == CaseStatus::failed)) {
      settle_absence(nullptr, &after, gate);
    }
  }
}

/// Figures from other hardware say nothing of the code, for better or for worse.
void doubt_hardware(const Results& baseline, const Results& candidate, Gate& gate) {
  const std::string other = other_hardware(baseline, candidate);
  if (other.empty()) return;
  for (Judgement& one : gate.cases) {
    if (!one.value || !one.reference) continue;
    one.verdict = Verdict::inconclusive;
    one.reason = "the baseline was measured on " + other;
  }
}

/// All but what differs between any two runs: the times and the seed.
Facts facts_of(const Results& results, bool with_names) {
  Facts facts = results.context;
  if (with_names) {
    for (const auto& [key, value] : results.labels) facts["label " + key] = value;
  } else {
    for (const char* name : {"commit", "hetbench_commit", "baseline_commit", "command", "executable"})
      facts.erase(name);
  }
  facts.erase("time");
  facts.erase("gate_time");
  facts["pinning"] = fmt::format("{}", fmt::join(results.pinning, ","));
  for (const auto& [stack, version] : results.libraries) facts["library " + stack] = version;
  for (const auto& [host, context] : results.hosts) {
    for (const auto& [name, fact] : context) facts[fmt::format("{} of {}", name, host)] = fact;
  }
  return facts;
}

std::string tool_of(const Case& one) { return one.tool.empty() ? "hetbench" : one.tool; }

void note_differences(Facts before, Facts after, Gate& gate) {
  for (const auto& [name, fact] : after) before.try_emplace(name, "nothing");
  for (const auto& [name, fact] : before) {
    const std::string& other = after.try_emplace(name, "nothing").first->second;
    if (other != fact) gate.notes.push_back(fmt::format("{} differs: {} then, {} now", name, fact, other));
  }
}

/// Once for each contender, which `noted` keeps track of.
void note_other_method(const Case& before, const Case& after, std::set<std::string>& noted, Gate& gate) {
  const auto note = [&](std::string_view what, const std::string& then, const std::string& now) {
    if (then == now) return;
    const std::string name = fmt::format("the {} of {}", what, after.via);
    if (noted.insert(name).second) note_differences({{name, then}}, {{name, now}}, gate);
  };
  note("transport", before.transport, after.transport);
  // Release 1.0 named none.
  if (!before.adapters.empty()) note("adapter", format_adapters(before.adapters), format_adapters(after.adapters));
  note("tool", tool_of(before), tool_of(after));
}

/// Two runs do not show how far a ratio moves with the state of the machine, as when a guest's CPUs are moved apart.
void doubt_ratio(Judgement& judgement, double tolerance) {
  if (judgement.verdict != Verdict::regression || !judgement.own || !judgement.relative) return;
  constexpr double share_of_the_machine = 0.125;
  const double own = std::log(judgement.own->value);
  const double relative = std::log(judgement.relative->value);
  if (relative > tolerance + share_of_the_machine * std::abs(own - relative)) return;
  judgement.verdict = Verdict::inconclusive;
  judgement.reason =
      fmt::format("{} changed by {}, and two runs cannot tell whether the machine alone explains the rest",
                  judgement.baseline, format_change(std::exp(own - relative)));
}

}  // namespace

Judgement judge_pair(const StoredCase& before, const StoredCase& after, const std::string& metric, double threshold,
                     double risk, bool absolute) {
  const double tolerance = std::log1p(threshold);
  Judgement judgement = judge_own_figure(before, after, metric, tolerance, risk);
  if (judgement.reason == same_measurement) return judgement;
  const std::vector<std::string> baselines = baselines_for(before, after, metric);
  // One pair of runs says nothing of how far tails differ by chance.
  if (judgement.slowdown && judgement.slowdown->interval && !baselines.empty() && !is_tail(metric)) {
    const std::optional<RunLevel> then = level_over(before, baselines[0], metric);
    const std::optional<RunLevel> now = level_over(after, baselines[0], metric);
    if (then && now) {
      Judgement relative = judgement;
      decide_by_noise(relative, difference_between(*then, *now), tolerance, risk);
      // Within a host the baseline is another library, and the ratio to that differs by a tenth from run to run.
      const bool decides = !absolute && same_system(before.run, after.run) && after.measured.floor.empty();
      const bool is_slower_itself = judgement.verdict == Verdict::regression;
      judgement = reconcile(judgement, relative, baselines[0], decides, threshold);
      if (decides && !is_slower_itself) doubt_ratio(judgement, tolerance);
    }
  }
  doubt_contention(before.contended(), after.contended(), judgement);
  return judgement;
}

std::vector<const Case*> match_cases(const Results& baseline, const Results& candidate, const Scope& scope,
                                     Gate& gate) {
  settle_unmatched(baseline, candidate, scope, gate);
  const CaseIndex earlier(baseline);
  std::vector<const Case*> matched;
  for (const Case& after : candidate.cases) {
    if (!scope.covers(after) || (after.via == machine_floor && after.status != CaseStatus::failed)) continue;
    const Case* before = earlier.find(after.key());
    if (before != nullptr && !settle_absence(before, &after, gate)) matched.push_back(&after);
  }
  return matched;
}

void note_differences(const Results& baseline, const Results& candidate, bool with_names, Gate& gate) {
  note_differences(facts_of(baseline, with_names), facts_of(candidate, with_names), gate);
}

Gate judge_stored(const Results& baseline, const Results& candidate, const Criteria& criteria, const Scope& scope) {
  Gate gate{.form = "stored", .threshold = criteria.threshold};
  note_differences(baseline, candidate, true, gate);
  const auto time_of = [](const Results& run) {
    return parse_timestamp(run.context.contains("time") ? run.context.at("time") : "");
  };
  if (const auto then = time_of(baseline), now = time_of(candidate); then && now && *then > *now) {
    gate.notes.emplace_back(
        "the baseline was measured after the candidate; the old run comes first on the command line");
  }
  const std::vector<const Case*> matched = match_cases(baseline, candidate, scope, gate);
  const CaseIndex earlier(baseline);
  const CaseIndex later(candidate);
  std::size_t figures = 0;
  for (const Case* after : matched) figures += criteria.metrics_for(*after).size();
  const double risk =
      std::min(interval_risk, stored_false_alarm_risk / static_cast<double>(std::max<std::size_t>(figures, 1)));
  const bool same_hardware = other_hardware(baseline, candidate).empty();
  Yardsticks yardsticks(candidate, scope);
  std::set<std::string> noted;
  for (const Case* after : matched) {
    const StoredCase then{baseline, earlier, *earlier.find(after->key())};
    const StoredCase now{candidate, later, *after};
    const bool yardstick = same_hardware && yardsticks.include(then, now);
    const auto add = [&](Judgement judgement) { yardsticks.file(std::move(judgement), yardstick, gate); };
    for (const std::string& metric : metrics_of(then.measured, *after, criteria)) {
      Judgement judgement = judge_pair(then, now, metric, criteria.threshold_for(metric), risk,
                                       scope.absolute || yardstick || !same_hardware);
      doubt_losses(then.measured, *after, criteria.threshold, judgement);
      add(std::move(judgement));
    }
    if (criteria.judges_lateness(then.measured, *after))
      add(judge_deadlines(then, now, criteria.threshold_for(late_share)));
    note_other_method(then.measured, *after, noted, gate);
  }
  yardsticks.add_note(gate);
  doubt_hardware(baseline, candidate, gate);
  allow_for_interruption(gate, candidate);
  if (baseline.incomplete) withhold_pass(gate, "the baseline's run was interrupted; measure a new one");
  conclude(gate);
  return gate;
}

}  // namespace hetbench
