// The options that the measuring commands share, and the Plan that they make.
#pragma once

#include <limits>

#include "commands/given_options.hpp"
#include "commands/labels.hpp"
#include "control/run.hpp"
#include "hosts/cluster.hpp"
#include "profile/profile.hpp"

namespace hetbench {

/// One that is empty was given neither on the command line nor by the profile.
struct PlanOptions {
  static constexpr std::size_t every_pair = std::numeric_limits<std::size_t>::max();

  /// These stay as typed, since stored runs may hold names that this build cannot measure.
  std::vector<std::string> suites, vias;
  std::string memory;
  std::vector<std::string> workers;  ///< The paths of --contender.

  std::vector<std::size_t> sizes;
  std::vector<std::uint64_t> cpus;
  std::vector<std::string> devices;
  std::optional<Wait> wait;
  std::optional<double> rate;
  std::optional<nanoseconds> deadline, time, spikes;
  std::vector<Flow> flows;
  Scheduling scheduling;
  std::vector<std::string> load;  ///< Its kinds, each once and in order.
  std::optional<std::uint64_t> seed;
  std::optional<std::size_t> pairs, parallel;
  bool touch = false, no_touch = false, continuous = false;
  HostOptions hosts;

  Profile profile;  ///< Empty without --profile.
  LabelOptions labels;
  GivenOptions given;

  /// Adds the profile's name, and the user's commit and labels, to the context.
  void sign(Results& results) const {
    profile.sign(results);
    labels.apply_to(results);
  }
};

/// Throws UsageError. Without `vias`, the plan has every contender; with them, it has the floor too.
/// Between hosts it has only those that cross a network. Logs in to the hosts, and throws as `open_hosts` does.
Plan make_plan(const PlanOptions& options);

/// Whether --cpus is the CPUs to map, and not those of the two sides.
inline bool lists_cpus_to_map(const Plan& plan, const PlanOptions& options) {
  return options.given.has("--cpus") && std::ranges::all_of(plan.suites, maps_cpus);
}

/// Those on which a load is to run.
std::vector<Placement> places_of(const Plan& plan);

/// Throws UsageError unless this process may run on `cpu`.
int checked_cpu(std::uint64_t cpu);

}  // namespace hetbench
