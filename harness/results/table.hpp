// Results for a person to read.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// A ranked table for each suite and size, then the warnings, then what to use at each locality.
std::string to_table(const Results& results);

std::string format_size(std::size_t bytes);

/// Three significant digits, in the unit that suits the metric. Prefixes are decimal: a GB is 10^9 bytes.
std::string format_figure(const std::string& metric, double value);

}  // namespace hetbench
