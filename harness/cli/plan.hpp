// The options that `run` and `gate` share, and the Plan that they make.
#pragma once

#include "cli/command.hpp"
#include "control/run.hpp"
#include "hosts/cluster.hpp"

namespace hetbench {

/// As typed. One that is empty was not given.
struct PlanOptions {
  /// `default_via` and `default_time` complete the help of the two options whose defaults depend on the command.
  std::vector<Option> declare(std::string_view default_via, std::string_view default_time);

  std::vector<std::string> suites, vias, sizes, cpus, devices;
  std::string memory, wait, rate, deadline, time, seed, profile, pairs, parallel;
  bool touch = false, no_touch = false;
  HostOptions hosts;
};

/// Throws UsageError. Without `vias`, the plan has every contender; with them, it has the floor too.
/// Between hosts it has only those that cross a network. Visits the hosts, and throws as `open_hosts` does.
Plan make_plan(const PlanOptions& options);

}  // namespace hetbench
