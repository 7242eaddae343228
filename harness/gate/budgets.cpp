#include "gate/budgets.hpp"

#include <set>

#include <fmt/format.h>

#include "base/values.hpp"
#include "gate/criteria.hpp"
#include "gate/lateness.hpp"
#include "performance/suite.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"

namespace hetbench {
namespace {

/// Round by round where the rounds have the figure, and otherwise from the far ends of the two intervals. A tail is
/// always taken from all samples, since a stall in a few rounds would leave the others as they were.
Estimate slowdown_against(const Case& one, const Case& rival, const std::string& metric) {
  const auto extra_cost = [&](double ours, double theirs) { return cost_of(metric, ours) - cost_of(metric, theirs); };
  const std::string paired_metric = metric == "messages_per_second" ? "bytes_per_second" : metric;
  const std::vector<double>* our_rounds = rounds_of(one, paired_metric);
  const std::vector<double>* their_rounds = rounds_of(rival, paired_metric);
  if (!is_tail(metric) && one.tool.empty() && rival.tool.empty() && our_rounds != nullptr && their_rounds != nullptr) {
    std::vector<double> extra(std::min(our_rounds->size(), their_rounds->size()));
    for (std::size_t at = 0; at < extra.size(); ++at) extra[at] = extra_cost((*our_rounds)[at], (*their_rounds)[at]);
    return as_slowdown(median_of(extra));
  }
  const Estimate ours = *estimate_of(one, metric);
  const Estimate theirs = *estimate_of(rival, metric);
  Estimate extra{extra_cost(ours.value, theirs.value)};
  if (ours.interval && theirs.interval) {
    const auto [low, high] = std::minmax(
        {extra_cost(ours.interval->low, theirs.interval->high), extra_cost(ours.interval->high, theirs.interval->low)});
    extra.interval = {low, high};
  }
  return as_slowdown(extra);
}

/// `estimate` over `limit`, or the inverse, so that more than 1 is over budget.
Estimate share_of(const Estimate& estimate, double limit, bool inverse) {
  const auto share = [&](double figure) { return inverse ? limit / std::max(figure, 1e-9) : figure / limit; };
  Estimate used{share(estimate.value)};
  if (estimate.interval) {
    const auto [low, high] = std::minmax({share(estimate.interval->low), share(estimate.interval->high)});
    used.interval = {low, high};
  }
  return used;
}

std::string describe(const Budget& budget) {
  const std::string terms = budget.rival.empty()
                                ? fmt::format("at {} {}", more_is_better(budget.metric) ? "least" : "most",
                                              format_figure(budget.metric, budget.limit))
                                : fmt::format("within {:g}x of {}", budget.limit, budget.rival);
  return fmt::format("budget: {} ({})", terms, budget.place);
}

/// Why a case gives no figure, and the verdict that follows; or nothing.
std::optional<std::pair<Verdict, std::string>> lack_in(const Case* one, const std::string& via, const Budget& budget,
                                                       const Conditions& conditions) {
  const std::string& metric = budget.metric;
  if (one == nullptr) return {{Verdict::failed, via + " was not measured"}};
  if (one->status != CaseStatus::ok) {
    return {
        {Verdict::failed, fmt::format("{} {}: {}", via, one->has_figures() ? "failed" : "did not run", one->reason)}};
  }
  if (!estimate_of(*one, metric)) {
    const bool needs_samples = figure_of(metric).share != 0 && !one->histogram.buckets.empty();
    if (needs_samples) return {{Verdict::inconclusive, via + " has too few samples for this percentile"}};
    return {{Verdict::failed, via + " has no such figure"}};
  }
  if (const std::string flaw = flaw_in(*one); !flaw.empty()) return {{Verdict::inconclusive, via + " has " + flaw}};
  if (const std::string objection = conditions.objection ? conditions.objection(budget, *one) : "";
      !objection.empty()) {
    return {{Verdict::inconclusive, objection}};
  }
  // Another tool's figure is taken as it stands.
  if (one->tool.empty() && one->rounds.size() < fewest_rounds)
    return {{Verdict::inconclusive, via + " has too few rounds"}};
  return std::nullopt;
}

/// A percentile is of the messages that came back. One that did not is past any limit, and so is one that missed a
/// deadline at or past the limit.
void heed_lateness(const Budget& budget, const Case& one, const Lateness& lateness, Judgement& judgement) {
  const double share = figure_of(budget.metric).share;
  const bool by_deadline = lateness.deadline_ns >= budget.limit;
  const double past =
      by_deadline ? lateness.late : std::min(lateness.late, lateness.offered - static_cast<double>(one.samples));
  const double within = 1 - past / lateness.offered;
  if (lateness.late > 0) {
    judgement.reason += fmt::format("; {} missed the deadline of {}", format_lateness(lateness),
                                    format_figure("deadline_ns", lateness.deadline_ns));
  }
  if (within >= share) return;
  const bool clear = within < percentile_interval(share, static_cast<std::uint64_t>(lateness.offered)).low;
  judgement.verdict = std::max(judgement.verdict, clear ? Verdict::over_budget : Verdict::inconclusive);
  if (!by_deadline) judgement.reason += fmt::format(", and {:.0f} never came back", past);
}

/// Nor may a tail look as good as the rival's while far more messages are late.
void heed_lateness(const Budget& budget, const Case& one, const Case& rival, Judgement& judgement) {
  const Judgement lateness = judge_lateness(rival, one, std::max(0.0, budget.limit - 1), {.interleaved = true});
  if (lateness.verdict == Verdict::pass) return;
  judgement.verdict = std::max(judgement.verdict, std::min(lateness.verdict, Verdict::over_budget));
  judgement.reason += "; " + lateness.reason;
}

Judgement judge(const Budget& budget, const Case& one, const Case* rival, const Conditions& conditions) {
  Judgement judgement{.key = one.key(), .metric = budget.metric, .reason = describe(budget)};
  auto lack = lack_in(&one, budget.via, budget, conditions);
  if (!lack && !budget.rival.empty()) lack = lack_in(rival, budget.rival, budget, conditions);
  if (lack) {
    judgement.verdict = lack->first;
    judgement.reason += "; " + lack->second;
    return judgement;
  }

  const Estimate figure = *estimate_of(one, budget.metric);
  const bool inverse = more_is_better(budget.metric);
  judgement.value = figure.value;
  judgement.reference = budget.limit;
  if (!budget.rival.empty()) {
    judgement.reference = estimate_of(*rival, budget.metric)->value * (inverse ? 1 / budget.limit : budget.limit);
    judgement.slowdown = share_of(slowdown_against(one, *rival, budget.metric), budget.limit, false);
  } else if (budget.limit > 0) {
    judgement.slowdown = share_of(figure, budget.limit, inverse);
  } else {
    judgement.verdict = figure.value > 0 && !inverse ? Verdict::over_budget : Verdict::pass;
    return judgement;
  }
  const Interval used =
      judgement.slowdown->interval.value_or(Interval{judgement.slowdown->value, judgement.slowdown->value});
  if (used.high <= 1) judgement.verdict = Verdict::pass;
  if (used.low > 1) judgement.verdict = Verdict::over_budget;
  if (const auto lateness = lateness_of(one); budget.metric == late_share && lateness->is_within(budget.limit)) {
    judgement.verdict = lateness->can_show(budget.limit) ? Verdict::pass : Verdict::inconclusive;
    if (!lateness->can_show(budget.limit))
      judgement.reason +=
          fmt::format("; {:.0f} messages are too few to show that, so give more time", lateness->offered);
  }
  if (!budget.rival.empty()) explain_slowdown(judgement, "compares the two contenders round by round");
  if (const auto lateness = lateness_of(one); lateness && is_tail(budget.metric)) {
    if (budget.rival.empty()) {
      heed_lateness(budget, one, *lateness, judgement);
    } else if (lateness_of(*rival)) {
      heed_lateness(budget, one, *rival, judgement);
    }
  }
  return judgement;
}

void allow_for_excuse(const Case& one, const Conditions& conditions, Judgement& judgement) {
  const std::string excuse = conditions.excuse ? conditions.excuse(one) : "";
  if (excuse.empty() || judgement.verdict != Verdict::over_budget) return;
  judgement.verdict = Verdict::inconclusive;
  judgement.reason += "; " + excuse;
}

std::set<std::size_t> required_sizes(const Budget& budget, const Conditions& conditions) {
  if (budget.size) return {*budget.size};
  if (choose("suite", budget.suite, all_suites()).fixed_size) return {};
  return {conditions.sizes.begin(), conditions.sizes.end()};
}

}  // namespace

std::vector<Judgement> judge_budgets(const Results& results, const std::vector<Budget>& budgets,
                                     const Conditions& conditions) {
  const CaseIndex index(results);
  std::vector<Judgement> judgements;
  for (const Budget& budget : budgets) {
    const std::size_t before = judgements.size();
    std::set<std::size_t> missing = required_sizes(budget, conditions);
    for (const Case& one : results.cases) {
      if (one.suite != budget.suite || one.via != budget.via || one.size != budget.size.value_or(one.size)) continue;
      if (!budget.memory.empty() && one.memory != budget.memory) continue;
      judgements.push_back(judge(budget, one, index.beside(one, budget.rival), conditions));
      allow_for_excuse(one, conditions, judgements.back());
      missing.erase(one.size);
    }
    if (judgements.size() == before && missing.empty()) missing.insert(0);  // That stands for any size.
    for (const std::size_t size : missing) {
      judgements.push_back({.key = {.suite = budget.suite, .size = size, .via = budget.via, .memory = budget.memory},
                            .metric = budget.metric,
                            .verdict = Verdict::failed,
                            .reason = describe(budget) + "; the results have no such case"});
    }
  }
  return judgements;
}

std::vector<Judgement> judge_presence(const Results& results, const std::vector<std::string>& contenders) {
  std::vector<Judgement> judgements;
  for (const std::string& via : contenders) {
    const auto measures_it = [name = plain_name(via)](const Case& one) {
      return one.status == CaseStatus::ok && plain_name(one.via) == name;
    };
    if (std::ranges::any_of(results.cases, measures_it)) continue;
    judgements.push_back({.key = {.suite = "any", .via = via},
                          .verdict = Verdict::failed,
                          .reason = "it is required, but was not measured"});
  }
  return judgements;
}

std::vector<Judgement> judge_failures(const Results& results) {
  std::vector<Judgement> judgements;
  for (const Case& one : results.cases) {
    if (one.status != CaseStatus::failed) continue;
    judgements.push_back({.key = one.key(), .verdict = Verdict::failed, .reason = "it failed: " + one.reason});
  }
  return judgements;
}

}  // namespace hetbench
