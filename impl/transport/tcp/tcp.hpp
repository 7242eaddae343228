#pragma once

#include "core/handshake/protocol.hpp"
#include "core/transport.hpp"

namespace hetcomm::detail {

const Protocol& tcp_protocol();
extern const Transport tcp_transport;

}  // namespace hetcomm::detail
