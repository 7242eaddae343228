#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// The two sides meet over TCP at the address, which then stays as their lifeline. Messages go to and from the same
/// port number by UDP, between two connected sockets, so a stranger's datagrams never arrive: see meeting.hpp.
extern const Transport udp_transport;

}  // namespace hetcomm::detail
