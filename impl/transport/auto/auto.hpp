#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// Shared memory to a listener on this host, and otherwise TCP.
extern const Transport auto_transport;

}  // namespace hetcomm::detail
