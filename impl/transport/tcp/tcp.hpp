#pragma once

#include "handshake/transport.hpp"
#include "protocol/driver.hpp"

namespace hetcomm::detail {

/// Over a connected socket. Throws Error.
std::unique_ptr<Driver> make_tcp_driver(os::Fd socket, Timeout peer_timeout);

extern const Transport tcp_transport;

}  // namespace hetcomm::detail
