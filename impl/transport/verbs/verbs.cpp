// verbs://: two hetcomm peers meet over TCP, and exchange the cards of their queue pairs. The link stays, as a
// lifeline.
#include "transport/verbs/verbs.hpp"

#include "os/module.hpp"
#include "transport/ip/meeting.hpp"
#include "transport/verbs/plain_channel.hpp"
#include "transport/verbs/reliable_channel.hpp"

namespace hetcomm::detail::verbs {
namespace {

static_assert(Card::wire_size == Offer::size);

class VerbsProtocol final : public ChannelFactory {
 public:
  explicit VerbsProtocol(Settings settings) : settings_(std::move(settings)) {}

  /// The channel amends these with what the two adapters turn out to have.
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    const auto native_if = [](bool holds) { return holds ? Support::native : Support::absent; };
    const Support reliable = native_if(settings_.type(Delivery::reliable) == IBV_QPT_RC);
    // The handshake compares names and deliveries, and these tell the three modes apart.
    return settle_capabilities(settings_.mode == IBV_QPT_UD ? "verbs-ud" : "verbs",
                               {{Feature::reliable, reliable},
                                {Feature::unreliable, native_if(settings_.mode != IBV_QPT_RC)},
                                {Feature::messages, Support::native},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::emulated},
                                {Feature::one_sided, reliable},
                                {Feature::atomics, reliable},
                                {Feature::unstaged, reliable}},
                               options);
  }

  [[nodiscard]] std::size_t links(Delivery delivery) const override {
    return delivery == Delivery::reliable ? 1 + AccessStreams::links : 1;
  }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    // Under a limit, a program that works over TCP would connect, and then fail on preparing its first long Buffer.
    if (settings_.automatic && lockable_bytes()) throw Error(Status::unsupported, "RLIMIT_MEMLOCK is limited");
    const Port port = Port::open(settings_, os::SocketAddress::local_of(first_link));
    const ibv_qp_type type = settings_.type(options.delivery);
    return type == IBV_QPT_RC ? begin_reliable(side, port, options, mine) : begin_unreliable(port, type, options, mine);
  }

 private:
  Completion begin_reliable(Side side, const Port& port, const Options& options, Offer& mine) const {
    const auto link = std::make_shared<Link>(port, settings_);
    mine.data = encode(link->card());
    return [side, link, &options](const Offer& theirs, std::vector<os::Fd> links) {
      link->connect(decode<Card>(theirs.data), options.peer_timeout);
      if (!link->has_atomics() && std::ranges::count(options.require, Feature::atomics) != 0) {
        throw Error(Status::unsupported,
                    "one of the two RDMA adapters has no atomics; take them out of Options::require");
      }
      return make_reliable_channel(link, Lifeline(std::move(links[0]), options.peer_timeout, options.delivery),
                                   {side, links});
    };
  }

  Completion begin_unreliable(const Port& port, ibv_qp_type type, const Options& options, Offer& mine) const {
    const auto plain = std::make_shared<PlainQueues>(port, settings_, type, options);
    Card card = plain->queues.pair().card();
    card.longest = plain->longest;
    mine.data = encode(card);
    return [plain, &options](const Offer& theirs, std::vector<os::Fd> links) {
      const auto peer = decode<Card>(theirs.data);
      plain->queues.pair().connect(peer, options.peer_timeout, Unready::is_fatal);
      plain->longest = std::min(plain->longest, peer.longest);
      return make_plain_channel(plain, Lifeline(std::move(links[0]), options.peer_timeout, options.delivery));
    };
  }

  Settings settings_;
};

/// Refuses at once what would be refused after a peer had turned up.
std::unique_ptr<VerbsProtocol> protocol_for(const Address& address, const Options& options) {
  address.allow_parameters({"mode", "device", "port", "gid", "mtu", "sl", "tclass", "message"});
  const Settings settings(address);
  auto protocol = std::make_unique<VerbsProtocol>(settings);
  (void)protocol->capabilities(options);
  (void)Port::open(settings);
  return protocol;
}

class VerbsAcceptor final : public Acceptor {
 public:
  VerbsAcceptor(const Address& address, const Options& options) : protocol_(protocol_for(address, options)) {
    std::vector<Door> doors;
    const os::Fd& socket = doors.emplace_back(Door{bind_address(address, SOCK_STREAM), protocol_.get()}).socket;
    os::start_listening(socket);
    // The peer needs these two as well. The others describe this host.
    std::string bound = bound_address(address, socket);
    for (const std::string name : {"mode", "message"}) {
      const std::string value = address.parameter(name);
      if (!value.empty()) bound += (bound.find('?') == std::string::npos ? "?" : "&") + name + "=" + value;
    }
    inner_ = accept_at(std::move(doors), std::move(bound), options);
  }

  [[nodiscard]] std::string address() const override { return inner_->address(); }
  std::shared_ptr<EndpointState> accept(os::Time deadline) override { return inner_->accept(deadline); }

 private:
  std::unique_ptr<VerbsProtocol> protocol_;
  std::unique_ptr<Acceptor> inner_;
};

std::unique_ptr<Acceptor> listen(const Address& address, const Options& options) {
  return std::make_unique<VerbsAcceptor>(address, options);
}

std::shared_ptr<EndpointState> connect(const Address& address, const Options& options, os::Time deadline) {
  const auto protocol = protocol_for(address, options);
  const std::vector<os::SocketAddress> targets = resolve(address, false);
  return connect_by([&] { return Contact{dial_any(targets, deadline), protocol.get()}; }, address, options, deadline);
}

const ChannelFactory& automatic_protocol() {
  static const VerbsProtocol protocol([] {
    Settings settings;
    settings.automatic = true;
    return settings;
  }());
  return protocol;
}

constexpr std::array transports{
    Transport{"verbs", listen, connect, automatic_protocol},
    Transport{"verbs+raw", listen_raw, connect_raw},
    Transport{"verbs+mcast", listen_to_group, connect_to_group},
};

}  // namespace
}  // namespace hetcomm::detail::verbs

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::verbs::transports);
