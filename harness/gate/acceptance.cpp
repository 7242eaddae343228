#include "gate/acceptance.hpp"

#include <set>

#include <fmt/format.h>

#include "base/values.hpp"
#include "contenders/catalog.hpp"
#include "gate/criteria.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/junit.hpp"

namespace hetbench {
namespace {

template <class Count>
std::string counted(Count count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string first_line(const std::string& text) {
  const std::string_view rest = trim(text);
  return fmt::format("{:.200}", printable(std::string(rest.substr(0, rest.find('\n')))));
}

/// Such as "the latency of 8 B messages over hetcomm/shm".
std::string subject_of(const CaseKey& key, const std::string& metric = {}) {
  const bool plain = metric.empty() || metric == "p50_ns" || metric == "bytes_per_second";
  std::string text = plain ? key.suite : fmt::format("{} ({})", key.suite, figure_of(metric).name);
  if (key.size != 0) text += fmt::format(" of {} messages", format_size(key.size));
  if (!key.axis.empty())
    text +=
        key.axis == "flow" ? fmt::format(" (flow {})", key.variant) : fmt::format(" ({} {})", key.variant, key.axis);
  if (!key.memory.empty() && key.memory != "host") text += fmt::format(" in {} memory", key.memory);
  text += " over " + key.via;
  return key.source.empty() ? text : fmt::format("{} from {} to {}", text, key.source, key.target);
}

/// A budget's reason is "budget: TERMS (PLACE)", and then any remarks, each after a semicolon.
std::string remarks_in(const Judgement& one) {
  const std::size_t end_of_place = one.reason.find("); ");
  if (end_of_place == std::string::npos) return {};
  std::string remarks = one.reason.substr(end_of_place + 1);
  // Why a slowdown differs from the ratio of its figures is for the engineers' table.
  if (const std::size_t start = remarks.find("; the two figures alone"); start != std::string::npos) {
    remarks.erase(start, remarks.find(';', start + 1) - start);
  }
  return remarks;
}

std::string figures_of(const Judgement& one) {
  const std::size_t terms = one.reason.find(' ') + 1;
  const std::string relative = one.reason.substr(terms, one.reason.find(" (") - terms);
  return fmt::format("{} is {}, and must be at {} {}{}", subject_of(one.key, one.metric),
                     format_figure(one.metric, *one.value), more_is_better(one.metric) ? "least" : "most",
                     format_figure(one.metric, *one.reference),
                     relative.starts_with("within") ? " (" + relative + ")" : "");
}

std::string finding_of(const Judgement& one) {
  const std::string remarks = remarks_in(one);
  if (!one.value || !one.reference) return subject_of(one.key, one.metric) + remarks;
  if (one.verdict != Verdict::inconclusive || !remarks.empty()) return figures_of(one) + remarks;
  return figures_of(one) + ", but it varied too much to be sure; check again on an idle machine, or with more --time";
}

/// Adds a finding for each suite and size that every contender skipped, and returns their number. A contender that
/// skipped what another measured only lacks a feature, and those share one finding.
std::size_t add_skips(const Results& results, CheckPart& part) {
  std::map<CaseKey, std::vector<const Case*>> subjects;
  for (const Case& one : results.cases) {
    if (one.via != machine_floor)
      subjects[{.suite = one.suite, .size = one.size, .memory = one.memory}].push_back(&one);
  }
  std::size_t untried = 0;
  std::vector<const Case*> others;
  const auto is_skipped = [](const Case* one) { return one->status == CaseStatus::skipped; };
  const auto described = [](const Case* one) {
    return fmt::format("{}: {}", subject_of(one->key()), first_line(one->reason));
  };
  for (const auto& [subject, cases] : subjects) {
    if (std::ranges::all_of(cases, is_skipped)) {
      ++untried;
      part.findings.push_back(described(cases[0]));
    } else {
      std::ranges::copy_if(cases, std::back_inserter(others), is_skipped);
    }
  }
  if (!others.empty()) {
    part.findings.push_back(fmt::format("not every contender can do everything; {} skipped, such as {}", others.size(),
                                        described(others[0])));
  }
  return untried;
}

const char* answer_for(Verdict verdict) {
  if (verdict == Verdict::pass) return "yes";
  return verdict == Verdict::inconclusive ? "not proven" : "NO";
}

}  // namespace

CheckPart judge_equipment(const Equipment& equipment) {
  CheckPart part{.name = "probe", .title = "Does it have what is needed?", .findings = equipment.missing};
  if (!equipment.missing.empty()) {
    part.verdict = Verdict::failed;
    part.summary = fmt::format("It lacks {} of the {} that the profile requires.", equipment.missing.size(),
                               counted(equipment.missing.size() + equipment.present.size(), "thing"));
  } else if (equipment.present.empty()) {
    part.summary = "The profile requires no way of sending data, so nothing could be looked for.";
  } else {
    part.verdict = Verdict::pass;
    part.summary = fmt::format("All that the profile requires is here: {}.", fmt::join(equipment.present, ", "));
  }
  return part;
}

CheckPart judge_correctness(const std::vector<RuleCheck>& checks, const std::vector<std::string>& waived) {
  CheckPart part{.name = "validate", .title = "Does it work correctly?"};
  std::size_t passed = 0;
  std::size_t excused = 0;
  std::size_t unchecked = 0;
  std::map<std::string, std::vector<const RuleCheck*>> by_cause;
  for (const RuleCheck& check : checks) {
    const auto names_it = [&](const std::string& text) { return check.name.find(text) != std::string::npos; };
    if (check.verdict == "unsupported") continue;
    if (check.verdict == "pass") {
      ++passed;
    } else if (check.verdict != "not_available") {
      part.findings.push_back(fmt::format("a test of {} failed: {}", check.via, check.name));
    } else if (std::ranges::any_of(waived, names_it)) {
      ++excused;
    } else {
      ++unchecked;
      by_cause[first_line(check.detail)].push_back(&check);
    }
  }
  const std::size_t failed = part.findings.size();
  for (const auto& [cause, alike] : by_cause) {
    part.findings.push_back(
        fmt::format("{} could not run, such as {}: {}", counted(alike.size(), "test"), alike[0]->name, cause));
  }
  if (failed != 0) {
    part.verdict = Verdict::failed;
    part.summary = fmt::format("{} of {} failed.", failed, counted(checks.size(), "test"));
  } else if (passed == 0) {
    part.summary = "No test ran.";
  } else if (unchecked != 0) {
    part.summary =
        fmt::format("{} passed and none failed, but {} could not run here.", counted(passed, "test"), unchecked);
  } else {
    part.verdict = Verdict::pass;
    part.summary =
        fmt::format("All {} of sending, receiving and recovering from faults passed.", counted(passed, "test"));
  }
  if (excused != 0) part.summary += fmt::format(" The profile waives {} that could not run here.", excused);
  return part;
}

CheckPart judge_measurement(const Results& results) {
  CheckPart part{.name = "run", .title = "Does it run the workload?"};
  std::size_t measured = 0;
  std::set<std::string> warnings;
  for (const Case& one : results.cases) {
    if (one.status == CaseStatus::ok && one.via != machine_floor) ++measured;
    if (one.status == CaseStatus::failed) {
      part.findings.push_back(fmt::format("{} failed: {}", subject_of(one.key()), first_line(one.reason)));
    }
    warnings.insert(one.warnings.begin(), one.warnings.end());
  }
  const std::size_t failed = part.findings.size();
  const std::size_t untried = add_skips(results, part);
  for (const Outlier& outlier : results.outliers) {
    part.findings.push_back(fmt::format("{}{}{} is far worse than the others: {}", outlier.source,
                                        outlier.target.empty() ? "" : " to ", outlier.target, outlier.reason));
  }
  if (failed != 0) {
    part.verdict = Verdict::failed;
    part.summary = fmt::format("{} of {} failed.", failed, counted(failed + measured, "measurement"));
  } else if (measured == 0) {
    part.summary = "Nothing was measured.";
  } else if (untried != 0) {
    part.summary =
        fmt::format("Nothing failed, but {} of the workload could not be measured.", counted(untried, "part"));
  } else {
    part.verdict = Verdict::pass;
    part.summary =
        fmt::format("Each of {} ran to the end, and delivered the right data.", counted(measured, "measurement"));
  }
  if (!warnings.empty()) {
    part.findings.push_back(fmt::format("the figures come with {}, such as that {}",
                                        counted(warnings.size(), "warning"),
                                        warnings.begin()->substr(0, warnings.begin()->find(':'))));
  }
  return part;
}

CheckPart judge_speed(const std::vector<Judgement>& judgements, const Profile& profile) {
  CheckPart part{.name = "budgets", .title = "Is it fast enough?"};
  Gate sorted{.cases = judgements};
  conclude(sorted);
  for (const Judgement& one : sorted.cases) {
    if (one.verdict != Verdict::pass) part.findings.push_back(finding_of(one));
  }
  const auto count = [&](Verdict verdict) { return std::ranges::count(judgements, verdict, &Judgement::verdict); };
  const std::string targets = counted(judgements.size(), "speed target");
  part.verdict = sorted.verdict;
  if (judgements.empty()) {
    part.summary = "The profile sets no speed target, so there was nothing to hold it to. Add a [[budget]].";
  } else if (part.verdict == Verdict::pass) {
    part.summary = judgements.size() == 1 ? "It meets the speed target." : fmt::format("It meets all {}.", targets);
    part.findings.push_back("the closest: " + figures_of(sorted.cases.front()));
  } else {
    std::vector<std::string> others;
    for (const auto& [verdict, outcome] : {std::pair{Verdict::over_budget, "missed"},
                                           {Verdict::failed, "could not be measured"},
                                           {Verdict::inconclusive, "undecided"}}) {
      if (count(verdict) != 0) others.push_back(fmt::format("{} {}", count(verdict), outcome));
    }
    part.summary = fmt::format("It meets {} of {}: {}.", count(Verdict::pass), targets, fmt::join(others, ", "));
  }
  if (!profile.measured && !judgements.empty()) {
    part.findings.emplace_back("note: the profile is a template, whose targets were not measured on any machine");
  }
  return part;
}

CheckPart unfinished(CheckPart part, const std::string& cause) {
  if (part.verdict > Verdict::inconclusive) {
    part.findings.push_back("it could not be checked in full: " + cause);
    return part;
  }
  const bool begun = part.verdict == Verdict::pass;
  return {.name = part.name,
          .title = part.title,
          .summary = begun ? "Nothing failed, but this could not be checked in full." : "This could not be checked.",
          .findings = {cause}};
}

Check conclude_check(std::vector<CheckPart> parts, const std::string& host, const std::string& profile) {
  Check check{.verdict = std::ranges::max(parts, {}, &CheckPart::verdict).verdict, .parts = std::move(parts)};
  const auto failed =
      std::ranges::count_if(check.parts, [](const CheckPart& part) { return part.verdict > Verdict::inconclusive; });
  if (check.verdict == Verdict::pass) {
    check.headline = fmt::format("Passed: {} meets the profile {}", host, profile);
    check.explanation = "It has what is needed, works correctly, runs the workload and is fast enough.";
  } else if (check.verdict == Verdict::inconclusive) {
    check.headline = fmt::format("Not proven: {} may or may not meet the profile {}", host, profile);
    check.explanation =
        "Nothing failed, but not everything could be checked. Deal with what is named below, and check again.";
  } else {
    check.headline = fmt::format("Failed: {} does not meet the profile {}", host, profile);
    check.explanation = fmt::format("The answer to {} of the {} questions below is no.", failed, check.parts.size());
  }
  return check;
}

std::string to_text(const Check& check) {
  constexpr std::size_t most_findings = 10;
  std::string text = printable(check.headline) + "\n" + check.explanation + "\n";
  for (const CheckPart& part : check.parts) {
    text += fmt::format("\n  {:<30}{}\n    {}\n", part.title, answer_for(part.verdict), printable(part.summary));
    for (std::size_t at = 0; at < std::min(part.findings.size(), most_findings); ++at) {
      text += fmt::format("    - {}\n", printable(part.findings[at]));
    }
    if (part.findings.size() > most_findings)
      text += fmt::format("    - and {} more\n", part.findings.size() - most_findings);
  }
  return text;
}

std::string to_junit(const Check& check) {
  std::vector<junit::Test> tests;
  for (const CheckPart& part : check.parts) {
    const junit::Outcome outcome = part.verdict == Verdict::pass ? junit::Outcome::passed : junit::Outcome::failed;
    const std::string detail = fmt::format("{} {}", part.summary, fmt::join(part.findings, "; "));
    tests.push_back({.group = "check", .name = part.name, .outcome = outcome, .detail = printable(detail)});
  }
  return junit::to_xml("hetbench check", tests);
}

}  // namespace hetbench
