// How a command is started on another host.
#pragma once

#include "control/remote.hpp"

namespace hetbench {

/// `launcher` is ssh, mpirun or srun, with any options of its own; or a whole command with {host} in it. `host` must
/// have come from `expand_hosts`. Throws UsageError.
Remote reach(std::string launcher, const std::string& host);

}  // namespace hetbench
