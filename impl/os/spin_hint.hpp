#pragma once

namespace hetcomm::os {

/// Between fruitless polls, so that their loads do not keep a line from the CPU that is writing it.
#ifdef __aarch64__
// `yield` does nothing on a core with one thread, and `wfe` would watch only one line of the several that are polled.
inline void spin_hint() noexcept { asm volatile("isb"); }
#else
// x86's `pause` takes up to 140 cycles, which would be added to a message's latency.
inline void spin_hint() noexcept {}
#endif

}  // namespace hetcomm::os
