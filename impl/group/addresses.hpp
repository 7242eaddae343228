#pragma once

#include <span>
#include <string>
#include <vector>

#include "os/poll.hpp"

namespace hetcomm::detail {

/// The addresses of a group, as one of its ranks must use them. It waits until that rank's own host has an address.
///
/// Many hosts give their own name a loopback address, as Debian does with 127.0.1.1, and a rank that listened there
/// could not be reached from another host. So if any rank is elsewhere, this host's name is replaced by the address
/// from which this host reaches the first such rank. Throws Error.
std::vector<std::string> usable_addresses(std::span<const std::string> addresses, std::size_t rank, os::Time deadline);

}  // namespace hetcomm::detail
