#pragma once

#include <cstddef>

namespace hetcomm::os {

/// What different CPUs write stays this far apart. x86 fetches lines of 64 bytes in pairs, and Arm's lines have 64, 128
/// or 256. It shapes shared memory, so it is the same on every processor: one of two processes may be emulated.
inline constexpr std::size_t apart = 256;

}  // namespace hetcomm::os
