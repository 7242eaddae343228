// Who beats whom. Every rank and all advice that hetbench gives comes from here.
//
// Between two runs, a lead must be over 10%; failing that, the newest run that had both decides. With equal shares of
// late messages, the p99 decides, or under 1,000 messages the longest trip.
#pragma once

#include <functional>

#include "results/results.hpp"

namespace hetbench {

using Cases = std::vector<const Case*>;

/// Sorts cases by their figures alone, the best first.
std::tuple<double, double, std::string_view> standing_of(const Case* one);

/// For cases of one run, judged round by round, which takes out what the machine did to both. With a deadline, the one
/// that missed it less often wins, and then the one with the shorter tail.
bool beats(const Case& one, const Case& other);

/// For cases of two runs, with the floor of each if it ran. The machine may have moved in between, so the lead must be
/// clear both as measured and after allowing for the floor's change.
bool beats_across_runs(const Case& one, const Case* floor, const Case& other, const Case* other_floor);

/// Best first. A tier is all that nobody beats once the earlier tiers are set aside, so noise alone never moves a case
/// down. Within a tier, the better figure comes first.
std::vector<Cases> tiers_of(Cases cases, const std::function<bool(const Case&, const Case&)>& wins = beats);

/// Whether it is a contender, and has a figure of hetbench's own rounds.
bool is_ranked(const Case& one);

/// The rank of each such case among those that shared its rounds. Those of a tier share a rank, as in 1, 2, 2, 4.
std::map<const Case*, std::size_t> ranks_in(const Results& results);

}  // namespace hetbench
