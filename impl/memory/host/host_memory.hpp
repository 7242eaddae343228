#pragma once

#include "memory/region.hpp"

namespace hetcomm::detail {

/// Ordinary memory, in a file that peers on this host can map.
extern const MemoryKind host_memory;

}  // namespace hetcomm::detail
