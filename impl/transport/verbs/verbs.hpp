// The three schemes of the module.
#pragma once

#include "handshake/transport.hpp"

namespace hetcomm::detail::verbs {

std::unique_ptr<Acceptor> listen_raw(const Address& address, const Options& options);
std::unique_ptr<Dialer> connect_raw(const Address& address, const Options& options, os::Time deadline);

std::unique_ptr<Acceptor> listen_to_group(const Address& address, const Options& options);
std::unique_ptr<Dialer> connect_to_group(const Address& address, const Options& options, os::Time deadline);

}  // namespace hetcomm::detail::verbs
