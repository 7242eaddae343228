// Checks between two hosts: the suite runs on one, and a stand-by on the other starts each check's peer there.
//
// The stand-by listens on the network under test, for as long as its standard input stays open. It serves only those
// who know the secret that it read from there, and starts only this program.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace hetcomm::conformance {

/// What takes the place of 127.0.0.1 in a transport's address, with brackets if it needs them.
std::string own_host();

/// Whether HETCOMM_CONFORMANCE_HOSTS holds "OWN_ADDRESS FAR_ADDRESS PORT SECRET".
bool has_far_host();
/// For a check that needs its peers on this host.
void forget_far_host();

/// Runs this program on the far host, with `line` leading to its descriptor `as`.
std::unique_ptr<Child> start_far_child(const std::vector<std::string>& options, int as, Line& line);

/// Reads the secret, prints "port: N", and serves until the input ends.
int stand_by(const std::string& address);

}  // namespace hetcomm::conformance
