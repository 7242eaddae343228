#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "results/junit.hpp"
#include "validate/validation.hpp"

namespace hetbench::validation {
namespace {

std::vector<std::string> distinct(const std::vector<Case>& cases, std::string Case::* field) {
  std::vector<std::string> values;
  for (const Case& one : cases) {
    if (std::ranges::count(values, one.*field) == 0) values.push_back(one.*field);
  }
  return values;
}

std::string_view summarise(const std::set<Verdict>& verdicts) {
  if (verdicts.contains(Verdict::fail)) return "FAIL";
  if (verdicts.contains(Verdict::not_available)) return verdicts.contains(Verdict::pass) ? "part" : "n/a";
  if (verdicts.contains(Verdict::pass)) return "pass";
  return verdicts.empty() ? "." : "unsup";
}

std::string reasons(const std::vector<Case>& cases) {
  std::string text;
  std::map<std::string, std::set<std::string>> skipped;
  for (const Case& one : cases) {
    if (one.verdict == Verdict::fail) text += fmt::format("\nFAIL {}\n{}", one.name, one.detail);
    if (one.verdict == Verdict::pass && !one.detail.empty()) text += fmt::format("\n{}\n  {}", one.name, one.detail);
    if (one.verdict == Verdict::not_available) skipped[one.detail].insert(one.rule + " on " + one.transport);
  }
  for (const auto& [why, cells] : skipped)
    text += fmt::format("\nNot available: {}  {}\n", why, fmt::join(cells, ", "));
  return text;
}

/// A soak that has passed begins its output with such as "1000 kills of peers,".
std::string kill_counts(const std::vector<Case>& cases) {
  std::map<std::string, std::map<std::string, std::uint64_t>> by_victims;
  std::uint64_t all = 0;
  for (const Case& one : cases) {
    std::istringstream words(one.detail);
    std::uint64_t kills = 0;
    std::string victims;
    if (one.tier != "soak" || one.verdict != Verdict::pass || !std::getline(words >> kills, victims, ',')) continue;
    by_victims[victims][one.transport] += kills;
    all += kills;
  }
  std::string text = by_victims.empty() ? "" : fmt::format("\n{} kills in all, in the cases that passed\n", all);
  for (const auto& [victims, by_transport] : by_victims) {
    std::vector<std::string> counts;
    for (const auto& [transport, kills] : by_transport) counts.push_back(fmt::format("{} {}", transport, kills));
    text += fmt::format(" {}: {}\n", victims, fmt::join(counts, ", "));
  }
  return text;
}

std::ptrdiff_t count(const std::vector<Case>& cases, Verdict verdict) {
  return std::ranges::count(cases, verdict, &Case::verdict);
}

}  // namespace

std::string to_matrix(const std::vector<Case>& cases, const std::vector<std::string>& memory_kinds) {
  std::vector<std::string> rules = distinct(cases, &Case::rule);
  std::ranges::sort(rules, {},
                    [](const std::string& rule) { return std::tuple(!rule.starts_with('R'), rule.size(), rule); });
  std::size_t width = 7;
  for (const std::string& memory : memory_kinds) width = std::max(width, memory.size());
  std::string text = fmt::format("{:<9} {:<{}}{:>6}\n", "transport", "memory", width, fmt::join(rules, ""));
  for (const std::string& transport : distinct(cases, &Case::transport)) {
    for (const std::string& memory : memory_kinds) {
      std::map<std::string, std::set<Verdict>> row;
      for (const Case& one : cases) {
        if (one.transport == transport && (one.memory == memory || one.memory == "any"))
          row[one.rule].insert(one.verdict);
      }
      text += fmt::format("{:<9} {:<{}}", transport, memory, width);
      for (const std::string& rule : rules) text += fmt::format("{:>6}", summarise(row[rule]));
      text += '\n';
    }
  }
  text += "\nunsup: declared absent, and seen to be refused   n/a: not available here   part: passed where available\n";
  return text + reasons(cases) + kill_counts(cases) +
         fmt::format("\n{} passed, {} failed, {} unsupported, {} not available\n", count(cases, Verdict::pass),
                     count(cases, Verdict::fail), count(cases, Verdict::unsupported),
                     count(cases, Verdict::not_available));
}

std::string to_junit(const std::vector<Case>& cases, bool interrupted) {
  std::vector<junit::Test> tests;
  if (interrupted) tests.push_back({"validate", "ran every case", junit::Outcome::failed, "it was interrupted"});
  for (const Case& one : cases) {
    junit::Test& test =
        tests.emplace_back(junit::Test{one.rule, one.name, junit::Outcome::passed, one.detail, one.time.count()});
    if (one.verdict == Verdict::fail) {
      test.outcome = junit::Outcome::failed;
    } else if (one.verdict != Verdict::pass) {
      test.outcome = junit::Outcome::skipped;
      test.detail.insert(0, one.verdict == Verdict::unsupported ? "unsupported: " : "not available: ");
    }
  }
  return junit::to_xml("hetcomm conformance", tests);
}

std::vector<RuleCheck> to_checks(const std::vector<Case>& cases) {
  constexpr std::array verdicts{"pass", "fail", "unsupported", "not_available"};
  std::vector<RuleCheck> checks;
  checks.reserve(cases.size());
  for (const Case& one : cases) {
    checks.push_back({one.name, one.rule, one.via, one.memory, verdicts.at(static_cast<std::size_t>(one.verdict)),
                      one.detail, one.time.count()});
  }
  return checks;
}

}  // namespace hetbench::validation
