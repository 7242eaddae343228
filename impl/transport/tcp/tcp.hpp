#pragma once

#include "handshake/transport.hpp"
#include "protocol/driver.hpp"

namespace hetcomm::detail {

/// Over a connected socket. Throws Error.
std::unique_ptr<Driver> make_tcp_driver(os::Stream socket, Timeout peer_timeout);

class TcpFactory : public ChannelFactory {
 public:
  explicit TcpFactory(std::string_view name) noexcept : name_(name) {}

  [[nodiscard]] Capabilities capabilities(const Options& options) const override;
  [[nodiscard]] bool needs_second_link() const override { return true; }
  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override;

 private:
  std::string_view name_;
};

extern const Transport tcp_transport;

}  // namespace hetcomm::detail
