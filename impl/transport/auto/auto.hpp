#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// Shared memory to a listener on this host; otherwise verbs if that works between the two; and otherwise TCP.
extern const Transport auto_transport;

/// TCP, unless both sides can offer what `faster` gives, and that works. `faster` may throw Error.
SharedFactory tcp_unless(const ChannelFactory& (*faster)());

}  // namespace hetcomm::detail
