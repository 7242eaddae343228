#pragma once

namespace hetcomm::os {

/// Begins to take a cache line from other CPUs, so that a later store to it need not wait.
#ifdef __x86_64__
// The built-in asks only for a readable copy unless the compiler is told the CPU. Older ones ignore the instruction.
inline void prefetch_for_writing(const void* address) noexcept { asm volatile("prefetchw (%0)" : : "r"(address)); }
#else
inline void prefetch_for_writing(const void* address) noexcept { __builtin_prefetch(address, 1); }
#endif

}  // namespace hetcomm::os
