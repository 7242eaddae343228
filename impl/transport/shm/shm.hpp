// Shared memory, between processes or between threads. The two differ only in where they meet, and in that a thread
// can reach the other's own memory too.
#pragma once

#include "handshake/channel_factory.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {

extern const Transport shm_transport;
extern const Transport thread_transport;

const ChannelFactory& shm_protocol();

/// Whether the process at the other end of a Unix socket runs as this one's user.
bool is_same_user(int link) noexcept;

}  // namespace hetcomm::detail
