// Endpoints to programs that do not run this library: no handshake, and no byte added (R11).
#pragma once

#include "core/transport.hpp"

namespace hetcomm::detail {

extern const Transport raw_tcp_transport;
extern const Transport raw_udp_transport;
extern const Transport multicast_transport;

/// A secret that nothing checks would only mislead.
inline void refuse_secret(const Address& address, const Options& options) {
  if (!options.secret.empty()) {
    throw Error(Status::unsupported, address.scheme() + " has no handshake to check a secret; clear Options::secret");
  }
}

}  // namespace hetcomm::detail
