#include "control/black_hole.hpp"

#include <fmt/format.h>

#include "contenders/path_mtu.hpp"

namespace hetbench {

std::optional<BlackHole> find_black_hole(const Placement& one, const Placement& other) {
  if (!one.remote || !other.remote || one.remote->address == other.remote->address) return {};
  std::vector<Outcome> outcomes;
  try {
    Team team(*std::ranges::find(all_contenders(), "sockets/udp", &Contender::name), {one, other}, Wait::sleep);
    outcomes = team.measure({.suite = std::string(path_mtu_suite)});
  } catch (const std::runtime_error&) {
    return {};
  }
  for (std::size_t rank = 0; rank < outcomes.size(); ++rank) {
    std::map<std::string, double>& totals = outcomes[rank].totals;
    if (!totals.contains("path_mtu")) continue;
    const Remote& from = *(rank == 0 ? one : other).remote;
    const Remote& to = *(rank == 0 ? other : one).remote;
    // Many devices let four more bytes through, for a VLAN tag. Rounding down gives the figure that was configured.
    const std::size_t mtu = static_cast<std::size_t>(totals["path_mtu"]) / 10 * 10;
    return BlackHole{mtu, fmt::format("the path from {0} to {1} has an MTU of about {2} and silently drops larger "
                                      "packets, but {3} on {0} has {4}; lower that, or raise the path's",
                                      from.host, to.host, mtu, from.interface, totals["interface_mtu"])};
  }
  return {};
}

}  // namespace hetbench
