#include <set>

#include <fmt/format.h>

#include "export/formats.hpp"
#include "export/setups.hpp"
#include "results/any_link.hpp"
#include "results/hardware.hpp"

namespace hetbench {
namespace {

using Row = std::vector<std::string>;

std::string text_cell(std::string_view text) {
  constexpr std::string_view formula_starts = "=+-@";
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula = first != std::string_view::npos && formula_starts.find(text[first]) != std::string_view::npos;
  std::string cell = formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  // Spreadsheets in some locales split at semicolons or tabs.
  return cell.find_first_of("\",;\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

void add_estimate(Row& row, const Estimate* estimate) {
  const bool bounded = estimate != nullptr && estimate->interval;
  row.push_back(estimate != nullptr ? fmt::to_string(estimate->value) : "");
  row.push_back(bounded ? fmt::to_string(estimate->interval->low) : "");
  row.push_back(bounded ? fmt::to_string(estimate->interval->high) : "");
}

constexpr std::string_view fixed_headings =
    "time,host,commit,cpus,suite,via,size,variant,memory,wait,touch,locality,source,target,tool,status,reason,warnings,"
    "metric,value,low,high,rounds,samples,baseline,baseline_ratio,baseline_low,baseline_high,floor,floor_ratio,"
    "floor_low,floor_high";

/// The localities at which the report of these runs advises a case of a run.
using Advised = std::map<std::pair<const StoredRun*, CaseKey>, Row>;

Advised advised_in(const std::vector<StoredRun>& runs) {
  Advised advised;
  for (const history::Setup& setup : history::setups_of(pointers_to(runs))) {
    for (const Advice& advice : history::advice_for(setup)) {
      if (advice.all_late()) continue;
      for (const RunCase& leader : advice.leaders) {
        advised[{&runs[leader.run], on_any_link(*leader.measured)}].push_back(advice.locality);
      }
    }
  }
  return advised;
}

Row row_of(const StoredRun& run, const Case& one, const std::set<std::string>& metrics) {
  Row row{run.fact("time"), run.fact("host"), run.fact("commit"),
          // With a comma, some spreadsheets would read a number.
          fmt::format("{}", fmt::join(run.results.pinning, " ")), one.suite, one.via, fmt::to_string(one.size),
          variant_name(one.axis, one.variant), one.memory, one.wait, fmt::to_string(one.touch), one.locality,
          one.source, one.target, one.tool, std::string(case_status_names.at(static_cast<std::size_t>(one.status))),
          one.reason, fmt::format("{}", fmt::join(one.warnings, "; ")), one.metric};
  add_estimate(row, one.status == CaseStatus::ok ? &one.estimate : nullptr);
  for (const std::uint64_t count : {std::uint64_t{one.rounds.size()}, one.samples}) {
    row.push_back(count == 0 ? "" : fmt::to_string(count));
  }
  for (const std::string& via : {one.baseline, one.floor}) {
    row.push_back(via);
    add_estimate(row, via.empty() ? nullptr : &one.ratios.at(via));
  }
  for (const std::string& metric : metrics) {
    row.push_back(one.metrics.contains(metric) ? fmt::to_string(one.metrics.at(metric)) : "");
  }
  // No figure is negative, so this leaves numbers as they are.
  for (std::string& cell : row) cell = text_cell(cell);
  return row;
}

/// The columns whose names or texts the user chose. Each heading and cell has its comma before it.
struct UserColumns {
  std::set<std::string> labels, counters;
  bool has_conditions = false;

  [[nodiscard]] std::string headings() const {
    std::string text = has_conditions ? ",name,conditions" : ",name";
    for (const std::string& key : labels) text += ',' + text_cell("label:" + key);
    for (const std::string& name : counters) text += ',' + text_cell("counter:" + name);
    return text;
  }

  [[nodiscard]] std::string cells(const StoredRun& run, const Case& one) const {
    const RunLabels& given = run.results.labels;
    std::string text = ',' + text_cell(one.name);
    if (has_conditions) text += ',' + text_cell(real_time_conditions(run.results));
    for (const std::string& key : labels) text += ',' + (given.contains(key) ? text_cell(given.at(key)) : "");
    // A counter may be negative, and is still a number.
    for (const std::string& name : counters)
      text += ',' + (one.counters.contains(name) ? fmt::to_string(one.counters.at(name)) : "");
    return text;
  }
};

}  // namespace

std::string to_csv(const std::vector<StoredRun>& runs) {
  std::set<std::string> metrics;
  UserColumns user;
  for (const StoredRun& run : runs) {
    user.has_conditions = user.has_conditions || !real_time_conditions(run.results).empty();
    for (const auto& [key, value] : run.results.labels) user.labels.insert(key);
    for (const Case& one : run.results.cases) {
      for (const auto& [name, figure] : one.metrics) metrics.insert(name);
      for (const auto& [name, count] : one.counters) user.counters.insert(name);
    }
  }
  std::string text(fixed_headings);
  for (const std::string& metric : metrics) text += ',' + text_cell(metric);
  text += ",rank,advised" + user.headings() + "\r\n";
  Advised advised = advised_in(runs);
  for (const StoredRun& run : runs) {
    const std::map<const Case*, std::size_t> ranks = ranks_in(run.results);
    for (const Case& one : run.results.cases) {
      text +=
          fmt::format("{},{},{}{}\r\n", fmt::join(row_of(run, one, metrics), ","),
                      ranks.contains(&one) ? fmt::to_string(ranks.at(&one)) : "",
                      fmt::join(is_ranked(one) ? advised[{&run, on_any_link(one)}] : Row{}, " "), user.cells(run, one));
    }
  }
  return text;
}

}  // namespace hetbench
