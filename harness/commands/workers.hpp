// --contender: the user's own workers, on the command line.
#pragma once

#include "commands/plan.hpp"
#include "control/user_workers.hpp"

namespace hetbench {

/// The host on which to ask a worker what it offers. A worker for a board need not run on the controller.
std::optional<Remote> first_named_host(const HostOptions& options);

/// Opens each worker of --contender, and adds its contenders to the catalog. Throws UsageError.
std::vector<UserWorker> open_workers(const std::vector<std::string>& paths, const HostOptions& hosts);

/// The names that `workers` add to a plan among so many hosts: all that reach that far, of each worker of which
/// `vias` names none. Throws UsageError for a worker that is left with none.
std::vector<std::string> added_by(const std::vector<UserWorker>& workers, const std::vector<std::string>& vias,
                                  std::size_t hosts);

}  // namespace hetbench
