#include "report/setups.hpp"

#include <set>

#include <fmt/format.h>

#include "report/links.hpp"
#include "results/any_link.hpp"

namespace hetbench::report {
namespace {

std::string origin_of(const StoredRun& run, const Case& one) {
  if (one.tool.empty() && (one.status != CaseStatus::ok || !one.rounds.empty())) return "";
  const std::string tool = one.tool.empty() ? "imported" : one.tool;
  return run.fact("host").empty() ? tool : tool + " on " + run.fact("host");
}

/// Those that a run was sent to; none if it was local.
std::set<std::string> hosts_of(const Results& results) {
  std::set<std::string> hosts;
  for (const auto& [name, facts] : results.hosts) hosts.insert(name);
  for (const Case& one : results.cases) {
    if (!one.source.empty()) hosts.insert({one.source, one.target});
  }
  return hosts;
}

std::string name_of(const std::set<std::string>& hosts) {
  if (hosts.size() <= 3) return fmt::format("{}", fmt::join(hosts, ", "));
  return fmt::format("{} and {} other hosts", *hosts.begin(), hosts.size() - 1);
}

/// Gathers one setup. Cases must come in the order of their runs.
class Gatherer {
 public:
  explicit Gatherer(Conditions conditions) : setup_{std::move(conditions)} {}

  void count_run(std::size_t run) {
    if (setup_.runs.empty() || setup_.runs.back() != run) setup_.runs.push_back(run);
  }

  void add(std::size_t run, const Case& one, const std::string& origin) {
    const auto [place, added] =
        places_.try_emplace({on_any_link(one), origin, origin.empty() ? "" : one.metric}, setup_.histories.size());
    if (added) setup_.histories.push_back({origin});
    std::vector<Figure>& figures = setup_.histories[place->second].figures;
    if (figures.empty() || figures.back().run != run) figures.push_back({run});
    if (figures.back().links.empty() || !one.source.empty()) figures.back().links.push_back(&one);
  }

  Setup finish() && {
    std::vector<std::string> suites{"latency", "throughput", "jitter"};
    add_median_links(setup_.histories);
    for (const History& history : setup_.histories) {
      if (std::ranges::count(suites, history.newest().suite) == 0) suites.push_back(history.newest().suite);
    }
    std::ranges::sort(setup_.histories, {}, [&](const History& history) {
      const Case& one = history.newest();
      const Figure& first = history.figures.front();
      return std::tuple(std::ranges::find(suites, one.suite), one.size, one.variant, !history.imported.empty(),
                        first.run, first.links.front());
    });
    return std::move(setup_);
  }

 private:
  Setup setup_;
  std::map<std::tuple<CaseKey, std::string, std::string>, std::size_t> places_;
};

using Gatherers = std::map<Conditions, Gatherer>;

void gather_measured(Gatherers& gatherers, const StoredRun& run, std::size_t place) {
  const std::set<std::string> hosts = hosts_of(run.results);
  const std::string where = hosts.empty() ? run.fact("host") : name_of(hosts);
  const std::string cpus = run.cpus();
  for (const Case& one : run.results.cases) {
    if (!origin_of(run, one).empty()) continue;
    const Conditions conditions{where, cpus, one.memory, one.wait, one.touch, hosts.size() > 1};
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

}  // namespace

std::vector<Setup> setups_of(const std::vector<StoredRun>& runs) {
  Gatherers gatherers;
  for (std::size_t run = 0; run < runs.size(); ++run) gather_measured(gatherers, runs[run], run);
  for (std::size_t run = 0; run < runs.size(); ++run) gather_imported(gatherers, runs[run], run);
  std::vector<Setup> setups;
  for (auto& [conditions, gatherer] : gatherers) setups.push_back(std::move(gatherer).finish());
  std::ranges::sort(setups, std::greater(), [](const Setup& setup) {
    return std::tuple(setup.histories.size(), setup.runs.back(), setup.conditions);
  });
  return setups;
}

bool same_subject(const Case& one, const Case& other) {
  return one.suite == other.suite && one.size == other.size && one.variant == other.variant;
}

}  // namespace hetbench::report
