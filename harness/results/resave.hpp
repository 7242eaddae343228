// Saves results that were read from a file, without losing what this hetbench does not know of it.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// `results` were parsed from `original`, and have the same cases still. Its verdict is not kept.
std::string to_json_keeping_keys(const Results& results, std::string_view original);

}  // namespace hetbench
