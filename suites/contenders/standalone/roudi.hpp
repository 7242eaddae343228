// iceoryx's daemon, for one job alone.
//
// iceoryx has fixed names in /tmp and /dev/shm, and so one daemon for a machine. The job therefore gets a mount
// namespace with empty folders of those names. It cannot meet a daemon that the user runs, and the kernel removes all
// its files when its last process ends, however that comes about.
#pragma once

#include <hetbench/side.hpp>
#include <map>

namespace hetbench {

/// Collective, and only before the process has a second thread. Rank 0 starts `iox-roudi`, which dies with it.
/// `pools` has the number of chunks for each size. Throws Unsupported if it cannot run here.
void start_private_roudi(const Job& job, const std::map<std::size_t, std::size_t>& pools);

}  // namespace hetbench
