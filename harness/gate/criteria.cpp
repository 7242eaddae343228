#include "gate/criteria.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"
#include "results/named_case.hpp"

namespace hetbench {

double lost_share(const Case& one) {
  if (one.metrics.contains("lost_share")) return one.metrics.at("lost_share");
  if (!one.metrics.contains("lost") || one.samples == 0) return 0;
  const double lost = one.metrics.at("lost");
  return lost / (lost + static_cast<double>(one.samples));
}

double Criteria::threshold_for(std::string_view metric) const {
  return is_tail(metric) || metric == late_share ? tail_threshold.value_or(threshold) : threshold;
}

double Criteria::tolerance_for(std::string_view metric) const { return std::log1p(threshold_for(metric)); }

std::vector<std::string> Criteria::metrics_for(const Case& one) const {
  if (one.metric != "p50_ns" && one.metric != "round_p99_ns") return {one.metric};
  std::vector<std::string> metrics{"p50_ns"};
  metrics.insert(metrics.end(), tails.begin(), tails.end());
  if (one.suite == "jitter" && tails.empty() && !median_only) metrics.emplace_back("p99_ns");
  return metrics;
}

bool Criteria::judges_lateness(const Case& before, const Case& after) const {
  return !median_only && lateness_of(before) && lateness_of(after);
}

CaseIndex::CaseIndex(const Results& results) {
  for (const Case& one : results.cases) cases_.emplace(one.key(), &one);
}

const Case* CaseIndex::find(const CaseKey& key) const {
  const auto found = cases_.find(key);
  return found == cases_.end() ? nullptr : found->second;
}

const Case* CaseIndex::beside(const Case& one, std::string_view via) const {
  CaseKey key = one.key();
  key.via = via;
  return find(key);
}

double cost_of(std::string_view metric, double figure) {
  // A transfer and a computation as long take twice that time, less the share that is hidden.
  if (metric.ends_with("_share")) return std::log(2 - std::clamp(figure, 0.0, 1.0));
  const double logarithm = std::log(std::clamp(figure, 1e-3, 1e30));  // A rate is 0 if everything was lost.
  return metric.ends_with("_ns") ? logarithm : -logarithm;
}

Estimate as_slowdown(const Estimate& extra_cost) {
  const auto ratio = [](double cost) { return std::exp(std::min(cost, 100.0)); };  // JSON has no infinity.
  Estimate slowdown{ratio(extra_cost.value)};
  if (extra_cost.interval) slowdown.interval = {ratio(extra_cost.interval->low), ratio(extra_cost.interval->high)};
  return slowdown;
}

const std::vector<double>* rounds_of(const Case& one, const std::string& metric) {
  if (metric == one.metric || "round_" + metric == one.metric) return one.rounds.empty() ? nullptr : &one.rounds;
  const auto found = one.round_metrics.find(metric);
  return found == one.round_metrics.end() || found->second.empty() ? nullptr : &found->second;
}

bool settle_absence(const Case* baseline, const Case* candidate, Gate& gate) {
  const auto status_of = [](const Case* one) { return one == nullptr ? CaseStatus::skipped : one->status; };
  const CaseStatus before = status_of(baseline);
  const CaseStatus after = status_of(candidate);
  if (before == CaseStatus::ok && after == CaseStatus::ok) return false;

  const CaseKey key = (candidate != nullptr ? candidate : baseline)->key();
  const auto judge = [&](Verdict verdict, std::string reason) {
    gate.cases.push_back({.key = key, .verdict = verdict, .reason = std::move(reason)});
  };
  if (after == CaseStatus::failed) {
    judge(Verdict::failed,
          (before == CaseStatus::failed ? "like the baseline, the candidate failed: " : "the candidate failed: ") +
              candidate->reason);
  } else if (after == CaseStatus::skipped && before != CaseStatus::skipped) {
    judge(Verdict::failed,
          candidate != nullptr ? "the candidate skipped it: " + candidate->reason : "it is missing from the candidate");
  } else if (before == CaseStatus::failed) {
    judge(Verdict::inconclusive, "the baseline failed: " + baseline->reason);
  } else if (after == CaseStatus::ok) {
    gate.notes.push_back(fmt::format("{} is new, and so was not judged", name_of(key)));
  }
  return true;
}

std::string flaw_in(const Case& one) {
  constexpr double rounding = 1.001;
  const double value = one.estimate.value;
  const auto [least, most] = one.rounds.empty() ? std::ranges::minmax({value}) : std::ranges::minmax(one.rounds);
  if (one.lower_is_better() && std::min(value, least) <= 0) return "a time of zero";
  if (value * rounding < least || value > most * rounding) return "a value outside the range of its rounds";
  return {};
}

void doubt_losses(const Case& baseline, const Case& candidate, double threshold, Judgement& judgement) {
  const double before = lost_share(baseline);
  const double after = lost_share(candidate);
  if (judgement.verdict != Verdict::pass || after - before <= threshold) return;
  judgement.verdict = Verdict::inconclusive;
  judgement.reason = fmt::format("lost messages rose from {:.1f}% to {:.1f}%", before * 100, after * 100);
}

void explain_slowdown(Judgement& judgement, std::string_view rests_on) {
  if (!judgement.slowdown || !judgement.reference || !judgement.value || judgement.metric == late_share) return;
  const double of_figures =
      std::exp(cost_of(judgement.metric, *judgement.value) - cost_of(judgement.metric, *judgement.reference));
  if (!surprises(judgement.slowdown->value, of_figures)) return;
  judgement.reason += fmt::format("{}the two figures alone give {}, but the slowdown {}",
                                  judgement.reason.empty() ? "" : "; ", format_change(of_figures), rests_on);
}

void withhold_pass(Gate& gate, const std::string& reason) {
  if (std::ranges::count(gate.cases, reason, &Judgement::reason) != 0) return;
  gate.cases.push_back({.key = {.suite = "any", .via = "any"}, .reason = reason});
}

void allow_for_interruption(Gate& gate, const Results& candidate) {
  if (!candidate.incomplete) return;
  const CaseIndex index(candidate);
  for (Judgement& one : gate.cases) {
    const Case* measured = index.find(one.key);
    const bool broke = measured != nullptr && measured->status == CaseStatus::failed;
    if (one.verdict == Verdict::failed && !broke) one.verdict = Verdict::inconclusive;
  }
  withhold_pass(gate, "the run was interrupted; measure it again, to its end");
}

void conclude(Gate& gate) {
  const auto badness = [](const Judgement& one) {
    return std::pair(one.verdict, one.slowdown ? one.slowdown->value : 0);
  };
  std::ranges::sort(gate.cases, [&](const Judgement& one, const Judgement& other) {
    if (badness(one) != badness(other)) return badness(one) > badness(other);
    return std::tie(one.key, one.metric, one.reason) < std::tie(other.key, other.metric, other.reason);
  });
  gate.verdict = gate.cases.empty() ? Verdict::inconclusive : gate.cases.front().verdict;
}

int exit_code_of(Verdict verdict) {
  if (verdict == Verdict::pass) return exit_success;
  return verdict == Verdict::inconclusive ? exit_inconclusive : exit_failure;
}

std::string name_of(const CaseKey& key) {
  if (is_named(key)) return key.via == user_program ? key.name : fmt::format("{} ({})", key.name, key.via);
  if (key.suite == "any" && key.via == "any" && key.size == 0) return "the whole run";
  const bool is_flow = key.axis == "flow";
  std::string name = is_flow ? label_of(key) : key.suite;
  if (key.size != 0 && !is_flow) name += " " + format_size(key.size);
  name += " " + key.via;
  if (!key.axis.empty() && !is_flow) name += fmt::format(", {}: {}", key.axis, key.variant);
  if (!key.memory.empty() && key.memory != "host") name += fmt::format(", {} memory", key.memory);
  if (!key.wait.empty() && key.wait != "spin" && key.wait != "unknown") name += fmt::format(", {} waiting", key.wait);
  if (key.touch) name += ", touched";
  if (!key.source.empty()) name += fmt::format(", {} to {}", key.source, key.target);
  return name;
}

std::string format_change(double ratio) {
  if (ratio >= 9.995) return three_digits(ratio) + 'x';
  return fmt::format("{:+.{}f}%", (ratio - 1) * 100, ratio < 1.9995 ? 1 : 0);
}

}  // namespace hetbench
