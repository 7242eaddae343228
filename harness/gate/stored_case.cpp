#include "gate/stored_case.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/values.hpp"
#include "contenders/catalog.hpp"
#include "gate/lateness.hpp"
#include "results/figures.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

using Facts = std::map<std::string, std::string>;

/// The chance that a slowdown of just the threshold passes. The live gate can measure on until its own risk is smaller.
/// A stored run has all the rounds that it will ever have, and at that risk most runs of unchanged code would not pass.
constexpr double false_pass_risk = 0.2;

std::string fact_in(const Facts& facts, const std::string& name) { return facts.contains(name) ? facts.at(name) : ""; }

bool same_system(const Facts& one, const Facts& other) {
  return std::ranges::all_of(std::array{"kernel", "clock", "cpu_quota", "priority"},
                             [&](const char* name) { return fact_in(one, name) == fact_in(other, name); });
}

bool same_library(const StoredCase& before, const StoredCase& after) {
  const std::string stack = after.measured.via.substr(0, after.measured.via.find('/'));
  return fact_in(before.run.libraries, stack) == fact_in(after.run.libraries, stack);
}

/// One of those that come with hetbench, and that are not hetcomm.
bool is_stock_rival(const Case& one) {
  const auto is_it = [&](const Contender& known) { return known.name == one.via && !known.is_users; };
  return one.tool.empty() && !is_hetcomm(one.via) &&
         (one.via.starts_with("libfabric/") || std::ranges::any_of(all_contenders(), is_it));
}

constexpr const char* other_flows = "the runs had different flows";

bool same_flows(const StoredCase& before, const StoredCase& after) {
  return after.measured.suite != "flows" || fact_in(before.run.context, "flows") == fact_in(after.run.context, "flows");
}

void add_reason(Judgement& judgement, const std::string& reason) {
  judgement.reason += (judgement.reason.empty() ? "" : "; ") + reason;
}

}  // namespace

bool Scope::covers(const Case& one) const {
  CaseKey key = one.key();
  if (key.via == machine_floor) key.via.clear();
  return !admits || admits(key);
}

std::optional<double> StoredCase::figure(const std::string& metric) const {
  if (metric == measured.metric) return measured.estimate.value;
  const auto found = measured.metrics.find(metric);
  return found == measured.metrics.end() ? std::nullopt : std::optional(found->second);
}

std::vector<double> StoredCase::costs(const std::string& metric) const {
  const std::vector<double>* rounds = rounds_of(measured, metric);
  std::vector<double> costs = rounds != nullptr ? *rounds : std::vector<double>{};
  for (double& cost : costs) cost = cost_of(metric, cost);
  return costs;
}

std::optional<StoredCase> StoredCase::beside(std::string_view via) const {
  const Case* other = index.beside(measured, via);
  const bool shared_rounds = other != nullptr && other != &measured && measured.tool.empty() && other->tool.empty();
  if (!shared_rounds || other->status != CaseStatus::ok) return {};
  return StoredCase{run, index, *other};
}

bool same_system(const Results& one, const Results& other) {
  return same_system(one.context, other.context) && std::ranges::all_of(one.hosts, [&](const auto& host) {
           return !other.hosts.contains(host.first) || same_system(host.second, other.hosts.at(host.first));
         });
}

std::string unlikeness(const StoredCase& before, const StoredCase& after, const std::string& metric) {
  if (const std::string flaw = flaw_in(after.measured); !flaw.empty()) return "the candidate has " + flaw;
  if (const std::string flaw = flaw_in(before.measured); !flaw.empty()) return "the baseline has " + flaw;
  const std::string& old_span = before.measured.spans;
  const std::string& new_span = after.measured.spans;
  // A span that is not stated can be taken for the other's only if one tool measured both.
  const bool assumed = (old_span.empty() || new_span.empty()) && before.measured.tool == after.measured.tool;
  if (old_span != new_span && !assumed) {
    return fmt::format("the spans are not alike: '{}' and '{}'", old_span, new_span);
  }
  if (!same_flows(before, after)) return other_flows;
  if (before.figure("offered_per_second") != after.figure("offered_per_second")) return "the offered rates differ";
  if (before.measured.tool == after.measured.tool && before.figure("buffers") != after.figure("buffers")) {
    return "one run rotated through two buffers, and the other had one; measure a new baseline";
  }
  if (before.figure(metric) && after.figure(metric)) return {};
  if (before.measured.metric == after.measured.metric) return "too few samples for this percentile";
  return fmt::format("the figures are not alike: {} and {}", before.measured.metric, after.measured.metric);
}

bool share_baseline(const StoredCase& before, const StoredCase& after, std::string_view via,
                    const std::string& metric) {
  const std::optional<StoredCase> then = before.beside(via);
  const std::optional<StoredCase> now = after.beside(via);
  return then && now && then->measured.transport == now->measured.transport && same_library(*then, *now) &&
         unlikeness(*then, *now, metric).empty();
}

std::vector<std::string> baselines_for(const StoredCase& before, const StoredCase& after, const std::string& metric) {
  // The best rival may be another in each run. The candidate's choice would favour one that was lucky just then.
  std::vector<std::string> vias{before.measured.baseline, after.measured.baseline, after.measured.floor};
  std::erase_if(vias,
                [&](const std::string& via) { return via.empty() || !share_baseline(before, after, via, metric); });
  return vias;
}

std::optional<RunLevel> level_over(const StoredCase& side, std::string_view via, const std::string& metric) {
  const StoredCase other = *side.beside(via);
  // The rounds give the tail of a usual round, which a stall in a few of them leaves as it was.
  if (is_tail(metric)) return RunLevel{cost_of(metric, *side.figure(metric)) - cost_of(metric, *other.figure(metric))};
  std::vector<double> costs = side.costs(metric);
  const std::vector<double> theirs = other.costs(metric);
  costs.resize(std::min(costs.size(), theirs.size()));
  if (costs.size() < fewest_rounds) return {};
  for (std::size_t round = 0; round < costs.size(); ++round) costs[round] -= theirs[round];
  return level_of(costs);
}

std::vector<std::string> controls_for(const StoredCase& side) {
  std::vector<std::string> vias;
  for (const Case& one : side.run.cases) {
    const std::optional<StoredCase> other = side.beside(one.via);
    if (other && &other->measured == &one && (one.via == side.measured.floor || is_stock_rival(one)))
      vias.push_back(one.via);
  }
  return vias;
}

Yardsticks::Yardsticks(const Results& candidate, const Scope& scope) {
  if (scope.named_contenders || scope.absolute) return;
  bool any_other = false;
  for (const Case& one : candidate.cases) {
    if (one.status != CaseStatus::ok || !scope.covers(one)) continue;
    if (is_stock_rival(one)) vias_.insert(one.via);
    any_other = any_other || !is_stock_rival(one);
  }
  if (!any_other) vias_.clear();
}

bool Yardsticks::include(const StoredCase& before, const StoredCase& after) const {
  return vias_.contains(after.measured.via) && after.measured.tool.empty() && same_library(before, after) &&
         same_system(before.run, after.run);
}

void Yardsticks::file(Judgement judgement, bool of_yardstick, Gate& gate) {
  if (!of_yardstick) return gate.cases.push_back(std::move(judgement));
  if (judgement.verdict == Verdict::regression) {
    judgement.verdict = Verdict::inconclusive;
    add_reason(judgement,
               "its library and the kernel are as they were; if a driver or a setting changed, give --absolute");
    gate.cases.push_back(std::move(judgement));
    return;
  }
  double& largest = largest_changes_.try_emplace(judgement.key.via, 1).first->second;
  if (!judgement.slowdown || judgement.metric == late_share) return;
  if (std::abs(std::log(judgement.slowdown->value)) > std::abs(std::log(largest))) largest = judgement.slowdown->value;
}

void Yardsticks::add_note(Gate& gate) const {
  std::vector<std::string> changes;
  changes.reserve(largest_changes_.size());
  for (const auto& [via, change] : largest_changes_) changes.push_back(via + " " + format_change(change));
  if (changes.empty()) return;
  gate.notes.push_back(
      fmt::format("these only show what the machine did, and are judged if --via names them; their "
                  "largest changes: {}",
                  fmt::join(changes, ", ")));
}

void decide_by_noise(Judgement& judgement, const RunDifference& difference, double tolerance, double risk) {
  const Interval interval = difference.bounds(interval_risk);
  judgement.slowdown = as_slowdown({difference.value, interval});
  judgement.reason.clear();
  if (difference.value > tolerance && difference.bounds(risk).low > 0) {
    judgement.verdict = Verdict::regression;
  } else if (difference.bounds(false_pass_risk).high < tolerance && interval.high < 2 * tolerance) {
    judgement.verdict = Verdict::pass;
  } else {
    judgement.verdict = Verdict::inconclusive;
    judgement.reason =
        fmt::format("runs of the same code differ by about {:.1f}% here", std::expm1(difference.noise) * 100);
  }
}

Judgement reconcile(const Judgement& own, const Judgement& relative, const std::string& baseline, bool relative_decides,
                    double threshold) {
  // A noisy baseline must not cost the verdict that the case's own figure gives, as long as the two agree.
  const bool too_slow = relative.slowdown->value > 1 + threshold;
  const bool own_settles =
      relative.verdict == Verdict::inconclusive && own.verdict == (too_slow ? Verdict::regression : Verdict::pass);
  Judgement judgement = relative_decides && !own_settles ? relative : own;
  judgement.reference = own.reference;
  judgement.own = own.slowdown;
  judgement.relative = relative.slowdown;
  judgement.baseline = baseline;
  if (!relative_decides || own_settles) return judgement;
  if (own.verdict == Verdict::regression && !too_slow) {
    judgement.verdict = Verdict::inconclusive;
    judgement.reason =
        fmt::format("it is clearly slower, but so is {}; if a driver or a setting changed, give --absolute", baseline);
  } else if (own.verdict == Verdict::pass && relative.verdict == Verdict::regression) {
    judgement.verdict = Verdict::inconclusive;
    judgement.reason = fmt::format("its own figure held, while {} became faster", baseline);
    judgement.step.reset();
  } else if (const double shared = own.slowdown->value / relative.slowdown->value;
             std::abs(std::log(shared)) > std::log1p(threshold)) {
    add_reason(judgement,
               fmt::format("{} changed by {}, which is taken for the machine", baseline, format_change(shared)));
  }
  return judgement;
}

void doubt_contention(bool before, bool after, Judgement& judgement) {
  const bool excused = judgement.verdict == Verdict::regression && after;
  if (!excused && (judgement.verdict != Verdict::pass || !before)) return;
  judgement.verdict = Verdict::inconclusive;
  add_reason(judgement, fmt::format("the CPUs were contended in the {}'s run", excused ? "candidate" : "baseline"));
}

Judgement judge_deadlines(const StoredCase& before, const StoredCase& after, double threshold) {
  const auto share = [](const StoredCase& side) {
    const std::optional<StoredCase> floor = side.beside(machine_floor);
    const auto lateness = floor ? lateness_of(floor->measured) : std::nullopt;
    return lateness ? std::optional(lateness->share()) : std::nullopt;
  };
  const auto then = share(before);
  const auto now = share(after);
  const bool witnessed = then && now && share_baseline(before, after, machine_floor, after.measured.metric);
  Judgement judgement =
      judge_lateness(before.measured, after.measured, threshold, {.floor_rise = witnessed ? *now - *then : 0});
  if (!same_flows(before, after)) {
    judgement.verdict = Verdict::inconclusive;
    judgement.reason = other_flows;
    return judgement;
  }
  const bool same_measurement =
      before.measured.rounds == after.measured.rounds && judgement.value == judgement.reference;
  if (!same_measurement) doubt_contention(before.contended(), after.contended(), judgement);
  return judgement;
}

std::vector<std::string> metrics_of(const Case& before, const Case& after, const Criteria& criteria) {
  std::vector<std::string> metrics = criteria.metrics_for(after);
  if (rounds_of(before, metrics[0]) == nullptr || rounds_of(after, metrics[0]) == nullptr) metrics[0] = after.metric;
  return metrics;
}

}  // namespace hetbench
