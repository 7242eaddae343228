// Barriers that are more than C++ promises, or that ThreadSanitizer would refuse as std::atomic_thread_fence.
#pragma once

namespace hetcomm::os {

/// Other CPUs see every earlier load and store before any later one. An exchange gives this on x86, but not on Arm.
inline void full_fence() noexcept { __sync_synchronize(); }

/// The same for a device whose memory is mapped.
#if defined(__aarch64__)
inline void device_fence() noexcept { asm volatile("dsb sy" : : : "memory"); }
#else
inline void device_fence() noexcept { full_fence(); }
#endif

}  // namespace hetcomm::os
