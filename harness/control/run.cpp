#include "control/run.hpp"

#include <algorithm>
#include <random>

#include "control/slices.hpp"
#include "control/team_cases.hpp"

namespace hetbench {
namespace {

/// A plan as the scheduler takes it: a team for each contender and build, and a group for each suite and size.
class Measurement {
 public:
  explicit Measurement(const Plan& plan) : plan_(plan), builds_(plan.comparison ? 2 : 1) {
    for (const Contender* contender : plan.contenders) add_teams(*contender);
    for (const SuiteInfo* suite : plan.suites) {
      if (runs_flows(suite)) {
        for (std::size_t flow = 1; flow <= plan.flows.size(); ++flow) add_group(*suite, slice_of_flows(plan), {flow});
        continue;
      }
      for (const std::size_t size : sizes_of(plan, *suite))
        add_group(*suite, slice_of(plan, *suite, size), suite->variants);
    }
  }

  Measured run(const Progress& progress) {
    measured_.signal = run_rounds({
        .groups = groups_,
        .pace = pace_of(plan_),
        .seed = plan_.seed,
        .wants_more = plan_.comparison ? plan_.comparison->wants_more : nullptr,
        .begin_epoch = [&](std::uint64_t seed) { start_teams(seed); },
        .end_epoch = [&] { std::ranges::for_each(teams_, &TeamCases::stop); },
        .progress = progress,
        .interim = plan_.interim,
        .so_far = [&] { return Results{.libraries = measured_.results.libraries, .cases = cases_of(builds_ - 1)}; },
    });
    for (std::size_t build = 0; build < builds_; ++build) {
      results_of(build).incomplete = measured_.signal != 0;
      results_of(build).cases = cases_of(build);
    }
    return std::move(measured_);
  }

 private:
  Results& results_of(std::size_t build) { return build + 1 == builds_ ? measured_.results : measured_.baseline; }

  void add_teams(const Contender& contender) {
    for (std::size_t build = 0; build < builds_; ++build) {
      std::vector<Placement> ranks = plan_.ranks;
      for (Placement& rank : ranks) {
        if (!plan_.comparison) break;
        if (!contender.is_users) rank.command.back() = plan_.comparison->programs.at(build);
        if (contender.is_users && contender.home.program.empty()) rank.worker = plan_.comparison->programs.at(build);
      }
      teams_.emplace_back(plan_, contender, std::move(ranks), results_of(build), path_);
    }
  }

  [[nodiscard]] bool is_mapped(const Contender& one) const {
    return one.name == machine_floor || one.is_users || std::ranges::count(plan_.mapped, one.name) != 0;
  }

  void add_group(const SuiteInfo& suite, Slice slice, const std::vector<std::size_t>& variants) {
    const bool has_long_slices = suite.shape == Shape::open_loop || maps_cpus(&suite);
    const bool sparse = has_long_slices && plan_.suites.size() > 1 && !plan_.comparison;
    Group& group = groups_.emplace_back(Group{.sparse = sparse});
    std::vector<const TeamCases::Member*>& members = members_.emplace_back();
    for (const std::size_t variant : variants) {
      slice.variant = variant;
      for (std::size_t team = 0; team < teams_.size(); ++team) {
        if (maps_cpus(&suite) && !is_mapped(*plan_.contenders[team / builds_])) continue;
        if (team % builds_ == 0) group.cases.emplace_back();
        TeamCases::Member& member = teams_[team].add(suite, slice);
        group.cases.back().push_back(&member);
        members.push_back(&member);
      }
    }
  }

  /// In a random order, so that no contender or build always gets the first pages.
  void start_teams(std::uint64_t seed) {
    std::vector<TeamCases*> order;
    order.reserve(teams_.size());
    for (TeamCases& team : teams_) order.push_back(&team);
    std::ranges::shuffle(order, std::mt19937_64(seed));
    std::ranges::for_each(order, &TeamCases::start);
  }

  [[nodiscard]] std::vector<Case> cases_of(std::size_t build) const {
    std::vector<Case> cases;
    for (const auto& members : members_) {
      const std::size_t first = cases.size();
      for (std::size_t at = build; at < members.size(); at += builds_) cases.push_back(members[at]->finish());
      relate(std::span(cases).subspan(first));
    }
    return cases;
  }

  const Plan& plan_;
  std::size_t builds_;
  Measured measured_;
  PathFindings path_;
  std::deque<TeamCases> teams_;  ///< By contender, and then by build.
  std::vector<Group> groups_;
  std::vector<std::vector<const TeamCases::Member*>> members_;  ///< Those of each group, with the builds in turn.
};

}  // namespace

Measured measure(const Plan& plan, const Progress& progress) { return Measurement(plan).run(progress); }

}  // namespace hetbench
