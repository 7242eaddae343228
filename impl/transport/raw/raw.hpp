// Endpoints to programs that do not run this library: no handshake, and no byte added (R11).
#pragma once

#include <functional>

#include "handshake/transport.hpp"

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

/// Datagrams have no connections to accept, so there is one endpoint. It is made by the process that accepts it, which
/// may be a forked child.
class SoleAcceptor final : public Acceptor {
 public:
  SoleAcceptor(std::string address, std::function<std::unique_ptr<Connection>()> make)
      : address_(std::move(address)), make_(std::move(make)) {}

  [[nodiscard]] std::string address() const override { return address_; }
  [[nodiscard]] bool is_ready() const noexcept override { return make_ != nullptr; }
  std::unique_ptr<Connection> take() override { return std::exchange(make_, nullptr)(); }

  void expect_peer() const override {
    throw Error(Status::busy, address_ + " has one endpoint for all senders, and it has been accepted");
  }

 private:
  std::string address_;
  std::function<std::unique_ptr<Connection>()> make_;
};

}  // namespace hetcomm::detail
