// Shared memory, between processes or between threads. The two differ only in where they meet, and in that a thread
// can reach the other's own memory too.
//
// The two sides meet on an abstract Unix socket, and pass memory as sealed memory files, which have no name and vanish
// with their last holder. So no privilege is needed, and process_vm_readv is not used. sender.hpp has the ways that a
// message can take, and layout.hpp the sizes at which they change.
//
// A wait, or a one-sided access, sees a peer's death within about 2 ms. A sender that never waits looks about every 10
// ms, and at the latest after 256 messages. Once a send of over 64 MiB has been taken back on its way through the ring,
// the sender no longer copies into the receiver's memory or claims it, on that connection.
#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

extern const Transport shm_transport;
extern const Transport thread_transport;

}  // namespace hetcomm::detail
