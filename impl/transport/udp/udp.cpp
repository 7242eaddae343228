#include "transport/udp/udp.hpp"

#include "base/wire.hpp"
#include "transport/udp/datagram_channel.hpp"

namespace hetcomm::detail {
namespace {

class UdpFactory final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities("udp",
                               {{Feature::unreliable, Support::native},
                                {Feature::messages, Support::native},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::emulated}},
                               options);
  }

  [[nodiscard]] Completion begin(Side /*side*/, const Options& options, int first_link, Offer& mine) const override {
    const os::SocketAddress here = os::SocketAddress::local_of(first_link).with_port(0);
    auto socket = std::make_shared<os::Fd>(os::bind_socket(here, SOCK_DGRAM, "a UDP port").closed_on_fork());
    WireWriter{mine.data}(os::SocketAddress::local_of(socket->get()).port());

    return [socket, &options](const Offer& theirs, std::span<os::Fd> links) {
      std::uint16_t port = 0;
      WireReader{theirs.data}(port);
      const os::SocketAddress there = os::SocketAddress::peer_of(links[0].get()).with_port(port);
      if (::connect(socket->get(), there.get(), there.size) != 0) {
        throw Error(Status::disconnected, "there is no route to the peer's UDP port, " + there.text());
      }
      return std::make_unique<DatagramChannel>(std::move(*socket),
                                               Lifeline(std::move(links[0]), options.peer_timeout, options.delivery));
    };
  }
};

SharedFactory factory(const Address& address) {
  address.allow_parameters({});
  return std::make_shared<UdpFactory>();
}

}  // namespace

const Transport udp_transport{"udp", factory};

}  // namespace hetcomm::detail
