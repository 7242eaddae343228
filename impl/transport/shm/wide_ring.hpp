#pragma once

#include <memory>

#include "os/shared_memory.hpp"

namespace hetcomm::detail::shm {

/// Memory for a ring of `wide_ring_bytes`. Null if there is none, or if this process has `most_wide_rings` already.
std::shared_ptr<os::SharedMemory> allocate_wide_ring() noexcept;

/// This bounds what they cost. And where more connections are busy, their own rings together outgrow the cache.
inline constexpr int most_wide_rings = 8;

}  // namespace hetcomm::detail::shm
