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

/// Datagrams have no connections to accept, so the one endpoint exists from the start.
class SoleAcceptor final : public Acceptor {
 public:
  SoleAcceptor(std::string address, std::shared_ptr<EndpointState> endpoint)
      : address_(std::move(address)), endpoint_(std::move(endpoint)) {}

  [[nodiscard]] std::string address() const override { return address_; }

  std::shared_ptr<EndpointState> accept(os::Time /*deadline*/) override {
    if (!endpoint_) throw Error(Status::busy, address_ + " has one endpoint for all senders, and it has been accepted");
    return std::move(endpoint_);
  }

 private:
  std::string address_;
  std::shared_ptr<EndpointState> endpoint_;
};

}  // namespace hetcomm::detail
