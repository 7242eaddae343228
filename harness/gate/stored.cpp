#include "gate/stored.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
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
  // Waiting for a CPU can make the candidate look bad, or the baseline easy to match.
  const bool excused = judgement.verdict == Verdict::regression && after.contended();
  if (excused || (judgement.verdict == Verdict::pass && before.contended())) {
    judgement.verdict = Verdict::inconclusive;
    judgement.reason = fmt::format("the CPUs were contended in the {}'s run", excused ? "candidate" : "baseline");
  }
  return judgement;
}

/// Results from an older hetbench have no median for each round of `jitter`, and are judged by what they do have.
std::vector<std::string> metrics_of(const Case& before, const Case& after, const Criteria& criteria) {
  std::vector<std::string> metrics = criteria.metrics_for(after.metric);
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
  if (baseline.incomplete) gate.notes.emplace_back("the baseline's run was interrupted");
  if (candidate.incomplete) gate.notes.emplace_back("the candidate's run was interrupted");

  const CaseIndex earlier(baseline);
  const CaseIndex later(candidate);
  for (const Case& before : baseline.cases) {
    if (before.via != machine_floor && later.find(before.key()) == nullptr) settle_absence(&before, nullptr, gate);
  }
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
    if (settle_absence(before, &after, gate)) continue;
    for (std::string& metric : metrics_of(*before, after, criteria)) {
      questions.push_back({{*before, floor_of(*before, earlier)}, {after, floor_of(after, later)}, std::move(metric)});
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
  conclude(gate);
  return gate;
}

}  // namespace hetbench
