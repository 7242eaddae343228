#include "results/table.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/ranking.hpp"

namespace hetbench {
namespace {

std::string label(const Case& one) { return label_of(one.key()); }

const std::vector<std::pair<std::string, std::string>> headings{{"bytes_per_second", "rate"},
                                                                {"overlap_share", "hidden"},
                                                                {"messages_per_second", "messages"},
                                                                {"sender_share", "sender"},
                                                                {"receiver_share", "receiver"},
                                                                {"round_p99_ns", "round p99"},
                                                                {"p50_ns", "p50"},
                                                                {"p99_ns", "p99"},
                                                                {"p999_ns", "p99.9"},
                                                                {"max_ns", "max"},
                                                                {"reconnect_mean_ns", "reconnected"},
                                                                {"bulk_bytes_per_second", "beside"},
                                                                {"fairness_share", "fairness"},
                                                                {"slowest_share", "slowest"},
                                                                {"late", "late"},
                                                                {"lost", "lost"},
                                                                {"lost_share", "of sent"}};

Row row_of(const Case& one, const std::string& rank) {
  Row row{rank, one.via, format_figure(one.metric, one.estimate.value), format_interval(one.metric, one.estimate)};
  for (const auto& [metric, heading] : headings) {
    const bool shown = metric != one.metric && one.metrics.contains(metric) &&
                       (metric != "max_ns" || one.metrics.contains("late")) &&
                       (!metric.starts_with("lost") || one.metrics.at(metric) > 0);
    row.push_back(shown ? format_figure(metric, one.metrics.at(metric)) : "");
  }
  row.push_back(one.variant_ratio ? format_ratio(*one.variant_ratio) : "");
  row.push_back(one.floor.empty() ? "" : format_ratio(one.ratios.at(one.floor)));
  row.push_back(one.baseline.empty() ? "" : format_ratio(one.ratios.at(one.baseline)) + " " + one.baseline);
  return row;
}

/// A line for each reason, with the contenders that it kept out.
std::string absences(const Cases& cases, std::string_view indent) {
  std::map<std::pair<CaseStatus, std::string>, Row> absent;
  for (const Case* one : cases) {
    if (one->status == CaseStatus::ok) continue;
    Row& vias = absent[{one->status, one->reason}];
    if (std::ranges::count(vias, one->via) == 0) vias.push_back(one->via);
  }
  std::string text;
  for (const auto& [why, vias] : absent) {
    text += fmt::format("{}{} {}: {}\n", indent, why.first == CaseStatus::failed ? "FAILED" : "skipped",
                        fmt::join(vias, ", "), why.second);
  }
  return text;
}

/// Whether its contender was skipped in every case, for the same reason. That is said once, and not in every table.
bool skipped_throughout(const Case& one, const Results& results) {
  return std::ranges::all_of(results.cases, [&](const Case& other) {
    return other.via != one.via || (other.status == CaseStatus::skipped && other.reason == one.reason);
  });
}

std::string table_of(const Cases& group) {
  std::vector<Row> rows{{"#", "contender", "", "95% interval"}};
  const Case* measured = nullptr;
  for (const Case* one : group) {
    if (one->status == CaseStatus::ok) measured = one;
    if (one->status == CaseStatus::ok && one->via == machine_floor) rows.push_back(row_of(*one, ""));
  }
  std::size_t place = 1;
  for (const Cases& tier : tiers_of(ranked_among(group, {}))) {
    for (const Case* one : tier) rows.push_back(row_of(*one, (tier.size() > 1 ? "=" : "") + std::to_string(place)));
    place += tier.size();
  }
  std::string text = label(*group.front()) + "\n";
  if (measured != nullptr) {
    for (const auto& [metric, heading] : headings) {
      rows[0].push_back(heading);
      if (metric == measured->metric) rows[0][2] = heading;
    }
    rows[0].insert(rows[0].end(), {"vs one", "vs floor", "vs baseline"});
    const auto rate = measured->metrics.find("offered_per_second");
    text = fmt::format("{}{}: {} ({} rounds)\n{}", label(*measured),
                       rate == measured->metrics.end() ? "" : " at " + format_figure(rate->first, rate->second),
                       measured->spans, measured->rounds.size(), align(rows, {"contender", "vs baseline"}));
  }
  return text + absences(group, "  ") + '\n';
}

std::string warnings_of(const Results& results) {
  std::map<std::string, std::array<Row, 2>> subjects;
  for (const Case& one : results.cases) {
    for (const std::string& warning : one.warnings) {
      auto& [labels, vias] = subjects[warning];
      if (std::ranges::count(labels, label(one)) == 0) labels.push_back(label(one));
      if (std::ranges::count(vias, one.via) == 0) vias.push_back(one.via);
    }
  }
  std::string text;
  for (const auto& [warning, subject] : subjects) {
    const auto& [labels, vias] = subject;
    text += fmt::format(
        "warning: {} ({}{})\n", warning,
        labels.size() > 3 ? fmt::format("{} tables", labels.size()) : fmt::format("{}", fmt::join(labels, "; ")),
        vias.size() > 3 ? "" : fmt::format(": {}", fmt::join(vias, ", ")));
  }
  return text.empty() ? text : text + '\n';
}

/// Whoever is in the first tier most often, and where it is not. A contender for a wider locality may serve too, but
/// with none for the first of `localities` there is nothing to go by.
std::string advice(const std::vector<Cases>& groups, const char* where, const std::vector<std::string>& localities) {
  if (std::ranges::all_of(groups, [&](const Cases& group) { return ranked_among(group, {localities[0]}).empty(); })) {
    return {};
  }
  std::set<std::string> entrants;
  std::map<std::string, std::size_t> wins;
  std::vector<Cases> leaders;
  for (const Cases& group : groups) {
    const Cases candidates = advisable_among(group, localities);
    for (const Case* one : candidates) entrants.insert(one->via);
    const std::vector<Cases> tiers = tiers_of(candidates);
    if (tiers.empty()) continue;
    leaders.push_back(tiers.front());
    for (const Case* one : tiers.front()) ++wins[one->via];
  }
  if (wins.empty()) return {};
  if (entrants.size() == 1) return fmt::format("  between {:<10} {}, the only candidate\n", where, *entrants.begin());
  const std::size_t most = std::ranges::max_element(wins, {}, [](const auto& win) { return win.second; })->second;
  Row best;
  for (const auto& [via, count] : wins) {
    if (count == most) best.push_back(via);
  }
  std::string text = fmt::format("  between {:<10} {}, first or tied in {} of {}", where, fmt::join(best, " or "), most,
                                 leaders.size());
  for (const Cases& tier : leaders) {
    if (std::ranges::none_of(tier, [&](const Case* one) { return std::ranges::count(best, one->via) != 0; })) {
      text += fmt::format("\n{:21}{} for {}", "", tier.front()->via, label(*tier.front()));
    }
  }
  return text + '\n';
}

}  // namespace

std::string to_table(const Results& results) {
  std::vector<Cases> groups;
  Cases left_out;
  for (const Case& one : results.cases) {
    if (skipped_throughout(one, results)) {
      left_out.push_back(&one);
      continue;
    }
    if (groups.empty() || label(one) != label(*groups.back().front())) groups.emplace_back();
    groups.back().push_back(&one);
  }
  std::string text;
  for (const Cases& group : groups) text += table_of(group);
  if (!left_out.empty()) text += absences(left_out, "") + '\n';
  text += warnings_of(results);
  if (results.incomplete) text += "The run was interrupted, so these results are incomplete.\n\n";
  const std::string choices = advice(groups, "threads:", {"thread", "process", "host"}) +
                              advice(groups, "processes:", {"process", "host"}) +
                              advice(groups, "devices:", {"device", "host"}) + advice(groups, "hosts:", {"host"});
  if (choices.empty()) return text;
  return text + fmt::format("What to use, of those measured (reliable delivery first{}):\n{}",
                            results.hosts.size() > 1 ? "" : "; networks on loopback", choices);
}

}  // namespace hetbench
