#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// The two sides meet over TCP at the address, which then stays as their lifeline. Messages go between two UDP ports
/// that the kernels pick, each connected to the other, so a stranger's datagrams never arrive.
extern const Transport udp_transport;

}  // namespace hetcomm::detail
