#include "report/setups.hpp"

#include <numeric>
#include <set>

#include <fmt/format.h>

namespace hetbench::report {
namespace {

std::string origin_of(const StoredRun& run, const Case& one) {
  if (one.tool.empty() && (one.status != CaseStatus::ok || !one.rounds.empty())) return "";
  const std::string tool = one.tool.empty() ? "imported" : one.tool;
  return run.fact("host").empty() ? tool : tool + " on " + run.fact("host");
}

/// A run over several hosts is named by them, and not by the machine that controlled it.
std::string hosts_of(const StoredRun& run) {
  std::set<std::string> hosts;
  for (const Case& one : run.results.cases) {
    if (!one.source.empty()) hosts.insert({one.source, one.target});
  }
  if (hosts.empty()) return run.fact("host");
  if (hosts.size() <= 3) return fmt::format("{}", fmt::join(hosts, ", "));
  return fmt::format("{} hosts, {} to {}", hosts.size(), *hosts.begin(), *hosts.rbegin());
}

/// Gathers one setup. Cases must come in the order of their runs.
class Gatherer {
 public:
  explicit Gatherer(Conditions conditions) : setup_{std::move(conditions)} {}

  void count_run(std::size_t run) {
    if (setup_.runs.empty() || setup_.runs.back() != run) setup_.runs.push_back(run);
  }

  void add(std::size_t run, const Case& one, const std::string& origin) {
    CaseKey key = one.key();
    key.source = key.target = "";
    const auto [place, added] =
        places_.try_emplace({key, origin, origin.empty() ? "" : one.metric}, setup_.histories.size());
    if (added) setup_.histories.push_back({origin});
    std::vector<Figure>& figures = setup_.histories[place->second].figures;
    if (figures.empty() || figures.back().run != run) figures.push_back({run});
    if (figures.back().links.empty() || !one.source.empty()) figures.back().links.push_back(&one);
  }

  Setup finish() && {
    std::vector<std::string> suites{"latency", "throughput", "jitter"};
    for (History& history : setup_.histories) {
      for (Figure& figure : history.figures) {
        if (figure.links.size() > 1) figure.median = std::make_shared<const Case>(median_link(figure.links));
      }
      if (std::ranges::count(suites, history.newest().suite) == 0) suites.push_back(history.newest().suite);
    }
    std::ranges::stable_sort(setup_.histories, {}, [&](const History& history) {
      const Case& one = history.newest();
      return std::tuple(std::ranges::find(suites, one.suite), one.size, one.variant);
    });
    return std::move(setup_);
  }

 private:
  Setup setup_;
  std::map<std::tuple<CaseKey, std::string, std::string>, std::size_t> places_;
};

using Gatherers = std::map<Conditions, Gatherer>;

void gather_measured(Gatherers& gatherers, const StoredRun& run, std::size_t place) {
  const std::string hosts = hosts_of(run);
  const std::string cpus = run.cpus();
  for (const Case& one : run.results.cases) {
    if (!origin_of(run, one).empty()) continue;
    const Conditions conditions{hosts, cpus, one.memory, one.wait, one.touch, one.source != one.target};
    Gatherer& gatherer = gatherers.try_emplace(conditions, conditions).first->second;
    gatherer.count_run(place);
    gatherer.add(place, one, "");
  }
}

void gather_imported(Gatherers& gatherers, const StoredRun& run, std::size_t place) {
  for (const Case& one : run.results.cases) {
    const std::string origin = origin_of(run, one);
    if (origin.empty()) continue;
    const Conditions apart{.memory = one.memory, .wait = "unknown"};
    const auto takes_it = [&](const auto& gatherer) { return gatherer.first.memory == one.memory; };
    if (std::ranges::none_of(gatherers, takes_it)) gatherers.try_emplace(apart, apart);
    for (auto& [conditions, gatherer] : gatherers) {
      if (conditions == apart) gatherer.count_run(place);
      if (conditions.memory == one.memory) gatherer.add(place, one, origin);
    }
  }
}

/// Of at least one value.
double plain_median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void add_median_metrics(Case& median, const std::vector<const Case*>& links) {
  std::map<std::string, std::vector<double>> figures;
  for (const Case* link : links) {
    for (const auto& [name, figure] : link->metrics) figures[name].push_back(figure);
  }
  for (const auto& [name, values] : figures) {
    const bool counts = name == "late" || name == "lost" || name == "offered";
    median.metrics[name] = counts ? std::reduce(values.begin(), values.end()) : plain_median(values);
    if (name == "max_ns") median.metrics[name] = std::ranges::max(values);
  }
}

}  // namespace

std::vector<Setup> setups_of(const std::vector<StoredRun>& runs) {
  Gatherers gatherers;
  for (std::size_t run = 0; run < runs.size(); ++run) gather_measured(gatherers, runs[run], run);
  for (std::size_t run = 0; run < runs.size(); ++run) gather_imported(gatherers, runs[run], run);
  std::vector<Setup> setups;
  for (auto& [conditions, gatherer] : gatherers) setups.push_back(std::move(gatherer).finish());
  std::ranges::stable_sort(setups, std::greater(),
                           [](const Setup& setup) { return std::pair(setup.histories.size(), setup.runs.back()); });
  return setups;
}

Case median_link(const std::vector<const Case*>& links) {
  std::vector<const Case*> sound;
  std::ranges::copy_if(links, std::back_inserter(sound), [&](const Case* link) {
    return link->status == CaseStatus::ok && (sound.empty() || link->metric == sound.front()->metric);
  });
  if (sound.empty()) return *links.front();

  Case median = *sound.front();
  median.ratios.clear();
  median.floor.clear();
  median.samples = 0;
  Histogram samples;
  std::set<std::string> warnings;
  for (const Case* link : sound) {
    median.rounds.resize(std::min(median.rounds.size(), link->rounds.size()));
    median.samples += link->samples;
    samples.merge(link->histogram);
    warnings.insert(link->warnings.begin(), link->warnings.end());
  }
  if (sound.size() < links.size()) {
    warnings.insert(fmt::format("{} of {} links gave no figure", links.size() - sound.size(), links.size()));
  }
  median.histogram = samples.contents();
  median.warnings.assign(warnings.begin(), warnings.end());
  for (std::size_t round = 0; round < median.rounds.size(); ++round) {
    std::vector<double> figures;
    figures.reserve(sound.size());
    for (const Case* link : sound) figures.push_back(link->rounds[round]);
    median.rounds[round] = plain_median(figures);
  }
  add_median_metrics(median, sound);
  median.estimate = median.rounds.empty() ? Estimate{median.metrics[median.metric]} : median_of(median.rounds);
  median.metrics[median.metric] = median.estimate.value;
  return median;
}

bool same_subject(const Case& one, const Case& other) {
  return one.suite == other.suite && one.size == other.size && one.variant == other.variant;
}

}  // namespace hetbench::report
