// A rank's monitor: the thread that measures only records, and other threads read the kernel's files and report.
#pragma once

#include <functional>
#include <memory>

#include "performance/monitor.hpp"

namespace hetbench {

struct MonitorSetup {
  int cpu = 0;                   ///< The rank's.
  std::vector<int> helper_cpus;  ///< For the monitor's own threads.
  bool helpers_intrude = false;  ///< Those are the ranks' CPUs, for want of any other.
  /// Called on every rank after each interval but the last. Rank 0's is given the outcomes of all.
  std::function<void(std::vector<Outcome>)> on_interval;
  std::function<void(const std::string& reason)> on_failure;
};

/// `site` must outlive it. If the suite throws between `begin` and `finish`, the monitor's threads may be waiting for
/// the other rank for ever, so it must then never be destroyed.
std::unique_ptr<Monitor> make_monitor(const Site& site, MonitorSetup setup);

}  // namespace hetbench
