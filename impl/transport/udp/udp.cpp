#include "transport/udp/udp.hpp"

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
                                {Feature::peer_detection, Support::emulated},
                                {Feature::realtime, Support::native}},
                               options);
  }

  [[nodiscard]] SharedFactory listening_at(const os::SocketAddress& address) const override {
    const auto listening = std::make_shared<UdpFactory>();
    listening->port_ = std::make_shared<SharedPort>(address);
    return listening;
  }

  void close_on_fork() const noexcept override { port_->close_on_fork(); }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    return side == Side::listener ? accept(options, first_link, mine) : connect(options, first_link, mine);
  }

 private:
  /// The listener's offer.
  struct Directions {
    std::uint16_t port = 0;          ///< Zero for the one that the connector has dialled, which may be a forwarded one.
    std::array<char, 62> seen_as{};  ///< Where the connector seems to be.

    static constexpr std::size_t wire_size = Offer::size;
    void fields(auto& io) { io(port, seen_as); }
  };

  Completion accept(const Options& options, int first_link, Offer& mine) const {
    const os::SocketAddress there = os::SocketAddress::peer_of(first_link);
    auto socket = std::make_shared<os::Fd>(os::open_socket(there.family(), SOCK_DGRAM).closed_on_fork());
    const bool needs_own = !port_->can_be_shared();
    const auto port =
        needs_own ? std::make_shared<SharedPort>(os::SocketAddress::local_of(first_link).with_port(0)) : port_;
    mine.data = encode(Directions{needs_own ? port->number() : std::uint16_t{0}, text_of(there)});
    return [=, &options](const Offer& theirs, std::span<os::Stream> links) {
      Hello hello{};
      WireReader{theirs.data}(hello);
      return open(std::move(*socket), options, port->expect(hello, links[0].get(), needs_own), links[0]);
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
      const auto directions = decode<Directions>(theirs.data);
      os::SocketAddress there = os::SocketAddress::peer_of(links[0].get());
      if (directions.port != 0) there = there.with_port(directions.port);
      if (::connect(socket->get(), there.get(), there.size) != 0) {
        throw Error(Status::disconnected, "there is no route to the peer's UDP port, " + there.text());
      }
      return open(std::move(*socket), options, meet_listener(hello, directions.seen_as != text_of(here)), links[0]);
    };
  }

  static decltype(Directions::seen_as) text_of(const os::SocketAddress& address) {
    decltype(Directions::seen_as) text{};
    address.text().copy(text.data(), text.size());
    return text;
  }

  static std::unique_ptr<Channel> open(os::Fd socket, const Options& options, std::unique_ptr<Meeting> meeting,
                                       os::Stream& link) {
    os::set_priority(link.get(), options.priority);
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
