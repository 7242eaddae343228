// The results of many links, for a person to read.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// The best, typical and worst link of each case; the usual tables of the suites that have many ranks; and last the
/// outliers.
std::string to_link_summary(const Results& results);

}  // namespace hetbench
