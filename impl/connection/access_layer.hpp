#pragma once

#include <memory>

#include "channel/channel.hpp"

namespace hetcomm::detail {

/// Wraps `channel` in one that puts to the peer's AccessServer the accesses that the transport does not serve.
/// If it throws, `channel` is as it was.
void add_software_access(std::unique_ptr<Channel>& channel);

}  // namespace hetcomm::detail
