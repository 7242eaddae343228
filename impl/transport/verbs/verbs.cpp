// verbs://: two hetcomm peers meet over TCP, and exchange the cards of their queue pairs. The link stays, as a
// lifeline.
#include "transport/verbs/verbs.hpp"

#include "base/wire.hpp"
#include "os/module.hpp"
#include "transport/verbs/plain_channel.hpp"
#include "transport/verbs/reliable_driver.hpp"

namespace hetcomm::detail::verbs {
namespace {

/// In the order of preference, which is that of their places in an offer.
constexpr std::array unreliable_modes{IBV_QPT_UC, IBV_QPT_UD};
static_assert(unreliable_modes.size() * PairAddress::wire_size <= Offer::size);

class VerbsFactory final : public ChannelFactory {
 public:
  explicit VerbsFactory(Settings settings) : settings_(std::move(settings)) {}

  /// The channel amends these with what the two adapters turn out to have.
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    const auto native_if = [](bool holds) { return holds ? Support::native : Support::absent; };
    const Support reliable = native_if(settings_.type(Delivery::reliable) == IBV_QPT_RC);
    // The handshake compares names and deliveries, and these tell the three modes apart.
    Capabilities capabilities = settle_capabilities(settings_.mode == IBV_QPT_UD ? "verbs-ud" : "verbs",
                                                    {{Feature::reliable, reliable},
                                                     {Feature::unreliable, native_if(settings_.mode != IBV_QPT_RC)},
                                                     {Feature::messages, Support::native},
                                                     {Feature::notes, Support::native},
                                                     {Feature::peer_detection, Support::emulated},
                                                     {Feature::one_sided, reliable},
                                                     {Feature::atomics, reliable},
                                                     {Feature::unstaged, reliable}},
                                                    options);
    // Refuses at once what would be refused after a peer had turned up.
    if (!settings_.automatic && !std::exchange(has_tried_port_, true)) (void)Port::open(settings_);
    return capabilities;
  }

  /// The others describe this host.
  [[nodiscard]] std::vector<std::string> shared_parameters() const override { return {"mode", "pkey", "message"}; }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    // Under a limit, a program that works over TCP would connect, and then fail on preparing its first long Buffer.
    if (settings_.automatic && lockable_bytes()) throw Error(Status::unsupported, "RLIMIT_MEMLOCK is limited");
    const Port port = Port::open(settings_, os::SocketAddress::local_of(first_link));
    const bool is_reliable = settings_.type(options.delivery) == IBV_QPT_RC;
    return is_reliable ? begin_reliable(side, port, options, mine) : begin_unreliable(port, options, mine);
  }

 private:
  Completion begin_reliable(Side side, const Port& port, const Options& options, Offer& mine) const {
    // A Completion must be copyable.
    const auto driver =
        std::make_shared<std::unique_ptr<ReliableDriver>>(std::make_unique<ReliableDriver>(side, port, settings_));
    std::ranges::copy(encode((*driver)->pair_address()), mine.data.begin());
    return [driver, &options](const Offer& theirs, std::span<os::Stream> links) {
      (*driver)->connect(decode<PairAddress>(theirs.data), options);
      return make_channel(std::move(*driver), std::move(links[0]), options);
    };
  }

  /// Unless a mode was named, this offers UD beside UC, for when either adapter lacks UC.
  Completion begin_unreliable(const Port& port, const Options& options, Offer& mine) const {
    std::array<std::shared_ptr<PlainQueues>, unreliable_modes.size()> offered;
    for (std::size_t index = 0; index < offered.size(); ++index) {
      const ibv_qp_type type = unreliable_modes.at(index);
      if (settings_.mode ? *settings_.mode != type : type == IBV_QPT_UC && !port.has_uc()) continue;
      const auto& plain = offered.at(index) = std::make_shared<PlainQueues>(port, settings_, type, options);
      PairAddress pair_address = plain->queues.pair().pair_address();
      pair_address.longest = plain->longest;
      std::ranges::copy(encode(pair_address), &mine.data.at(index * PairAddress::wire_size));
    }
    return [offered, &options](const Offer& theirs, std::span<os::Stream> links) {
      for (std::size_t index = 0; index < offered.size(); ++index) {
        const auto peer = decode<PairAddress>(std::span(theirs.data).subspan(index * PairAddress::wire_size));
        const std::shared_ptr<PlainQueues>& plain = offered.at(index);
        if (!plain || peer.number == 0) continue;
        plain->queues.pair().connect(peer, options.peer_timeout, Unready::is_fatal);
        plain->longest = std::min(plain->longest, peer.longest);
        return make_plain_channel(plain, Lifeline(std::move(links[0]), options.peer_timeout, options.delivery));
      }
      throw Error(Status::unsupported,
                  "one side asks for mode=uc, and the other's adapter has no unreliable connections; use mode=ud, or "
                  "leave the mode out");
    };
  }

  Settings settings_;
  mutable bool has_tried_port_ = false;
};

SharedFactory factory_for(const Address& address) {
  address.allow_parameters(
      {"mode", "device", "port", "gid", "mtu", "sl", "tclass", "pkey", "ack_timeout", "relaxed_ordering", "message"});
  return std::make_shared<VerbsFactory>(Settings(address));
}

const ChannelFactory& automatic_factory() {
  static const VerbsFactory factory([] {
    Settings settings;
    settings.automatic = true;
    return settings;
  }());
  return factory;
}

constexpr std::array transports{
    Transport{.scheme = "verbs", .factory = factory_for, .automatic = automatic_factory},
    Transport{.scheme = "verbs+raw", .listen = listen_raw, .connect = connect_raw},
    Transport{.scheme = "verbs+mcast", .listen = listen_to_group, .connect = connect_to_group},
};

}  // namespace
}  // namespace hetcomm::detail::verbs

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::verbs::transports);
