// Shared memory, between processes or between threads. The two differ only in where they meet, and in that a thread
// can reach the other's own memory too.
#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail {

extern const Transport shm_transport;
extern const Transport thread_transport;

}  // namespace hetcomm::detail
