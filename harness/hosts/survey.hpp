// The first contact with a host. Each function throws std::runtime_error with the cause, within seconds.
#pragma once

#include "control/remote.hpp"
#include "worker/protocol.hpp"

namespace hetbench {

protocol::Survey survey(const Remote& remote, const std::string& program);

/// The archive that ci/bundle makes. Throws UsageError.
std::string read_bundle(const std::string& path);

/// Unpacks the first that is for the host's architecture in the user's cache folder there, which needs only sh and tar.
/// Returns the path of its hetbench.
std::string install(const Remote& remote, const std::vector<std::string>& bundles);

}  // namespace hetbench
