#include "gate/render.hpp"

#include <set>
#include <span>

#include <fmt/format.h>

#include "gate/criteria.hpp"
#include "results/checksum.hpp"
#include "results/figures.hpp"
#include "results/format.hpp"
#include "results/junit.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

/// GitHub refuses a comment of over 65,536 characters.
constexpr std::size_t most_markdown_rows = 100;

std::string word_for(Verdict verdict) {
  constexpr std::array words{"pass", "inconclusive", "FAILED", "OVER BUDGET", "REGRESSION"};
  return words.at(static_cast<std::size_t>(verdict));
}

std::string headline(const Gate& gate) {
  constexpr std::array outcomes{"passed", "inconclusive", "failed", "over budget", "regressed"};
  Row counts;
  for (const auto& [verdict, count] : counts_of(gate)) {
    counts.push_back(fmt::format("{} {}", count, outcomes.at(static_cast<std::size_t>(verdict))));
  }
  if (counts.empty()) counts.emplace_back("nothing judged");
  if (gate.form != "budgets") counts.push_back(fmt::format("at a threshold of {:g}%", gate.threshold * 100));
  return fmt::format("{}: {}", word_for(gate.verdict), fmt::join(counts, ", "));
}

/// A line, or nothing if the table begins with it anyway.
std::string worst_of(const Gate& gate) {
  const Judgement* worst = worst_slowdown_in(gate);
  if (worst == nullptr || worst == gate.cases.data()) return {};
  return fmt::format("{}: {} in the {} of {} ({})\n",
                     gate.form == "budgets" ? "Furthest past its limit" : "Worst slowdown",
                     format_change(worst->slowdown->value), figure_of(worst->metric).name,
                     printable(name_of(worst->key)), word_for(worst->verdict));
}

Row headings_of(const Gate& gate) {
  const bool budgets = gate.form == "budgets";
  return {"verdict",
          "case",
          "figure",
          budgets                  ? "limit"
          : gate.form == "history" ? "usual"
                                   : "baseline",
          budgets ? "measured" : "candidate",
          budgets ? "past limit" : "slowdown",
          "95% interval",
          "rounds",
          "runs",
          "own change",
          "relative",
          "to",
          "first bad",
          "remark"};
}

std::string interval_of(const Judgement& one) {
  if (!one.slowdown || !one.slowdown->interval) return {};
  return format_change(one.slowdown->interval->low) + " to " + format_change(one.slowdown->interval->high);
}

Row row_of(const Judgement& one) {
  const auto figure = [&](const std::optional<double>& value) {
    return value ? format_figure(one.metric, *value) : "";
  };
  Row row{word_for(one.verdict),
          name_of(one.key),
          std::string(figure_of(one.metric).name),
          figure(one.reference),
          figure(one.value),
          one.slowdown ? format_change(one.slowdown->value) : "",
          interval_of(one),
          one.rounds != 0 ? std::to_string(one.rounds) : "",
          one.runs != 0 ? std::to_string(one.runs) : "",
          one.own ? format_change(one.own->value) : "",
          one.relative ? format_change(one.relative->value) : "",
          one.baseline,
          one.step ? std::filesystem::path(one.step->first_bad.file).filename().string() : "",
          one.reason};
  for (std::string& cell : row) cell = fmt::format("{:.500}", printable(cell));
  return row;
}

/// Many cases that have no figure, all for one reason, share a row. Otherwise they would bury those that have one.
std::vector<Row> rows_of(const Gate& gate, std::span<const Judgement> cases) {
  constexpr std::size_t most_listed = 5;
  std::map<std::pair<Verdict, std::string>, std::vector<const Judgement*>> blanks;
  for (const Judgement& one : cases) {
    if (!one.value) blanks[{one.verdict, one.reason}].push_back(&one);
  }
  std::vector<Row> rows{headings_of(gate)};
  for (const Judgement& one : cases) {
    const std::vector<const Judgement*>& alike = blanks[{one.verdict, one.reason}];
    if (one.value || alike.size() <= most_listed) {
      rows.push_back(row_of(one));
    } else if (&one == alike.front()) {
      Row& row = rows.emplace_back(row_of({.verdict = one.verdict, .reason = one.reason}));
      std::set<std::string> vias;
      for (const Judgement* other : alike)
        vias.insert(printable(is_named(other->key) ? other->key.name : other->key.via));
      row[1] = fmt::format("{} cases", alike.size());
      row.back() += fmt::format(" ({:.500})", fmt::format("{}", fmt::join(vias, ", ")));
    }
  }
  return rows;
}

/// Character references, which no Markdown reads as markup, whether in a table or in HTML.
std::string escaped(const std::string& text) {
  constexpr std::string_view markup = "&<>\"\\`*_[]|~#@$";
  std::string plain;
  for (const char letter : printable(text)) {
    if (markup.find(letter) == std::string_view::npos) {
      plain += letter;
    } else {
      plain += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return plain;
}

std::string markdown_table(const Gate& gate, std::span<const Judgement> cases) {
  std::vector<Row> rows = rows_of(gate, cases);
  const std::size_t left_out = rows.size() - std::min(rows.size(), most_markdown_rows + 1);
  rows.resize(rows.size() - left_out);
  Row lines(rows.size(), "|");
  std::string rule = "|";
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    if (std::all_of(rows.begin() + 1, rows.end(), [&](const Row& row) { return row[column].empty(); })) continue;
    for (std::size_t row = 0; row < rows.size(); ++row) lines[row] += " " + escaped(rows[row][column]) + " |";
    rule += "---|";
  }
  lines.insert(lines.begin() + 1, rule);
  if (left_out != 0) lines.push_back(fmt::format("\nAnd {} more.", left_out));
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

junit::Test test_of(const Judgement& one) {
  junit::Test test{.group = one.key.via,
                   .name = name_of(one.key),
                   .outcome = junit::Outcome::failed,
                   .detail = word_for(one.verdict)};
  if (one.verdict == Verdict::pass) test.outcome = junit::Outcome::passed;
  if (one.verdict == Verdict::inconclusive) test.outcome = junit::Outcome::skipped;
  if (!one.metric.empty()) test.name += fmt::format(": {}", figure_of(one.metric).name);
  if (one.value && one.reference) {
    test.detail += fmt::format(": {} against {}", format_figure(one.metric, *one.value),
                               format_figure(one.metric, *one.reference));
  }
  if (one.slowdown) test.detail += ", " + format_change(one.slowdown->value);
  if (const std::string interval = interval_of(one); !interval.empty()) test.detail += " (" + interval + ")";
  if (one.own && one.relative) {
    test.detail += fmt::format("; its own figure {}, and relative to {} {}", format_change(one.own->value),
                               printable(one.baseline), format_change(one.relative->value));
  }
  if (!one.reason.empty()) test.detail += "; " + printable(one.reason);
  if (one.step)
    test.detail += printable(fmt::format("; first bad run: {}; last good run: {}", describe(one.step->first_bad),
                                         describe(one.step->last_good)));
  return test;
}

}  // namespace

std::vector<std::pair<Verdict, std::size_t>> counts_of(const Gate& gate) {
  std::map<Verdict, std::size_t, std::greater<>> counts;
  for (const Judgement& one : gate.cases) ++counts[one.verdict];
  return {counts.begin(), counts.end()};
}

const Judgement* worst_slowdown_in(const Gate& gate) {
  const auto slowdown = [](const Judgement& one) { return one.slowdown ? one.slowdown->value : 0; };
  const auto worst = std::ranges::max_element(gate.cases, {}, slowdown);
  return worst != gate.cases.end() && slowdown(*worst) > 1 ? &*worst : nullptr;
}

std::vector<std::string> steps_in(const Gate& gate) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Judgement*>> by_run;
  for (const Judgement& one : gate.cases) {
    if (one.step)
      by_run[{one.step->first_bad.time, one.step->first_bad.file, one.step->last_good.file}].push_back(&one);
  }
  std::vector<std::string> sentences;
  for (const auto& [run, cases] : by_run) {
    const BadStreak& step = *cases[0]->step;
    sentences.push_back(fmt::format(
        "First bad run: {}, for {}{}. The last good run is {}.", describe(step.first_bad), name_of(cases[0]->key),
        cases.size() > 1 ? fmt::format(" and {} more", cases.size() - 1) : "", describe(step.last_good)));
  }
  return sentences;
}

std::string to_text(const Gate& gate) {
  std::string text = headline(gate) + "\n" + worst_of(gate);
  for (const std::string& step : steps_in(gate)) text += printable(step) + "\n";
  if (!gate.cases.empty())
    text += "\n" + align(rows_of(gate, gate.cases), {"verdict", "case", "figure", "to", "first bad", "remark"});
  const Row& notes = gate.notes;
  if (!notes.empty()) text += '\n';
  for (const std::string& note : notes) text += "note: " + printable(note) + "\n";
  return text;
}

std::string to_markdown(const Gate& gate) {
  const auto first_pass = std::ranges::find(gate.cases, Verdict::pass, &Judgement::verdict);
  const std::span<const Judgement> troubled(gate.cases.begin(), first_pass);
  const std::span<const Judgement> passed(first_pass, gate.cases.end());
  std::string text = fmt::format("### Performance gate\n\n**{}**\n", headline(gate));
  if (const std::string worst = worst_of(gate); !worst.empty()) text += "\n" + escaped(worst) + "\n";
  for (const std::string& step : steps_in(gate)) text += "\n" + escaped(step) + "\n";
  if (!troubled.empty()) text += "\n" + markdown_table(gate, troubled);
  if (!passed.empty()) {
    text += fmt::format("\n<details><summary>{} passed</summary>\n\n{}\n</details>\n", passed.size(),
                        markdown_table(gate, passed));
  }
  const Row& notes = gate.notes;
  if (!notes.empty()) text += '\n';
  for (const std::string& note : std::span(notes).first(std::min(notes.size(), most_markdown_rows))) {
    text += fmt::format("- Note: {}\n", escaped(note));
  }
  if (notes.size() > most_markdown_rows) text += fmt::format("- And {} more.\n", notes.size() - most_markdown_rows);
  return markdown_checksum.added_to(text);
}

std::string to_junit(const Gate& gate) {
  std::vector<junit::Test> tests;
  std::map<std::string, int> uses;
  for (const Judgement& one : gate.cases) {
    junit::Test& test = tests.emplace_back(test_of(one));
    // A figure may have budgets as well as a baseline, and GitLab keeps only the first test of a name.
    if (const int use = ++uses[test.name]; use > 1) test.name += fmt::format(" ({})", use);
  }
  return junit::to_xml("hetbench gate", tests);
}

}  // namespace hetbench
