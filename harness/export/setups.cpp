#include "export/setups.hpp"

#include <set>

#include <fmt/format.h>

#include "export/links.hpp"
#include "results/any_link.hpp"
#include "results/hardware.hpp"
#include "results/named_case.hpp"

namespace hetbench::history {
namespace {

std::string origin_of(const StoredRun& run, const Case& one) {
  if (is_named(one)) return "";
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

bool is_skipped(const Figure& figure) {
  return std::ranges::all_of(figure.links, [](const Case* link) { return link->status == CaseStatus::skipped; });
}

bool has_failed(const Figure& figure) {
  return std::ranges::count(figure.links, CaseStatus::failed, &Case::status) != 0;
}

bool has_enough_rounds(const Figure& figure) {
  return !is_skipped(figure) && std::ranges::none_of(figure.links, [](const Case* link) {
    return link->status == CaseStatus::ok && link->rounds.size() < fewest_rounds;
  });
}

/// An interrupted run may skip a case, or give it too few rounds. As in the advice, neither says anything against the
/// figure of an earlier run, while a failure does.
void pass_over_unfinished(History& history) {
  std::vector<Figure>& figures = history.figures;
  while (figures.size() > 1 && is_skipped(figures.back())) figures.pop_back();
  if (!history.imported.empty() || is_named(history.newest())) return;
  const auto settled = std::find_if(figures.rbegin(), figures.rend(), [](const Figure& figure) {
    return has_failed(figure) || has_enough_rounds(figure);
  });
  if (settled != figures.rend() && std::ranges::count(settled->links, CaseStatus::ok, &Case::status) != 0) {
    figures.erase(settled.base(), figures.end());
  }
}

/// Gathers one setup. Cases must come in the order of their runs.
class Gatherer {
 public:
  explicit Gatherer(Conditions conditions) : setup_{std::move(conditions)} {}

  void count_run(std::size_t run, const Interconnect& interconnect) {
    if (interconnects_.try_emplace(run, interconnect).second) setup_.runs.push_back(run);
  }

  void add(std::size_t run, const Case& one, const std::string& origin) {
    const bool imported = !origin.empty();
    const auto [place, added] = places_.try_emplace(
        {on_any_link(one), origin, imported ? one.metric : "", imported ? Interconnect{} : interconnects_.at(run)},
        setup_.histories.size());
    if (added) setup_.histories.push_back({.imported = origin});
    std::vector<Figure>& figures = setup_.histories[place->second].figures;
    if (figures.empty() || figures.back().run != run) figures.push_back({run});
    if (figures.back().links.empty() || !one.source.empty()) figures.back().links.push_back(&one);
  }

  Setup finish() && {
    std::vector<std::string> suites{"latency", "throughput", "jitter"};
    name_links();
    for (History& history : setup_.histories) pass_over_unfinished(history);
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
  /// Runs between the same hosts over different networks stand side by side, each under the name of its network.
  void name_links() {
    std::map<std::set<std::string>, std::set<Interconnect>> by_interfaces;
    for (const auto& [run, one] : interconnects_) by_interfaces[one.interfaces].insert(one);
    for (History& history : setup_.histories) {
      if (!history.imported.empty()) continue;
      const Interconnect& own = interconnects_.at(history.figures.front().run);
      const bool ambiguous = by_interfaces.at(own.interfaces).size() > 1;
      if (!ambiguous && by_interfaces.size() == 1) continue;
      history.link = fmt::format("{}", fmt::join(own.interfaces, ", "));
      if (ambiguous) history.link += fmt::format(" ({})", fmt::join(own.subnets, ", "));
    }
  }

  Setup setup_;
  std::map<std::size_t, Interconnect> interconnects_;  ///< By run.
  std::map<std::tuple<CaseKey, std::string, std::string, Interconnect>, std::size_t> places_;
};

using Gatherers = std::map<Conditions, Gatherer>;

void gather_measured(Gatherers& gatherers, const StoredRun& run, std::size_t place) {
  const std::set<std::string> hosts = hosts_of(run.results);
  const std::string where = hosts.empty() ? run.fact("host") : name_of(hosts);
  const std::string processor = run.fact("cpu");
  const std::string cpus = run.cpus() + (run.fact("flows").empty() ? "" : " with flows " + run.fact("flows"));
  const Interconnect interconnect = interconnect_of(run.results);
  for (const Case& one : run.results.cases) {
    if (!origin_of(run, one).empty()) continue;
    // A program's gate names the processor and its CPUs, and its own JSON does not. Both belong in one trend.
    const Conditions conditions =
        is_named(one) ? Conditions{.host = where, .memory = one.memory, .wait = one.wait, .programs = true}
                      : Conditions{where, processor, cpus, one.memory, one.wait, one.touch, hosts.size() > 1};
    Gatherer& gatherer = gatherers.try_emplace(conditions, conditions).first->second;
    gatherer.count_run(place, interconnect);
    gatherer.add(place, one, "");
  }
}

void gather_imported(Gatherers& gatherers, const StoredRun& run, std::size_t place) {
  for (const Case& one : run.results.cases) {
    const std::string origin = origin_of(run, one);
    if (origin.empty()) continue;
    const Conditions apart{.memory = one.memory, .wait = "unknown"};
    const auto takes_it = [&](const auto& gatherer) {
      return gatherer.first.memory == one.memory && !gatherer.first.programs;
    };
    if (std::ranges::none_of(gatherers, takes_it)) gatherers.try_emplace(apart, apart);
    for (auto& [conditions, gatherer] : gatherers) {
      if (conditions == apart) gatherer.count_run(place, {});
      if (conditions.memory == one.memory && !conditions.programs) gatherer.add(place, one, origin);
    }
  }
}

}  // namespace

std::vector<Setup> setups_of(const std::vector<const StoredRun*>& runs) {
  Gatherers gatherers;
  for (std::size_t run = 0; run < runs.size(); ++run) gather_measured(gatherers, *runs[run], run);
  for (std::size_t run = 0; run < runs.size(); ++run) gather_imported(gatherers, *runs[run], run);
  std::vector<Setup> setups;
  for (auto& [conditions, gatherer] : gatherers) setups.push_back(std::move(gatherer).finish());
  std::ranges::sort(setups, std::greater(), [](const Setup& setup) {
    return std::tuple(setup.histories.size(), setup.runs.back(), setup.conditions);
  });
  return setups;
}

std::vector<Advice> advice_for(const Setup& setup) {
  std::vector<RunCase> cases;
  for (const History& history : setup.histories) {
    if (!history.imported.empty()) continue;
    for (const Figure& figure : history.figures) cases.push_back({figure.run, history.contender(), &figure.shown()});
  }
  return advise(cases);
}

bool same_subject(const Case& one, const Case& other) {
  return one.suite == other.suite && one.size == other.size && one.variant == other.variant && one.name == other.name;
}

}  // namespace hetbench::history
