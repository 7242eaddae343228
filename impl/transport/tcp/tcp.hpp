// Behind a load balancer, the second connection is dialled again until it reaches the server that has the first. The
// other servers count no refusal. If one of several forked workers keeps taking it, the client starts again.
//
// TCP resets the connection of a dead process as soon as it finds unread bytes there, and drops what it has yet to
// deliver. So a side checks every few milliseconds that its peer lives before it writes. A one-sided access must not
// lose the dead side's messages, so from a side's first `expose` or `attach`, its sends complete only once they are
// transmitted. An access never waits behind a message either: those in its way are copied aside, into addresses that
// are reserved at that first call (36 MiB, or 48 for both) and touched only then.
//
// The credits let an endpoint move 12 to 16 MiB in a round trip. After a `close` that timed out, the kernel goes on
// delivering for a minute or two. If either connection is reset, the endpoint ends within a second of its next use.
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
