// Finds a path that drops large packets without telling the sender, which is known as an MTU black hole.
#pragma once

#include "performance/slice.hpp"

namespace hetbench {

/// A slice of this name asks sockets/udp for the search. Users cannot name it.
inline constexpr std::string_view path_mtu_suite = "path-mtu";

/// Collective. A rank whose small packets arrive and whose large ones vanish reports two totals: "path_mtu", the
/// largest packet that arrived, and "interface_mtu", the largest that its kernel sends.
Outcome search_path_mtu(const Site& site);

}  // namespace hetbench
