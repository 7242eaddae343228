// One figure for all the links of a run over many hosts.
#pragma once

#include "export/setups.hpp"

namespace hetbench::history {

/// Gives each figure that has several links its `median`: in each round, the median over the links. So rounds can still
/// be paired, and one bad link does not decide between contenders. Samples are pooled, and counts are summed.
void add_median_links(std::vector<History>& histories);

}  // namespace hetbench::history
