// auto:// first reaches the listener over TCP, and asks for the random name of its Unix socket. If that socket exists
// here and is this user's, the two use shm, whatever proxy lies between. Otherwise they try verbs, and keep it only if
// a packet goes there and back within a second, or half of the time left. Verbs also needs an unlimited RLIMIT_MEMLOCK
// on both sides, so that no Buffer is refused later.
#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// Shared memory to a listener on this host; otherwise verbs if that works between the two; and otherwise TCP.
extern const Transport auto_transport;

/// TCP, unless both sides can offer what `faster` gives, and that works. `faster` may throw Error.
SharedFactory tcp_unless(const ChannelFactory& (*faster)());

}  // namespace hetcomm::detail
