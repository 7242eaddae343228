// Listening and dialling by host and port, for every transport that meets over TCP.
#pragma once

#include <vector>

#include "handshake/channel_factory.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

/// The socket addresses that `address` names.
std::vector<os::SocketAddress> resolve(const Address& address, bool listening);

/// A socket bound to the first of them that this host has.
os::Fd bind_address(const Address& address, int type);

/// `address`, with the numbers that `socket` is really bound to.
std::string bound_address(const Address& address, const os::Fd& socket);

/// Tries each target once. Returns nothing, with errno set, if none answers.
os::Fd dial_any(const std::vector<os::SocketAddress>& targets, os::Time deadline);

std::unique_ptr<Acceptor> listen_over_tcp(const ChannelFactory& protocol, const Address& address,
                                          const Options& options);
std::unique_ptr<Connection> connect_over_tcp(const ChannelFactory& protocol, const Address& address,
                                             const Options& options, os::Time deadline);

/// Has the kernel probe an idle connection often enough for `peer_timeout`, as far as its whole seconds allow.
void keep_alive(int socket, Timeout peer_timeout);

}  // namespace hetcomm::detail
