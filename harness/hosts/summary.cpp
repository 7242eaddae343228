#include "hosts/summary.hpp"

#include <fmt/format.h>

#include "results/any_link.hpp"
#include "results/headline.hpp"
#include "results/ranking.hpp"
#include "results/table.hpp"

namespace hetbench {
namespace {

Row row_of(std::vector<const Case*> group) {
  const Case& any = *group.front();
  const auto failed = std::ranges::count(group, CaseStatus::failed, &Case::status);
  std::erase_if(group, [](const Case* one) { return one->status != CaseStatus::ok; });
  Row row{label_of(any.key()), any.via, std::to_string(group.size()), failed == 0 ? "" : std::to_string(failed)};
  if (group.empty()) return {};
  std::ranges::sort(group, {}, standing_of);
  for (const Case* one : {group.front(), group[group.size() / 2], group.back()}) {
    const auto lateness = lateness_of(*one);
    row.push_back(lateness ? format_lateness(*lateness) + " late" : format_figure(one->metric, one->estimate.value));
  }
  double loss = 0;
  for (const Case* one : group)
    loss = std::max(loss, one->metrics.contains("lost_share") ? one->metrics.at("lost_share") : 0);
  row.push_back(loss > 0 ? format_figure("lost_share", loss) : "");
  return row;
}

std::string verdict_of(const Results& results) {
  if (results.outliers.empty()) return results.incomplete ? "" : "No link or host stands out.\n";
  std::string text;
  for (const Outlier& one : results.outliers) {
    text +=
        printable(one.target.empty() ? fmt::format("Outlying host {}: {}", one.source, one.reason)
                                     : fmt::format("Outlying link {} - {}: {}", one.source, one.target, one.reason)) +
        '\n';
  }
  return text;
}

}  // namespace

std::string to_link_summary(const Results& results) {
  std::map<CaseKey, std::vector<const Case*>> groups;
  std::map<std::string, std::size_t> remarks;
  std::vector<const Case*> on_links;
  Results many_ranks{.incomplete = results.incomplete, .hosts = results.hosts};
  for (const Case& one : results.cases) {
    if (one.source.empty()) {
      many_ranks.cases.push_back(one);
      continue;
    }
    groups[on_any_link(one)].push_back(&one);
    on_links.push_back(&one);
    for (const std::string& warning : one.warnings) ++remarks["warning: " + warning];
    if (one.status == CaseStatus::ok) continue;
    ++remarks[fmt::format("{} {}: {}", one.status == CaseStatus::failed ? "FAILED" : "skipped", one.via, one.reason)];
  }
  std::vector<Row> rows{{"case", "contender", "links", "failed", "best", "median", "worst", "most lost"}};
  for (const auto& [key, group] : groups) {
    if (Row row = row_of(group); !row.empty()) rows.push_back(std::move(row));
  }
  std::string text = rows.size() > 1 ? align(rows, {"case", "contender"}) + '\n' : "";
  text += to_paths(on_links);
  constexpr std::size_t most_remarks = 30;
  std::size_t shown = 0;
  for (const auto& [remark, count] : remarks) {
    if (++shown <= most_remarks) text += fmt::format("{} ({} of the cases)\n", printable(remark), count);
  }
  if (shown > most_remarks) text += fmt::format("and {} more such lines, which --out keeps\n", shown - most_remarks);
  return text + (remarks.empty() ? "" : "\n") + to_table(many_ranks) + (groups.empty() ? "" : verdict_of(results));
}

}  // namespace hetbench
