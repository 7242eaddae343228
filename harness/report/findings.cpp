#include "report/findings.hpp"

#include <utility>

#include "gate/figure_history.hpp"
#include "gate/history.hpp"
#include "gate/stored.hpp"
#include "results/headline.hpp"
#include "results/named_case.hpp"

namespace hetbench::report {
namespace {

/// A benchmark has neither baseline nor floor, so only the runs before can tell how much its runs differ by chance.
std::vector<Regression> steps_in_benchmark(const History& history) {
  std::vector<Regression> regressions;
  std::vector<RunLevel> levels;
  std::size_t previous = 0;
  for (const Figure& figure : history.figures) {
    const Case& one = figure.shown();
    if (one.status != CaseStatus::ok || !flaw_in(one).empty()) continue;
    if (levels.size() > most_earlier_runs) levels.erase(levels.begin());
    levels.push_back({cost_of(one.metric, one.estimate.value)});
    const std::size_t since = std::exchange(previous, figure.run);
    if (const auto slowdown = new_step_in(levels, Criteria{}.threshold)) {
      regressions.push_back({figure.run, since, {.key = one.key(), .metric = one.metric, .slowdown = slowdown}});
    }
  }
  return regressions;
}

}  // namespace

std::optional<Estimate> overhead_of(const History& history, const Setup& setup) {
  const Figure& figure = history.figures.back();
  const Case& one = figure.shown();
  if (one.baseline.empty()) return {};
  if (!figure.median && !lateness_of(one)) return slowdown_against(one, one.baseline);
  for (const History& other : setup.histories) {
    if (other.newest().via != one.baseline || !history::same_subject(other.newest(), one)) continue;
    const auto alongside = std::ranges::find(other.figures, figure.run, &Figure::run);
    if (alongside == other.figures.end()) continue;
    return one.lower_is_better() ? headline_ratio(one, alongside->shown()) : headline_ratio(alongside->shown(), one);
  }
  return {};
}

std::vector<Regression> Regressions::in(const History& history) {
  if (is_named(history.newest())) return steps_in_benchmark(history);
  std::vector<Regression> regressions;
  const Figure* before = nullptr;
  for (const Figure& figure : history.figures) {
    if (figure.shown().status != CaseStatus::ok) continue;
    const Figure* since = std::exchange(before, &figure);
    if (since == nullptr) continue;
    const std::map<CaseKey, Judgement>& found = between(since->run, figure.run);
    const Judgement* worst = nullptr;
    for (const Case* link : figure.links) {
      const auto judged = found.find(link->key());
      if (judged == found.end()) continue;
      if (worst == nullptr || judged->second.slowdown->value > worst->slowdown->value) worst = &judged->second;
    }
    if (worst != nullptr) regressions.push_back({figure.run, since->run, *worst});
  }
  return regressions;
}

const std::map<CaseKey, Judgement>& Regressions::between(std::size_t since, std::size_t run) {
  const auto [found, added] = found_.try_emplace({since, run});
  if (!added) return found->second;
  for (const Judgement& judgement : judge_stored(runs_[since].results, runs_[run].results).cases) {
    if (judgement.verdict == Verdict::regression) found->second.emplace(judgement.key, judgement);
  }
  return found->second;
}

}  // namespace hetbench::report
