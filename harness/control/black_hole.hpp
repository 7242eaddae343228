// A path between two hosts that silently drops packets which their interfaces allow.
#pragma once

#include "control/team.hpp"

namespace hetbench {

struct BlackHole {
  std::size_t mtu;
  std::string description;  ///< With the cure.
};

/// Nothing if the ranks share a host, if their path is sound, or if the search itself fails. May throw Interrupted.
std::optional<BlackHole> find_black_hole(const Placement& one, const Placement& other);

}  // namespace hetbench
