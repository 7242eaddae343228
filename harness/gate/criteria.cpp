#include "gate/criteria.hpp"

#include <cmath>

#include <fmt/format.h>

#include "results/format.hpp"

namespace hetbench {
namespace {

/// Another tool may give only a count.
double lost_share(const Case& one) {
  if (one.metrics.contains("lost_share")) return one.metrics.at("lost_share");
  if (!one.metrics.contains("lost") || one.samples == 0) return 0;
  const double lost = one.metrics.at("lost");
  return lost / (lost + static_cast<double>(one.samples));
}

}  // namespace

double Criteria::tolerance_for(std::string_view metric) const {
  const bool is_tail = std::ranges::count(tails, metric) != 0;
  return std::log1p(is_tail ? tail_threshold.value_or(threshold) : threshold);
}

std::vector<std::string> Criteria::metrics_for(const std::string& metric) const {
  if (metric != "p50_ns" && metric != "round_p99_ns") return {metric};
  std::vector<std::string> metrics{"p50_ns"};
  metrics.insert(metrics.end(), tails.begin(), tails.end());
  return metrics;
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
    judge(Verdict::failed, "the candidate failed: " + candidate->reason);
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

std::string name_of(const CaseKey& key) {
  std::string name = key.suite;
  if (key.size != 0) name += " " + format_size(key.size);
  name += " " + key.via;
  if (!key.axis.empty()) name += fmt::format(", {}: {}", key.axis, key.variant);
  if (!key.memory.empty() && key.memory != "host") name += fmt::format(", {} memory", key.memory);
  if (!key.wait.empty() && key.wait != "spin" && key.wait != "unknown") name += fmt::format(", {} waiting", key.wait);
  if (key.touch) name += ", touched";
  if (!key.source.empty()) name += fmt::format(", {} to {}", key.source, key.target);
  return name;
}

std::string format_change(double ratio) { return fmt::format("{:+.{}f}%", (ratio - 1) * 100, ratio < 1.9995 ? 1 : 0); }

}  // namespace hetbench
