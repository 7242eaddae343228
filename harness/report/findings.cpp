#include "report/findings.hpp"

#include <span>
#include <utility>

#include "gate/stored.hpp"

namespace hetbench::report {
namespace {

/// A contender for a wider locality may serve too. Each list begins with the one that is asked about.
const std::vector<std::vector<std::string>> reaches{
    {"thread", "process", "host"}, {"process", "host"}, {"host"}, {"device"}};

/// How many times faster `one` is.
std::optional<Estimate> advantage(const Case& one, const Case& other) {
  return one.lower_is_better() ? paired_ratio(other.rounds, one.rounds) : paired_ratio(one.rounds, other.rounds);
}

Advice advice_among(const Cases& candidates, std::size_t run, const std::string& locality) {
  Advice advice{run, locality};
  for (const Cases& tier : tiers_of(candidates)) {
    for (const Case* one : tier) {
      const auto margin = advice.leaders.empty() ? std::nullopt : advantage(*advice.leaders.front(), *one);
      if (!margin || !margin->excludes(1) || margin->value < 1) {
        advice.leaders.push_back(one);
      } else if (advice.next == nullptr || margin->value < advice.margin.value) {
        advice.next = one;
        advice.margin = *margin;
      }
    }
  }
  return advice;
}

/// Contenders of one subject that were measured together, on real hardware.
struct Field {
  std::size_t run = 0;
  Cases cases{};
};

/// That of the newest run in which there was a choice. A later run of one contender alone says nothing of the others.
Field newest_field(std::span<const History> subject) {
  std::map<std::size_t, Cases> by_run;
  for (const History& history : subject) {
    if (!history.imported.empty() || history.newest().status != CaseStatus::ok) continue;
    for (const Figure& figure : history.figures) {
      const Case& one = figure.shown();
      if (one.status != CaseStatus::ok || one.via.starts_with("floor/") || is_emulated(one)) continue;
      Cases& cases = by_run[figure.run];
      if (cases.empty() || one.metric == cases[0]->metric) cases.push_back(&one);
    }
  }
  Field chosen;
  for (const auto& [run, cases] : by_run) {
    if (cases.size() > 1 || chosen.cases.size() < 2) chosen = {run, cases};
  }
  return chosen;
}

}  // namespace

std::vector<Advice> advise(const Setup& setup) {
  std::vector<Field> fields;
  for (std::span<const History> rest = setup.histories; !rest.empty();) {
    const auto another = [&](const History& history) { return !same_subject(history.newest(), rest[0].newest()); };
    const std::size_t count = std::ranges::find_if(rest, another) - rest.begin();
    fields.push_back(newest_field(rest.first(count)));
    rest = rest.subspan(count);
  }
  // With no contender of a locality's own there is nothing to go by.
  std::vector<std::vector<std::string>> asked = reaches;
  std::erase_if(asked, [&](const std::vector<std::string>& reach) {
    return std::ranges::all_of(fields, [&](const Field& one) { return ranked_among(one.cases, {reach[0]}).empty(); });
  });
  std::vector<Advice> advice;
  for (const auto& [run, cases] : fields) {
    for (const std::vector<std::string>& reach : asked) {
      const Cases candidates = advisable_among(cases, reach);
      if (!candidates.empty()) advice.push_back(advice_among(candidates, run, reach[0]));
    }
  }
  return advice;
}

std::optional<Estimate> overhead_of(const History& history, const Setup& setup) {
  const Figure& figure = history.figures.back();
  const Case& one = figure.shown();
  if (one.baseline.empty()) return {};
  if (!figure.median) return slowdown_against(one, one.baseline);
  for (const History& other : setup.histories) {
    if (other.newest().via != one.baseline || !same_subject(other.newest(), one)) continue;
    const auto alongside = std::ranges::find(other.figures, figure.run, &Figure::run);
    if (alongside != other.figures.end()) return advantage(alongside->shown(), one);
  }
  return {};
}

std::vector<Regression> Regressions::in(const History& history) {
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
