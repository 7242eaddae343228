#include "results/table.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/advice.hpp"
#include "results/cpu_map.hpp"
#include "results/headline.hpp"
#include "results/ratio_text.hpp"
#include "results/spikes.hpp"

namespace hetbench {
namespace {

const std::vector<std::pair<std::string, std::string>> headings{{"bytes_per_second", "rate"},
                                                                {"overlap_share", "hidden"},
                                                                {"messages_per_second", "messages"},
                                                                {"sender_share", "sender"},
                                                                {"receiver_share", "receiver"},
                                                                {"p50_ns", "p50"},
                                                                {"p99_ns", "p99"},
                                                                {"p999_ns", "p99.9"},
                                                                {"max_ns", "max"},
                                                                {"round_p99_ns", "round p99"},
                                                                {"spikes", "spikes"},
                                                                {"best_pair_ns", "best pair"},
                                                                {"worst_pair_ns", "worst pair"},
                                                                {"reconnect_mean_ns", "reconnected"},
                                                                {"bulk_bytes_per_second", "beside"},
                                                                {"fairness_share", "fairness"},
                                                                {"slowest_share", "slowest"},
                                                                {"lost", "lost"},
                                                                {"lost_share", "of sent"}};

/// `other` is the contender that `one` is set against.
std::string ratio_to(const Case& one, const std::string& other, const Cases& group) {
  const auto found = std::ranges::find(group, other, &Case::via);
  const auto ratio = found == group.end() ? std::nullopt : headline_ratio(one, **found);
  return ratio ? format_ratio_of(one, **found, *ratio) : "";
}

Row row_of(const Case& one, const std::string& rank, const Cases& group) {
  const auto lateness = lateness_of(one);
  Row row{rank, one.via + (is_unreliable(one) ? " (unreliable)" : ""),
          lateness ? format_lateness(*lateness) : format_figure(one.metric, one.estimate.value),
          lateness ? "" : format_interval(one.metric, one.estimate)};
  for (const auto& [metric, heading] : headings) {
    const bool shown = one.metrics.contains(metric) && (lateness || (metric != one.metric && metric != "max_ns")) &&
                       (!metric.starts_with("lost") || one.metrics.at(metric) > 0);
    row.push_back(shown ? format_figure(metric, one.metrics.at(metric)) : "");
  }
  row.push_back(one.variant_ratio ? format_ratio(*one.variant_ratio) : "");
  row.push_back(ratio_to(one, one.floor, group));
  const std::string to_baseline = ratio_to(one, one.baseline, group);
  row.push_back(to_baseline.empty() ? "" : to_baseline + " " + one.baseline);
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

std::string title_of(const Case& one) {
  const auto lateness = lateness_of(one);
  std::string title = label_of(one);
  if (!lateness || title.find(",deadline=") != std::string::npos) return title;
  if (one.axis != "flow") title += " at " + format_figure("offered_per_second", lateness->offered_per_second);
  return title + ", late after " + format_figure("deadline_ns", lateness->deadline_ns);
}

/// Whether a reader who goes by the first figure alone would rank them otherwise.
bool out_of_order(const std::vector<Cases>& tiers) {
  Cases ranked;
  for (const Cases& tier : tiers) ranked.insert(ranked.end(), tier.begin(), tier.end());
  return !std::ranges::is_sorted(ranked, {}, [](const Case* one) {
    return lateness_of(*one) ? 0 : one->estimate.value * (one->lower_is_better() ? 1 : -1);
  });
}

std::string table_of(const Cases& group) {
  std::vector<Row> rows{{"#", "contender", "", "95% interval"}};
  const Case* measured = nullptr;
  Cases ranked;
  for (const Case* one : group) {
    if (!one->has_figures()) continue;
    measured = one;
    if (is_ranked(*one)) {
      ranked.push_back(one);
    } else {
      rows.push_back(row_of(*one, one->status == CaseStatus::ok ? "" : "FAILED", group));
    }
  }
  if (measured == nullptr) return label_of(*group.front()) + "\n" + absences(group, "  ") + '\n';

  const std::vector<Cases> tiers = tiers_of(ranked);
  std::size_t place = 1;
  for (const Cases& tier : tiers) {
    const std::string rank = (tier.size() > 1 ? "=" : "") + std::to_string(place);
    for (const Case* one : tier) rows.push_back(row_of(*one, rank, group));
    place += tier.size();
  }
  for (const auto& [metric, heading] : headings) {
    rows[0].push_back(heading);
    if (metric == measured->metric) rows[0][2] = heading;
  }
  if (lateness_of(*measured)) rows[0][2] = "late";
  rows[0].insert(rows[0].end(), {"vs one", "vs floor", "vs baseline"});
  return fmt::format(
      "{}: {} ({} rounds)\n{}{}{}\n", title_of(*measured), measured->spans, measured->rounds.size(),
      align(rows, {"contender", "vs baseline"}),
      out_of_order(tiers) ? "  Ranks and ratios go round by round, and so can disagree with the medians.\n" : "",
      absences(group, "  "));
}

std::string warnings_of(const Results& results) {
  std::map<std::string, std::array<Row, 2>> subjects;
  for (const Case& one : results.cases) {
    for (const std::string& warning : one.warnings) {
      auto& [labels, vias] = subjects[warning];
      if (std::ranges::count(labels, label_of(one)) == 0) labels.push_back(label_of(one));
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

std::string names_of(const std::vector<RunCase>& leaders) {
  Row names;
  for (const RunCase& one : leaders)
    names.push_back(one.contender + (is_unreliable(*one.measured) ? " (unreliable)" : ""));
  return fmt::format("{}", fmt::join(names, " or "));
}

/// The champions, and then each case in which they are not the ones to use.
std::string advice_at(const Champions& champions, const std::vector<Advice>& all) {
  const std::string names = fmt::format("{}", fmt::join(champions.contenders, " or "));
  Row lines;
  if (champions.comparisons != 0) {
    lines.push_back(fmt::format("{}, first or tied in {} of {}", names, champions.leads, champions.comparisons));
  } else if (!names.empty()) {
    lines.push_back(names + ", the only candidate");
  }
  for (const Advice& advice : all) {
    if (advice.locality != champions.locality) continue;
    const auto leads = [&](const std::string& contender) {
      return std::ranges::count(advice.leaders, contender, &RunCase::contender) != 0;
    };
    if (advice.all_late()) {
      const Lateness lateness = *lateness_of(advice.best());
      lines.push_back(fmt::format("nobody met the deadline of {} in {}; the least late was {}, with {}",
                                  format_figure("deadline_ns", lateness.deadline_ns), label_of(advice.best()),
                                  names_of({advice.leaders.front()}), format_lateness(lateness)));
    } else if (!std::ranges::all_of(champions.contenders, leads)) {
      lines.push_back(fmt::format("{} for {}", names_of(advice.leaders), label_of(advice.best())));
    }
  }
  const std::string plural = champions.locality + (champions.locality == "process" ? "es:" : "s:");
  return fmt::format("  between {:<10} {}\n", plural, fmt::join(lines, "\n" + std::string(21, ' ')));
}

std::string advice_on(const Results& results) {
  std::vector<RunCase> cases;
  std::set<std::string> waits;
  for (const Case& one : results.cases) {
    cases.push_back({0, one.via, &one});
    waits.insert(one.wait);
  }
  const std::vector<Advice> advice = advise(cases);
  if (advice.empty()) return {};
  const bool local = results.hosts.size() <= 1;
  const Case& any = advice.front().best();
  std::string text =
      fmt::format("What to use with {} memory, {} waiting and payloads {} (reliable delivery first{}):\n", any.memory,
                  fmt::join(waits, " or "), any.touch ? "touched" : "untouched", local ? "; networks on loopback" : "");
  const std::vector<Champions> champions = champions_of(advice);
  for (const Champions& one : champions) text += advice_at(one, advice);
  if (local && champions.front().locality == "host") {
    text += "  Only network transports could be ranked, so this is no advice for use within a host.\n";
  }
  if (!any.touch) text += "  Nobody wrote or read the payloads, which flatters shared memory at large sizes.\n";
  return text;
}

}  // namespace

std::string to_paths(const Cases& cases) {
  std::map<std::pair<std::string, std::string>, Row> adapters;
  bool left_loopback = false;
  for (const Case* one : cases) {
    if (one->adapters.empty()) continue;
    Row& all = adapters[{one->via, one->transport}];
    all.insert(all.end(), one->adapters.begin(), one->adapters.end());
    left_loopback = left_loopback || format_adapters(one->adapters) != "lo";
  }
  if (!left_loopback) return {};
  std::vector<Row> rows{{"contender", "transport", "adapter"}};
  for (const auto& [path, names] : adapters) rows.push_back({path.first, path.second, format_adapters(names)});
  return "What each contender used:\n" + align(rows, rows[0]) + '\n';
}

std::string to_table(const Results& results) {
  std::vector<Cases> groups;
  Cases left_out;
  Cases all;
  for (const Case& one : results.cases) {
    all.push_back(&one);
    if (skipped_throughout(one, results)) {
      left_out.push_back(&one);
      continue;
    }
    if (groups.empty() || label_of(one.key()) != label_of(groups.back().front()->key())) groups.emplace_back();
    groups.back().push_back(&one);
  }
  std::string text;
  for (const Cases& group : groups) {
    text += table_of(group) + spikes_table(group);
    for (const Case* one : group) text += cpu_map_table(*one);
  }
  if (!left_out.empty()) text += absences(left_out, "") + '\n';
  text += to_paths(all) + warnings_of(results);
  if (results.incomplete) text += "The run was interrupted, so these results are incomplete.\n\n";
  return text + advice_on(results);
}

}  // namespace hetbench
