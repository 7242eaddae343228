// The hosts of a run, and what each has said of itself.
#pragma once

#include "base/errors.hpp"
#include "control/remote.hpp"
#include "worker/protocol.hpp"

namespace hetbench {

/// As typed. One that is empty was not given.
struct HostOptions {
  std::vector<std::string> hosts, interfaces, remote_paths, bundles;
  std::string hostfile, launcher;
};

struct Host {
  Remote remote;
  std::string program;  ///< Its hetbench.
  protocol::Survey survey;
  std::string device{};  ///< See `Place::device`.
};

struct Cluster {
  std::vector<Host> hosts;
  std::size_t pairs = 0;     ///< How many to measure.
  std::size_t parallel = 0;  ///< How many at once; 0 for as many as have CPUs to themselves.
  std::vector<int> cpus;     ///< Of the two sides, if the user chose them.
};

/// Those of the options; or else, if `may_use_allocation`, those of the Slurm allocation that this runs in, if it has
/// several. Empty for a local run. Throws UsageError.
std::vector<std::string> name_hosts(const HostOptions& options, bool may_use_allocation);

/// The one given, or else the usual one here.
std::string launcher_of(const HostOptions& options);

/// Logs in to every host. Throws std::runtime_error, naming each host that cannot be used and the cause.
std::vector<Host> open_hosts(const std::vector<std::string>& names, const HostOptions& options);

}  // namespace hetbench
