#include "compare/compare.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "contenders/catalog.hpp"
#include "results/format.hpp"
#include "results/hardware.hpp"
#include "results/headline.hpp"
#include "results/named_case.hpp"
#include "results/ranking.hpp"
#include "results/ratio_text.hpp"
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

std::string metric_of(const Case& one) { return headline_of(one).metric; }

/// The figure to set side by side: the reference's own if both have it, and otherwise the entry's.
std::optional<std::string> shared_metric(const Case& one, const Case& reference) {
  if (std::string theirs = metric_of(reference); one.metrics.contains(theirs)) return theirs;
  if (std::string own = metric_of(one); reference.metrics.contains(own)) return own;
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
  const bool alike = metric_of(one) == metric_of(other);
  if (alike && entry.file == reference.file && one.tool.empty() && other.tool.empty() && !one.rounds.empty()) {
    return headline_ratio(one, other);
  }
  const double below = other.metrics.at(metric.value_or(metric_of(other)));
  if (below <= 0) return {};
  Estimate ratio{one.metrics.at(metric.value_or(metric_of(one))) / below};
  const auto before = logarithms(other);
  const auto after = logarithms(one);
  if (metric == one.metric && metric == other.metric && before && after) {
    const Interval bounds = difference_between(*before, *after).bounds(interval_risk);
    ratio.interval = {std::exp(bounds.low), std::exp(bounds.high)};
  }
  return ratio;
}

std::string remarks_on(const Entry& entry, const Entry& reference, const std::optional<Estimate>& ratio) {
  const Case& one = *entry.one;
  const Case& other = *reference.one;
  Row unlike;
  const auto differ = [&](const std::string& own, const std::string& theirs, std::string_view what) {
    if (own != theirs) unlike.push_back(fmt::format("{} against {}{}", own, theirs, what));
  };
  const auto metric = shared_metric(one, other);
  if (!metric) differ(statistic(metric_of(one)), statistic(metric_of(other)), "");
  differ(one.wait, other.wait, " waiting");
  differ(one.memory, other.memory, " memory");
  if (one.touch != other.touch)
    unlike.emplace_back(one.touch ? "touched against untouched" : "untouched against touched");
  if (one.tool != other.tool) unlike.emplace_back("another tool");
  if (is_named(one)) differ(fmt::format("'{}'", one.spans), fmt::format("'{}'", other.spans), "");
  if (one.suite == "flows" && fact(entry, "flows") != fact(reference, "flows")) unlike.emplace_back("other flows");
  if (entry.file != reference.file) {
    if (fact(entry, "host").empty() || fact(reference, "host").empty()) {
      unlike.emplace_back("an unknown machine");
    } else if (const std::string hardware = other_hardware(entry.file->results, reference.file->results);
               !hardware.empty()) {
      unlike.push_back(hardware);
    }
  }
  Row remarks;
  const auto lateness = lateness_of(one);
  if (const auto theirs = lateness_of(other); lateness && theirs) {
    if (!lateness->same_demand(*theirs)) {
      unlike.emplace_back("another rate or deadline");
    } else if (lateness->share() != theirs->share()) {
      remarks.emplace_back(lateness->share() < theirs->share() ? "better: late less often" : "worse: late more often");
    }
  }
  if (metric && metric_of(one) != metric_of(other)) {
    remarks.push_back(fmt::format("ratio of {}s, not {} against {}", statistic(*metric), statistic(metric_of(one)),
                                  statistic(metric_of(other))));
  } else if (const double below = headline_of(other).estimate.value; metric && ratio && below > 0) {
    const double of_figures = headline_of(one).estimate.value / below;
    if (surprises(ratio->value, of_figures)) {
      remarks.push_back(fmt::format("round by round, where the medians give {}x", three_digits(of_figures)));
    }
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
    const auto like_it = [&](const Case& first) {
      return lateness_of(first) ? lateness_of(one).has_value() : first.metric == one.metric;
    };
    if (!default_) default_ = entry;
    if (default_->file != entry.file || !like_it(*default_->one)) return;
    rivals_.push_back(&one);
  }

  /// Once all have been added.
  void choose_default() {
    if (default_) default_->one = tiers_of(rivals_).front().front();
  }

  /// Flows of two files may share only their place and size, and are then named by those.
  [[nodiscard]] std::string title(const CaseKey& key) const {
    std::set<std::string> labels;
    for (const Entry& entry : entries_) {
      if (entry.measured()) labels.insert(label_of(*entry.one));
    }
    return labels.size() == 1 ? *labels.begin() : label_of(key);
  }

  [[nodiscard]] std::string table(bool several_files) const {
    std::vector<Row> rows{{"file", "contender", "late", "", "figure", "95% interval", "p99", "max", "ratio",
                           "its interval", "against", "remarks"}};
    // Where there is a deadline, the worst case matters as much as the figure.
    const bool shows_tails = std::ranges::any_of(
        entries_, [](const Entry& entry) { return entry.one->suite == "jitter" || entry.one->suite == "flows"; });
    for (const Entry& entry : entries_) {
      Row& row = rows.emplace_back(rows[0].size());
      const Case& one = *entry.one;
      if (several_files) row[0] = std::to_string(entry.number);
      row[1] = one.via;
      if (!entry.measured()) {
        row.back() = fmt::format("{}: {}", case_status_names.at(static_cast<std::size_t>(one.status)), one.reason);
        continue;
      }
      if (is_unreliable(one)) row[1] += " (unreliable)";
      if (const auto lateness = lateness_of(one)) {
        row[2] =
            fmt::format("{} past {}", format_lateness(*lateness), format_figure("deadline_ns", lateness->deadline_ns));
      }
      const auto [metric, estimate] = headline_of(one);
      row[3] = statistic(metric);
      row[4] = format_figure(metric, estimate.value);
      row[5] = format_interval(metric, estimate);
      for (const auto& [column, tail] : {std::pair{6, "p99_ns"}, {7, "max_ns"}}) {
        if (shows_tails && tail != metric && one.metrics.contains(tail))
          row[column] = format_figure(tail, one.metrics.at(tail));
      }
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
    const auto ratio = ratio_of(entry, reference);
    if (ratio) {
      row[8] = ratio->interval ? format_ratio_of(*entry.one, *reference.one, *ratio) : three_digits(ratio->value) + "x";
      row[9] =
          ratio->interval ? three_digits(ratio->interval->low) + ".." + three_digits(ratio->interval->high) : "none";
    }
    row[10] = reference.one->via;
    if (entry.file != reference.file) row[10] += fmt::format(" in {}", reference.number);
    row[11] = remarks_on(entry, reference, ratio);
  }

  std::vector<Entry> entries_;
  std::map<std::string, Entry> earliest_;  ///< By contender.
  std::optional<Entry> default_;           ///< The best of `rivals_`,
  Cases rivals_;                           ///< which are of one file.
};

std::string describe(const NamedResults& file, std::size_t number) {
  Row facts{file.name};
  for (const char* name : {"host", "cpu", "kernel", "commit", "time", "imported_from"}) {
    if (file.results.context.contains(name)) facts.push_back(file.results.context.at(name));
  }
  if (const auto interfaces = interconnect_of(file.results).interfaces; !interfaces.empty()) {
    facts.push_back(fmt::format("over {}", fmt::join(interfaces, " and ")));
  }
  if (!file.results.labels.empty()) facts.push_back(format_labels(file.results.labels));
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
                        .target = many_links ? one.target : "",
                        .name = one.name};
      groups[key].add({&file, number, &one}, against);
      for (const std::string& warning : one.warnings) warnings[warning].insert(number);
    }
  }
  for (auto& [key, group] : groups) {
    group.choose_default();
    const std::string hosts = key.source.empty() ? "" : printable(fmt::format(", {} to {}", key.source, key.target));
    text += fmt::format("\n{}{}\n{}", group.title(key), hosts, group.table(files.size() > 1));
  }
  text += "\nA ratio is the figure over the one that it is set against. With no interval, it may be noise.\n";
  for (const auto& [warning, numbers] : warnings) {
    text += fmt::format("warning: {} (file {})\n", printable(warning), fmt::join(numbers, ", "));
  }
  return text;
}

}  // namespace hetbench
