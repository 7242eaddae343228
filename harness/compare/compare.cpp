#include "compare/compare.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/format.hpp"
#include "stats/between_runs.hpp"

namespace hetbench {
namespace {

struct Entry {
  const NamedResults* file;
  std::size_t number;  ///< Of the file, from 1.
  const Case* one;

  [[nodiscard]] bool measured() const { return one->status == CaseStatus::ok; }
};

std::string fact(const Entry& entry, const std::string& name) {
  const auto& context = entry.file->results.context;
  return context.contains(name) ? context.at(name) : "";
}

std::string statistic(const std::string& metric) {
  if (metric == "p50_ns") return "median";
  if (metric == "bytes_per_second") return "rate";
  std::string name = metric.substr(0, metric.rfind("_ns"));
  std::ranges::replace(name, '_', ' ');
  return name;
}

/// The figure to set side by side: the reference's own if both have it, and otherwise the entry's.
std::optional<std::string> shared_metric(const Case& one, const Case& reference) {
  if (one.metrics.contains(reference.metric)) return reference.metric;
  if (reference.metrics.contains(one.metric)) return one.metric;
  return {};
}

std::optional<Series> logarithms(const Case& one) {
  if (one.rounds.size() < fewest_rounds || std::ranges::min(one.rounds) <= 0) return {};
  Series series;
  for (const double figure : one.rounds) series.costs.push_back(std::log(figure));
  return series;
}

/// Cases of one run shared their rounds. Those of two runs did not, and their interval allows for that.
std::optional<Estimate> ratio_of(const Entry& entry, const Entry& reference) {
  const Case& one = *entry.one;
  const Case& other = *reference.one;
  const auto metric = shared_metric(one, other);
  if (!metric && !(one.lower_is_better() && other.lower_is_better())) return {};
  const bool by_rounds = one.metric == other.metric;
  if (by_rounds && entry.file == reference.file && one.tool.empty() && other.tool.empty() && !one.rounds.empty()) {
    return paired_ratio(one.rounds, other.rounds);
  }
  const double below = other.metrics.at(metric.value_or(other.metric));
  if (below <= 0) return {};
  Estimate ratio{one.metrics.at(metric.value_or(one.metric)) / below};
  const auto before = logarithms(other);
  const auto after = logarithms(one);
  if (by_rounds && before && after) {
    const Interval bounds = difference_between(*before, *after).bounds(interval_risk);
    ratio.interval = {std::exp(bounds.low), std::exp(bounds.high)};
  }
  return ratio;
}

std::string remarks_on(const Entry& entry, const Entry& reference) {
  const Case& one = *entry.one;
  const Case& other = *reference.one;
  Row unlike;
  const auto differ = [&](const std::string& own, const std::string& theirs, std::string_view what) {
    if (own != theirs) unlike.push_back(fmt::format("{} against {}{}", own, theirs, what));
  };
  const auto metric = shared_metric(one, other);
  if (!metric) differ(statistic(one.metric), statistic(other.metric), "");
  differ(one.wait, other.wait, " waiting");
  differ(one.memory, other.memory, " memory");
  if (one.touch != other.touch)
    unlike.emplace_back(one.touch ? "touched against untouched" : "untouched against touched");
  if (one.tool != other.tool) unlike.emplace_back("another tool");
  if (entry.file != reference.file) {
    if (fact(entry, "host").empty() || fact(reference, "host").empty()) {
      unlike.emplace_back("an unknown machine");
    } else if (fact(entry, "host") != fact(reference, "host") || fact(entry, "cpu") != fact(reference, "cpu")) {
      unlike.emplace_back("another machine");
    } else if (entry.file->results.pinning != reference.file->results.pinning) {
      unlike.emplace_back("other CPUs");
    }
  }
  Row remarks;
  if (metric && one.metric != other.metric) {
    remarks.push_back(fmt::format("ratio of {}s, not {} against {}", statistic(*metric), statistic(one.metric),
                                  statistic(other.metric)));
  }
  if (!unlike.empty()) remarks.push_back(fmt::format("not alike: {}", fmt::join(unlike, ", ")));
  return fmt::format("{}", fmt::join(remarks, "; "));
}

/// Every case of one suite, size and pair of hosts, in the order of the files.
class Group {
 public:
  void add(const Entry& entry, const std::string& against) {
    entries_.push_back(entry);
    if (!entry.measured()) return;
    const Case& one = *entry.one;
    if (against.empty()) earliest_.try_emplace(one.via, entry);
    if (against.empty() ? one.via == machine_floor : one.via != against) return;
    const bool better = default_ && default_->file == entry.file && default_->one->metric == one.metric &&
                        (one.estimate.value < default_->one->estimate.value) == one.lower_is_better();
    if (!default_ || better) default_ = entry;
  }

  [[nodiscard]] std::string table(bool several_files) const {
    std::vector<Row> rows{
        {"file", "contender", "", "figure", "95% interval", "ratio", "of ratio", "against", "remarks"}};
    for (const Entry& entry : entries_) {
      Row& row = rows.emplace_back(rows[0].size());
      const Case& one = *entry.one;
      if (several_files) row[0] = std::to_string(entry.number);
      row[1] = one.via;
      if (!entry.measured()) {
        row[8] = fmt::format("{}: {}", case_status_names.at(static_cast<std::size_t>(one.status)), one.reason);
        continue;
      }
      row[2] = statistic(one.metric);
      row[3] = format_figure(one.metric, one.estimate.value);
      row[4] = format_interval(one.metric, one.estimate);
      if (const Entry* reference = reference_of(entry)) relate(entry, *reference, row);
    }
    return align(rows, {"contender", "", "against", "remarks"});
  }

 private:
  [[nodiscard]] const Entry* reference_of(const Entry& entry) const {
    const auto same = earliest_.find(entry.one->via);
    if (same != earliest_.end() && same->second.file != entry.file) return &same->second;
    return default_ && default_->one != entry.one ? &*default_ : nullptr;
  }

  static void relate(const Entry& entry, const Entry& reference, Row& row) {
    if (const auto ratio = ratio_of(entry, reference)) {
      row[5] = ratio->interval ? format_ratio(*ratio) : three_digits(ratio->value) + "x";
      row[6] =
          ratio->interval ? three_digits(ratio->interval->low) + ".." + three_digits(ratio->interval->high) : "none";
    }
    row[7] = reference.one->via;
    if (entry.file != reference.file) row[7] += fmt::format(" in {}", reference.number);
    row[8] = remarks_on(entry, reference);
  }

  std::vector<Entry> entries_;
  std::map<std::string, Entry> earliest_;  ///< By contender.
  std::optional<Entry> default_;
};

std::string describe(const NamedResults& file, std::size_t number) {
  Row facts{file.name};
  for (const char* name : {"host", "cpu", "kernel", "commit", "time", "imported_from"}) {
    if (file.results.context.contains(name)) facts.push_back(file.results.context.at(name));
  }
  if (file.results.incomplete) facts.emplace_back("interrupted");
  return printable(fmt::format("{}: {}", number, fmt::join(facts, ", "))) + '\n';
}

}  // namespace

std::string side_by_side(const std::vector<NamedResults>& files, const std::string& against) {
  std::string text;
  std::map<CaseKey, Group> groups;
  std::map<std::string, std::set<std::size_t>> warnings;
  for (std::size_t number = 1; number <= files.size(); ++number) {
    const NamedResults& file = files[number - 1];
    text += describe(file, number);
    // The one link of a file is set beside any other file's.
    const bool many_links = file.results.hosts.size() > 2;
    for (const Case& one : file.results.cases) {
      const CaseKey key{.suite = one.suite,
                        .size = one.size,
                        .axis = one.axis,
                        .variant = one.variant,
                        .source = many_links ? one.source : "",
                        .target = many_links ? one.target : ""};
      groups[key].add({&file, number, &one}, against);
      for (const std::string& warning : one.warnings) warnings[warning].insert(number);
    }
  }
  for (const auto& [key, group] : groups) {
    const std::string hosts = key.source.empty() ? "" : printable(fmt::format(", {} to {}", key.source, key.target));
    text += fmt::format("\n{}{}\n{}", label_of(key), hosts, group.table(files.size() > 1));
  }
  text += "\nA ratio is the figure over the one that it is set against. With no interval, it may be noise.\n";
  for (const auto& [warning, numbers] : warnings) {
    text += fmt::format("warning: {} (file {})\n", printable(warning), fmt::join(numbers, ", "));
  }
  return text;
}

}  // namespace hetbench
