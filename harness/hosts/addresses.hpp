// The addresses that data goes between. Hosts report their own, since a host's name need not resolve.
#pragma once

#include "hosts/cluster.hpp"

namespace hetbench {

/// Of the interfaces that are up, without link-local ones.
std::vector<protocol::NetworkAddress> own_addresses();

/// Fills in each host's address and interface. `wanted` has an interface, subnet or address for all hosts, or one for
/// each. With none: loopback if the hosts share one network; else the first subnet in which all have addresses of their
/// own; else each one's first address that no other has. Throws std::runtime_error, naming the host.
void choose_addresses(std::vector<Host>& hosts, const std::vector<std::string>& wanted);

}  // namespace hetbench
