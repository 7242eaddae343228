#include "transport/udp/udp.hpp"

#include <bit>

#include "base/wire.hpp"
#include "os/system.hpp"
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

  [[nodiscard]] SharedFactory listening_at(const os::SocketAddress& address) const override {
    const auto listening = std::make_shared<UdpFactory>();
    listening->port_ = std::make_shared<SharedPort>(address);
    return listening;
  }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    return side == Side::listener ? accept(options, first_link, mine) : connect(options, first_link, mine);
  }

 private:
  /// The offer tells the connector where it seems to be.
  Completion accept(const Options& options, int first_link, Offer& mine) const {
    const os::SocketAddress there = os::SocketAddress::peer_of(first_link);
    auto socket = std::make_shared<os::Fd>(os::open_socket(there.family(), SOCK_DGRAM).closed_on_fork());
    mine.data = as_offer(there);
    return [this, socket, &options](const Offer& theirs, std::span<os::Stream> links) {
      Hello hello{};
      WireReader{theirs.data}(hello);
      return open(std::move(*socket), options, port_->expect(hello, links[0].get()), links[0]);
    };
  }

  static Completion connect(const Options& options, int first_link, Offer& mine) {
    const os::SocketAddress here = os::SocketAddress::local_of(first_link);
    auto socket =
        std::make_shared<os::Fd>(os::bind_socket(here.with_port(0), SOCK_DGRAM, "a UDP port").closed_on_fork());
    Hello hello{};
    os::fill_random(hello);
    WireWriter{mine.data}(hello);
    return [socket, here, hello, &options](const Offer& theirs, std::span<os::Stream> links) {
      const os::SocketAddress there = os::SocketAddress::peer_of(links[0].get());
      if (::connect(socket->get(), there.get(), there.size) != 0) {
        throw Error(Status::disconnected, "there is no route to the peer's UDP port, " + there.text());
      }
      return open(std::move(*socket), options, meet_listener(hello, theirs.data != as_offer(here)), links[0]);
    };
  }

  static std::array<std::byte, Offer::size> as_offer(const os::SocketAddress& address) {
    std::array<char, Offer::size> text{};
    address.text().copy(text.data(), text.size());
    return std::bit_cast<std::array<std::byte, Offer::size>>(text);
  }

  static std::unique_ptr<Channel> open(os::Fd socket, const Options& options, std::unique_ptr<Meeting> meeting,
                                       os::Stream& link) {
    return std::make_unique<DatagramChannel>(std::move(socket), options,
                                             Lifeline(std::move(link), options.peer_timeout, options.delivery),
                                             std::move(meeting));
  }

  std::shared_ptr<SharedPort> port_;  // A listener's.
};

SharedFactory factory(const Address& address) {
  address.allow_parameters({});
  return std::make_shared<UdpFactory>();
}

}  // namespace

const Transport udp_transport{"udp", factory};

}  // namespace hetcomm::detail
