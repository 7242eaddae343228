// Keeping page faults and other threads out of a real-time thread's way.
#pragma once

#include <pthread.h>

#include <hetcomm/options.hpp>

namespace hetcomm::os {

/// Locks the pages of the library, and of the C and C++ runtimes that it calls. Throws Error if that is refused, or if
/// the rest of the process could be swapped out.
void keep_library_resident();

/// Touches as much of this thread's stack as the library's calls use.
void fault_in_stack() noexcept;

/// Throws Error, and then has changed nothing.
void schedule(pthread_t thread, const ThreadOptions& options);

}  // namespace hetcomm::os
