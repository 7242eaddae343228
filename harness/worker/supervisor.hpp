// MPI ranks must be started by mpiexec, which gives only one of them an input, and leaves files if it is killed.
// So the controller starts a supervisor for each rank, as it would any worker. Supervisor 0 runs mpiexec; each
// supervisor hands its standard streams to its rank, sleeps until the rank or the controller has gone, and then clears
// up.
#pragma once

#include "worker/serve.hpp"

namespace hetbench {

/// Returns the exit code.
int supervise_rank(const Identity& identity, const std::string& program);

/// For a rank: takes over its supervisor's standard streams.
void adopt_streams(const Identity& identity);

/// Set in the environment of a rank that has a supervisor.
inline constexpr const char* supervised_variable = "HETBENCH_SUPERVISED";

}  // namespace hetbench
