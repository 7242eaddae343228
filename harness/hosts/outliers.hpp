// Finds the links and hosts that are much worse than the rest.
//
// A link is suspected if, against a typical one, the better end of its interval is 1.5 times worse, its mean time is
// ten times longer, or it loses ten times as much. Among ten links or more, it must also lie four robust standard
// deviations out. A link on which a contender fails or is missing is named if that runs on others.
#pragma once

#include <functional>

#include "results/results.hpp"

namespace hetbench {

/// Measures the link between two hosts again. Gives nothing if the run was interrupted.
using Remeasure = std::function<std::vector<Case>(const std::string& source, const std::string& target)>;

/// Links were measured at different times, so one that looks bad is measured again, in turn with a typical link, and is
/// named only if it is bad every time. One that is not gets a warning on its cases.
std::vector<Outlier> find_outliers(std::vector<Case>& cases, const Remeasure& remeasure);

}  // namespace hetbench
