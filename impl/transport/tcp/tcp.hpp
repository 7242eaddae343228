#pragma once

#include "handshake/channel_factory.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {

extern const Transport tcp_transport;

}  // namespace hetcomm::detail
