#include "gate/live.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "gate/lateness.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

/// The chance that a gate finds unchanged code significantly slower, in any case and at any look.
constexpr double false_alarm_risk = 0.01;

/// At the first moment that a slowdown is significant, its estimate tends to be too high. So that one well under the
/// threshold is not taken for a regression, stopping early takes proof that it is over half of the threshold.
constexpr double early_margin = 0.5;

/// Once a case has regressed, the gate's verdict is known. The others get this many times its rounds, and no more.
constexpr std::size_t patience = 4;

/// A tail is so much noisier than a median that at the median's threshold, unchanged code would seldom pass in time.
constexpr double least_default_tail_threshold = 1;

/// Where brief slices are right, a long one agrees with them at least half of the time, whatever the noise.
constexpr std::size_t most_checks = 8;

/// A machine's speed swings by less than this factor. Long and brief slices that differ by more timed different work.
constexpr double widest_swing = 2.5;

/// Two runs of a command are far apart if one took this many times as long as the other.
constexpr double far_factor = 1.5;

constexpr std::string_view cpu_time = "cpu_ns";

/// Names each contender, and each of the user's benchmarks, that was skipped throughout.
void note_skipped(const Results& candidate, Gate& gate) {
  const auto subject_of = [](const Case& one) { return is_named(one) ? name_of(one.key()) : one.via; };
  std::map<std::string, std::string> reasons;
  for (const Case& one : candidate.cases) reasons.emplace(subject_of(one), one.reason);
  for (const Case& one : candidate.cases) {
    if (one.status != CaseStatus::skipped) reasons.erase(subject_of(one));
  }
  for (const auto& [subject, reason] : reasons) gate.notes.push_back(subject + " did not run: " + reason);
}

}  // namespace

LiveGate::LiveGate(Criteria criteria, bool stops_early)
    : criteria_(std::move(criteria)), late_threshold_(criteria_.threshold_for(late_share)), stops_early_(stops_early) {
  if (criteria_.tails.empty() && !criteria_.tail_threshold) {
    criteria_.tail_threshold = std::max(criteria_.threshold, least_default_tail_threshold);
  }
}

void LiveGate::Evidence::add(const Epoch& epoch, bool is_own_metric) {
  rounds += epoch.baseline.size();
  ++epochs;
  length = epoch.candidate.at(0).length;
  std::vector<double> batch;
  const auto take = [&](double before, double after) {
    baseline.push_back(before);
    candidate.push_back(after);
    batch.push_back(cost_of(metric, after) - cost_of(metric, before));
    if (far_apart && std::abs(batch.back()) > std::log(far_factor)) far_apart->add({batch.back()});
  };
  for (std::size_t round = 0; round < epoch.baseline.size(); ++round) {
    const Observation& before = epoch.baseline[round];
    const Observation& after = epoch.candidate.at(round);
    if (is_own_metric && before.repetitions.size() > 1 && before.repetitions.size() == after.repetitions.size()) {
      for (std::size_t at = 0; at < before.repetitions.size(); ++at)
        batch.push_back(cost_of(metric, after.repetitions[at]) - cost_of(metric, before.repetitions[at]));
      baseline.push_back(before.figure);
      candidate.push_back(after.figure);
      continue;
    }
    if (is_own_metric) {
      // An older build may be unable to tell what other processes cost it, and both must be taken alike.
      const bool both_tell = before.undisturbed && after.undisturbed;
      take(both_tell ? *before.undisturbed : before.figure, both_tell ? *after.undisturbed : after.figure);
      continue;
    }
    if (metric == cpu_time) {
      take(before.cpu_ns.value(), after.cpu_ns.value());
      continue;
    }
    waiting = {pooled(waiting[0], before.samples), pooled(waiting[1], after.samples)};
    const double share = figure_of(metric).share;
    const auto old_figure = supported_quantile(waiting[0], share);
    const auto new_figure = supported_quantile(waiting[1], share);
    if (!old_figure || !new_figure) continue;
    take(*old_figure, *new_figure);
    waiting = {};
  }
  if (batch.empty()) return;
  extra_costs.add(std::move(batch));
  waiting = {};  // No set of workers may have a part in two batches.
}

double LiveGate::Evidence::total_extra_cost() const {
  return cost_of(metric, std::reduce(candidate.begin(), candidate.end())) -
         cost_of(metric, std::reduce(baseline.begin(), baseline.end()));
}

bool LiveGate::wants_more(const Case& identity, const Epoch& epoch) {
  std::vector<Evidence>& figures = cases_[identity.key()];
  if (figures.empty()) {
    for (const std::string& metric : criteria_.metrics_for(identity)) figures.push_back({metric});
    if (epoch.candidate.at(0).cpu_ns) figures.push_back({std::string(cpu_time)});
    if (identity.suite == command_suite) figures.front().far_apart.emplace();
    figures_ += figures.size();
  }
  for (Evidence& evidence : figures) {
    if (evidence.settled) continue;
    if (evidence.length == SliceLength::brief && epoch.candidate.at(0).length == SliceLength::long_check) {
      evidence.checks.push_back(epoch);
    } else {
      evidence.add(epoch, evidence.metric == identity.metric);
    }
  }
  drop_misleading(figures, identity);
  for (Evidence& evidence : figures) {
    if (evidence.settled || !stops_early_ || awaits_check(evidence)) continue;
    const Verdict verdict = verdict_of(evidence, early_margin);
    if (verdict == Verdict::regression && !last_round_) last_round_ = patience * evidence.rounds;
    evidence.settled = verdict != Verdict::inconclusive || (last_round_ && evidence.rounds >= *last_round_);
  }
  return !std::ranges::all_of(figures, &Evidence::settled);
}

bool LiveGate::awaits_check(const Evidence& evidence) const {
  const Verdict verdict = evidence.length == SliceLength::brief ? verdict_of(evidence, 0) : Verdict::inconclusive;
  if (verdict == Verdict::inconclusive) return false;
  const auto cost = [&](const Observation& one) {
    return cost_of(evidence.metric, evidence.metric == cpu_time ? one.cpu_ns.value() : one.figure);
  };
  const auto is_near = [&](const Observation& one, const std::vector<double>& brief) {
    std::vector<double> figures = brief;
    const auto middle = figures.begin() + std::ssize(figures) / 2;
    std::ranges::nth_element(figures, middle);
    return std::abs(cost(one) - cost_of(evidence.metric, *middle)) < std::log(widest_swing);
  };
  return std::ranges::none_of(evidence.checks, [&](const Epoch& check) {
    const double extra = cost(check.candidate[0]) - cost(check.baseline[0]);
    const bool agrees = verdict == Verdict::pass ? extra <= criteria_.tolerance_for(evidence.metric)
                                                 : extra >= evidence.extra_costs.value() / 2;
    return agrees && is_near(check.baseline[0], evidence.baseline) && is_near(check.candidate[0], evidence.candidate);
  });
}

void LiveGate::drop_misleading(std::vector<Evidence>& figures, const Case& identity) const {
  const auto misled = std::ranges::find_if(
      figures, [&](const Evidence& one) { return one.checks.size() >= most_checks && awaits_check(one); });
  if (misled == figures.end()) return;
  const std::vector<Epoch> checks = misled->checks;
  for (Evidence& evidence : figures) {
    evidence = {evidence.metric};
    for (const Epoch& check : checks) evidence.add(check, evidence.metric == identity.metric);
    evidence.length = SliceLength::long_only;
  }
}

SliceLength LiveGate::length_for(const Case& identity) const {
  const auto found = cases_.find(identity.key());
  if (found == cases_.end()) return SliceLength::brief;
  if (found->second.front().length == SliceLength::long_only) return SliceLength::long_only;
  const auto awaits = [&](const Evidence& one) { return !one.settled && awaits_check(one); };
  return std::ranges::any_of(found->second, awaits) ? SliceLength::long_check : SliceLength::brief;
}

Verdict LiveGate::verdict_of(const Evidence& evidence, double margin) const {
  const SequentialMedian& extra = evidence.extra_costs;
  const double tolerance = criteria_.tolerance_for(evidence.metric);
  const double risk = false_alarm_risk / static_cast<double>(evidence.far_apart ? 2 * figures_ : figures_);
  if (extra.is_over(margin * tolerance, risk) && extra.value() > tolerance) return Verdict::regression;
  if (evidence.far_apart && evidence.total_extra_cost() > tolerance) {
    return evidence.far_apart->is_over(0, risk) ? Verdict::regression : Verdict::inconclusive;
  }
  // A gate passes only if every case does, so this risk need not be shared among them.
  return extra.is_under(tolerance, interval_risk) ? Verdict::pass : Verdict::inconclusive;
}

Judgement LiveGate::judgement_of(const CaseKey& key, const Evidence& evidence, bool interrupted) const {
  Judgement judgement{.key = key, .metric = evidence.metric};
  if (evidence.baseline.empty()) {
    judgement.reason = "too few samples for this percentile";
    return judgement;
  }
  judgement.verdict = awaits_check(evidence) ? Verdict::inconclusive : verdict_of(evidence, 0);
  judgement.reference = median(evidence.baseline);
  judgement.value = median(evidence.candidate);
  judgement.slowdown = as_slowdown(evidence.extra_costs.estimate());
  judgement.rounds = evidence.rounds;
  if (judgement.verdict == Verdict::inconclusive) {
    judgement.reason = evidence.settled ? "left undecided, since another case had regressed"
                       : interrupted    ? "undecided when the gate was interrupted"
                                        : "undecided when the time ran out";
  }
  const auto remark = [&](const std::string& text) {
    judgement.reason += (judgement.reason.empty() ? "" : "; ") + text;
  };
  if (evidence.length == SliceLength::long_only) remark("timed in long slices, as short ones disagreed with them");
  const double tolerance = criteria_.tolerance_for(evidence.metric);
  if (evidence.far_apart && evidence.total_extra_cost() > tolerance && evidence.extra_costs.value() <= tolerance) {
    remark("some runs were much slower, and the change of all runs together is " +
           format_change(std::exp(evidence.total_extra_cost())));
  }
  explain_slowdown(judgement, "compares them round by round");
  return judgement;
}

void LiveGate::judge_case(const Case* before, const Case& after, bool interrupted, Gate& gate) const {
  const auto found = cases_.find(after.key());
  const bool failed = after.status == CaseStatus::failed || (before != nullptr && before->status == CaseStatus::failed);
  if (found == cases_.end() && interrupted && !failed) return;
  if (settle_absence(before, &after, gate) || before == nullptr) return;
  if (found == cases_.end()) {
    gate.cases.push_back({.key = after.key(), .reason = "the time ran out before it was compared"});
    return;
  }
  for (const Evidence& evidence : found->second) {
    gate.cases.push_back(judgement_of(after.key(), evidence, interrupted));
    doubt_losses(*before, after, criteria_.threshold, gate.cases.back());
  }
  if (criteria_.judges_lateness(*before, after)) {
    const std::size_t epochs = std::ranges::max_element(found->second, {}, &Evidence::epochs)->epochs;
    gate.cases.push_back(judge_lateness(*before, after, late_threshold_, {.interleaved = true, .epochs = epochs}));
  }
}

Gate LiveGate::finish(const Results& baseline, const Results& candidate) const {
  Gate gate{.form = "live", .threshold = criteria_.threshold};
  const CaseIndex old_cases(baseline);
  const CaseIndex new_cases(candidate);
  for (const Case& after : candidate.cases) judge_case(old_cases.find(after.key()), after, candidate.incomplete, gate);
  for (const Case& before : baseline.cases) {
    if (new_cases.find(before.key()) == nullptr) settle_absence(&before, nullptr, gate);
  }
  const double tail_threshold = criteria_.tail_threshold.value_or(criteria_.threshold);
  const auto has_tail = [](const Judgement& one) { return is_tail(one.metric); };
  if (tail_threshold != criteria_.threshold && std::ranges::any_of(gate.cases, has_tail)) {
    gate.notes.push_back(fmt::format("tails have a threshold of {:g}%: see --tail-threshold", tail_threshold * 100));
  }
  note_skipped(candidate, gate);
  if (candidate.incomplete) withhold_pass(gate, "the gate was interrupted");
  conclude(gate);
  return gate;
}

}  // namespace hetbench
