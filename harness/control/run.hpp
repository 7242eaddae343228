// A whole measurement: every case, in shuffled rounds.
#pragma once

#include <functional>

#include "control/team.hpp"
#include "performance/suite.hpp"
#include "rounds/scheduler.hpp"

namespace hetbench {

struct Cluster;

/// Two builds measured against each other.
struct Comparison {
  /// The baseline's hetbench and the candidate's. Each in turn replaces the last word of every `Placement::command`.
  /// Two builds of a user's worker go in `Placement::worker` instead.
  std::array<std::string, 2> programs;
  nanoseconds slice_time;
  WantsMore wants_more;
  bool judges_tails = false;  ///< Of `jitter`.
};

struct Plan {
  std::vector<const SuiteInfo*> suites;
  std::vector<const Contender*> contenders;
  bool contenders_required = false;  ///< One that is missing fails, and is not skipped.
  std::vector<std::size_t> sizes;    ///< Empty for each suite's own.
  std::string memory = "host";
  Wait wait = Wait::spin;
  bool wait_chosen = false;  ///< Otherwise ranks that must share CPUs wait adaptively.
  bool touch = false;
  std::optional<double> rate;
  nanoseconds deadline = std::chrono::microseconds(100);
  std::vector<Flow> flows;             ///< Of the `flows` suite.
  bool is_continuous = false;          ///< It then has one contender, and one case of `jitter`.
  nanoseconds spike_threshold{};       ///< For `jitter`; 0 for none.
  std::vector<PairLatency> cpu_pairs;  ///< For `cores`, which takes only
  std::vector<std::string> mapped;     ///< the floor, users' contenders and these.
  Scheduling scheduling;
  std::vector<std::string> load;  ///< Its kinds.
  std::optional<nanoseconds> time;
  std::uint64_t seed = 0;
  std::vector<Placement> ranks;
  /// Given the results so far after the first round, and then every few seconds. No slice runs until it returns.
  std::function<void(Results)> interim;
  std::vector<int> spare_cpus;  ///< For the suites that need more ranks than those, and for libraries' threads.
  bool oversubscribed = false;  ///< Some of the ranks share a core.
  std::shared_ptr<const Cluster> cluster;  ///< With one, `measure_all` fills in the ranks for each pair of its hosts.
  std::optional<Comparison> comparison;    ///< With one, every case is measured in both builds. It needs a `time`.
};

/// Every size that the plan measures, in any suite.
inline std::vector<std::size_t> sizes_of(const Plan& plan) {
  std::vector<std::size_t> sizes = plan.sizes;
  for (const SuiteInfo* suite : plan.suites) {
    if (plan.sizes.empty() || suite->fixed_size) sizes.insert(sizes.end(), suite->sizes.begin(), suite->sizes.end());
  }
  for (const Flow& flow : plan.flows) sizes.push_back(flow.size);
  return sizes;
}

inline protocol::Setup setup_of(const Plan& plan) {
  return {sizes_of(plan), plan.flows.size(), plan.spare_cpus, plan.scheduling};
}

inline bool runs_flows(const SuiteInfo* suite) { return suite->name == "flows"; }
inline bool runs_jitter(const SuiteInfo* suite) { return suite->name == "jitter"; }
inline bool maps_cpus(const SuiteInfo* suite) { return suite->cast == Cast::cpu_pairs; }

/// By the value of Wait.
inline const std::vector<std::string_view> wait_names{"spin", "sleep", "adaptive"};

/// Measures with the ranks of the plan as they are. Calls `progress` between slices, and never during one.
Measured measure(const Plan& plan, const Progress& progress);

}  // namespace hetbench
