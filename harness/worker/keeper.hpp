// MPI ranks must be started by mpiexec, which gives only one of them an input, and leaves files if it is killed.
// So the controller starts a keeper for each rank, as it would any worker. Keeper 0 runs mpiexec; each keeper hands
// its standard streams to its rank, sleeps until the rank or the controller has gone, and then clears up.
#pragma once

#include "worker/serve.hpp"

namespace hetbench {

/// Returns the exit code.
int keep_rank(const Identity& identity, const std::string& program);

/// For a rank: takes over its keeper's standard streams.
void adopt_streams(const Identity& identity);

/// Set in the environment of a rank that has a keeper.
inline constexpr const char* kept_variable = "HETBENCH_KEPT";

}  // namespace hetbench
