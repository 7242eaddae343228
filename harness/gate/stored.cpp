#include "gate/stored.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "gate/lateness.hpp"
#include "results/figures.hpp"
#include "results/hardware.hpp"
#include "results/headline.hpp"
#include "stats/between_runs.hpp"

namespace hetbench {
namespace {

/// Shared among the cases of a gate. It is higher than the live gate's because the model of noise is itself cautious.
constexpr double false_alarm_risk = 0.05;

using Facts = std::map<std::string, std::string>;

const Case* floor_of(const Case& one, const CaseIndex& index) {
  const Case* floor = index.beside(one, machine_floor);
  return floor != nullptr && floor->status == CaseStatus::ok && one.tool.empty() ? floor : nullptr;
}

/// A case in one of the runs.
struct Side {
  const Case& measured;
  const Case* floor;

  [[nodiscard]] std::optional<double> figure(const std::string& metric) const {
    if (metric == measured.metric) return measured.estimate.value;
    const auto found = measured.metrics.find(metric);
    return found == measured.metrics.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] Series series(const std::string& metric) const {
    Series series{costs(&measured, metric), costs(floor, metric)};
    // An interrupted run may have stopped between the two in its last round.
    if (series.floor.size() + 1 == series.costs.size()) series.costs.pop_back();
    series.floor.resize(series.floor.size() < series.costs.size() ? 0 : series.costs.size());
    return series;
  }

  [[nodiscard]] bool contended() const { return std::ranges::any_of(measured.cpu, &CpuTime::contended); }

 private:
  static std::vector<double> costs(const Case* one, const std::string& metric) {
    const std::vector<double>* rounds = one != nullptr ? rounds_of(*one, metric) : nullptr;
    std::vector<double> costs = rounds != nullptr ? *rounds : std::vector<double>{};
    for (double& cost : costs) cost = cost_of(metric, cost);
    return costs;
  }
};

/// Why two figures cannot be compared, if they cannot.
std::string unlikeness(const Side& before, const Side& after, const std::string& metric) {
  if (const std::string flaw = flaw_in(after.measured); !flaw.empty()) return "the candidate has " + flaw;
  if (const std::string flaw = flaw_in(before.measured); !flaw.empty()) return "the baseline has " + flaw;
  const std::string& old_span = before.measured.spans;
  const std::string& new_span = after.measured.spans;
  // A span that is not stated can be taken for the other's only if one tool measured both.
  const bool assumed = (old_span.empty() || new_span.empty()) && before.measured.tool == after.measured.tool;
  if (old_span != new_span && !assumed) {
    return fmt::format("the spans are not alike: '{}' and '{}'", old_span, new_span);
  }
  if (before.figure("offered_per_second") != after.figure("offered_per_second")) return "the offered rates differ";
  if (before.measured.tool == after.measured.tool && before.figure("buffers") != after.figure("buffers")) {
    return "one run rotated through two buffers, and the other had one; measure a new baseline";
  }
  if (before.figure(metric) && after.figure(metric)) return {};
  if (before.measured.metric == after.measured.metric) return "too few samples for this percentile";
  return fmt::format("the figures are not alike: {} and {}", before.measured.metric, after.measured.metric);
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

/// Waiting for a CPU can make the candidate look bad, or the baseline easy to match.
void doubt_contention(const Side& before, const Side& after, Judgement& judgement) {
  const bool excused = judgement.verdict == Verdict::regression && after.contended();
  if (!excused && (judgement.verdict != Verdict::pass || !before.contended())) return;
  judgement.verdict = Verdict::inconclusive;
  judgement.reason += fmt::format("{}the CPUs were contended in the {}'s run", judgement.reason.empty() ? "" : "; ",
                                  excused ? "candidate" : "baseline");
}

Judgement judge(const Side& before, const Side& after, const std::string& metric, double tolerance, double risk) {
  Judgement judgement{.key = after.measured.key(),
                      .metric = metric,
                      .reference = before.figure(metric),
                      .value = after.figure(metric),
                      .reason = unlikeness(before, after, metric)};
  if (!judgement.reason.empty()) return judgement;

  const Series earlier = before.series(metric);
  const Series later = after.series(metric);
  if (std::min(earlier.costs.size(), later.costs.size()) < fewest_rounds) {
    judgement.slowdown = as_slowdown({cost_of(metric, *judgement.value) - cost_of(metric, *judgement.reference)});
    judgement.reason = fmt::format("an interval needs this figure in {} rounds of each run", fewest_rounds);
    return judgement;
  }
  // No two measurements agree in every digit of every round, so there is no second run whose noise could matter.
  if (earlier.costs == later.costs && earlier.floor == later.floor && judgement.value == judgement.reference) {
    judgement.slowdown = {1, Interval{1, 1}};
    judgement.verdict = Verdict::pass;
    judgement.reason = "both files hold the same measurement";
    return judgement;
  }

  decide(judgement, difference_between(earlier, later), tolerance, risk);
  if (judgement.verdict == Verdict::inconclusive) decide_by_extremes(judgement, earlier, later, tolerance, risk);
  const bool pooled = metric != after.measured.metric;
  if (pooled) heed_all_samples(judgement, tolerance);
  doubt_contention(before, after, judgement);
  explain_slowdown(judgement, pooled ? "is that of a usual round" : "compares rounds in which the floor was alike");
  return judgement;
}

Judgement judge_deadlines(const Side& before, const Side& after, double threshold) {
  const auto share = [](const Case* floor) {
    const auto lateness = floor != nullptr ? lateness_of(*floor) : std::nullopt;
    return lateness ? std::optional(lateness->share()) : std::nullopt;
  };
  const auto then = share(before.floor);
  const auto now = share(after.floor);
  Judgement judgement =
      judge_lateness(before.measured, after.measured, threshold, {.floor_rise = then && now ? *now - *then : 0});
  const bool same_measurement =
      before.measured.rounds == after.measured.rounds && judgement.value == judgement.reference;
  if (!same_measurement) doubt_contention(before, after, judgement);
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
void settle_unmatched(const Results& baseline, const Results& candidate, Gate& gate) {
  const auto whatever_settings = [](const Case& one) {
    return CaseKey{.suite = one.suite, .size = one.size, .axis = one.axis, .variant = one.variant, .via = one.via};
  };
  const CaseIndex earlier(baseline);
  const CaseIndex later(candidate);
  std::map<CaseKey, const Case*> stand_ins;
  for (const Case& after : candidate.cases) {
    if (after.status == CaseStatus::ok && earlier.find(after.key()) == nullptr) {
      stand_ins.emplace(whatever_settings(after), &after);
    }
  }
  std::set<CaseKey> unlike;
  for (const Case& before : baseline.cases) {
    if (before.via == machine_floor || later.find(before.key()) != nullptr) continue;
    const auto stand_in = stand_ins.find(whatever_settings(before));
    if (stand_in == stand_ins.end() || before.status != CaseStatus::ok) {
      settle_absence(&before, nullptr, gate);
      continue;
    }
    unlike.insert(stand_in->first);
    gate.cases.push_back({.key = before.key(), .reason = other_settings(before, *stand_in->second)});
  }
  for (const Case& after : candidate.cases) {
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

/// Results from an older hetbench have no median for each round of `jitter`, and are judged by what they do have.
std::vector<std::string> metrics_of(const Case& before, const Case& after, const Criteria& criteria) {
  std::vector<std::string> metrics = criteria.metrics_for(after);
  if (rounds_of(before, metrics[0]) == nullptr || rounds_of(after, metrics[0]) == nullptr) metrics[0] = after.metric;
  return metrics;
}

/// All but what differs between any two runs: the times and the seed.
Facts facts_of(const Results& results) {
  Facts facts = results.context;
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

}  // namespace

Gate judge_stored(const Results& baseline, const Results& candidate, const Criteria& criteria) {
  Gate gate{.form = "stored", .threshold = criteria.threshold};
  note_differences(facts_of(baseline), facts_of(candidate), gate);
  settle_unmatched(baseline, candidate, gate);

  const CaseIndex earlier(baseline);
  const CaseIndex later(candidate);
  struct Question {
    Side before, after;
    std::string metric;
  };
  std::vector<Question> questions;
  std::set<std::string> changed_transports;
  std::set<std::string> changed_tools;
  for (const Case& after : candidate.cases) {
    if (after.via == machine_floor && after.status != CaseStatus::failed) continue;
    const Case* before = earlier.find(after.key());
    if (before == nullptr || settle_absence(before, &after, gate)) continue;
    Side then{*before, floor_of(*before, earlier)};
    Side now{after, floor_of(after, later)};
    // Floors that were measured in different ways say nothing of how the machine changed.
    if (then.floor != nullptr && now.floor != nullptr && then.floor->transport != now.floor->transport) {
      then.floor = now.floor = nullptr;
    }
    for (std::string& metric : metrics_of(*before, after, criteria))
      questions.push_back({then, now, std::move(metric)});
    if (criteria.judges_lateness(*before, after)) {
      gate.cases.push_back(judge_deadlines(then, now, criteria.threshold_for(late_share)));
    }
    if (before->transport != after.transport && changed_transports.insert(after.via).second) {
      note_differences({{"the transport of " + after.via, before->transport}},
                       {{"the transport of " + after.via, after.transport}}, gate);
    }
    if (before->tool != after.tool && changed_tools.insert(after.via).second) {
      note_differences({{"the tool of " + after.via, tool_of(*before)}}, {{"the tool of " + after.via, tool_of(after)}},
                       gate);
    }
  }
  const double risk = std::min(interval_risk, false_alarm_risk / static_cast<double>(questions.size()));
  for (const auto& [before, after, metric] : questions) {
    gate.cases.push_back(judge(before, after, metric, criteria.tolerance_for(metric), risk));
    doubt_losses(before.measured, after.measured, criteria.threshold, gate.cases.back());
  }
  doubt_hardware(baseline, candidate, gate);
  allow_for_interruption(gate, candidate);
  if (baseline.incomplete) withhold_pass(gate, "the baseline's run was interrupted; measure a new one");
  conclude(gate);
  return gate;
}

}  // namespace hetbench
