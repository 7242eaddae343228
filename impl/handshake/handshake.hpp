// The two sides of the handshake, whose messages are in messages.hpp.
#pragma once

#include "handshake/dialing.hpp"
#include "handshake/listening.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail {

/// Shakes hands with those who come to `socket`, which is bound to `address`. Handshakes advance side by side, so a
/// slow one delays no other (R13). With `local`, it also speaks that on a Unix socket, whose name it tells on request.
std::unique_ptr<Acceptor> accept_handshakes(const Address& address, const Options& options, os::Fd socket,
                                            SharedFactory factory, SharedFactory local = nullptr);

/// Connects to `target`, which stands for `address`, and shakes hands; again and again until that works.
/// With `local`, it speaks that instead to a listener that turns out to be this user's and on this host.
std::unique_ptr<Dialer> dial_handshake(const Address& address, const Options& options, os::Time deadline,
                                       Resolver target, SharedFactory factory, SharedFactory local = nullptr);

}  // namespace hetcomm::detail
