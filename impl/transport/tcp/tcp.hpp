#pragma once

#include "handshake/channel_factory.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {

const ChannelFactory& tcp_protocol();
extern const Transport tcp_transport;

}  // namespace hetcomm::detail
