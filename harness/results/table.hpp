// Results for a person to read.
#pragma once

#include "results/format.hpp"

namespace hetbench {

/// A ranked table for each suite and size, then the warnings, then what to use at each locality.
std::string to_table(const Results& results);

/// The transport and the adapters of each contender. Empty if none used more than loopback.
std::string to_paths(const std::vector<const Case*>& cases);

}  // namespace hetbench
