// Starts the ranks of an MPI job, with the supervisors as the only way to other hosts.
//
// Open MPI starts a daemon on each host by a remote shell. Its "shell" here only writes down the command. The
// controller carries that to the host's supervisor, which runs it, so MPI needs nothing that the launcher does not
// give.
#pragma once

#include <memory>

#include "os/process.hpp"
#include "worker/serve.hpp"

namespace hetbench {

/// Collective over the supervisors. Returns what this one started: mpiexec for rank 0, Open MPI's daemon for the first
/// rank of another host, and otherwise nothing. Everything that the job writes goes under `scratch`.
std::unique_ptr<Process> start_mpi_job(const Identity& identity, const std::string& program,
                                       const std::string& scratch);

}  // namespace hetbench
