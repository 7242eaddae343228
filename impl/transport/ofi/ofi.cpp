// ofi://host:port?provider=&domain=. The peers meet over TCP, and there exchange their libfabric addresses.
#include <algorithm>
#include <array>
#include <cctype>

#include "base/wire.hpp"
#include "handshake/transport.hpp"
#include "os/module.hpp"
#include "os/socket.hpp"
#include "transport/ofi/ofi_driver.hpp"

namespace hetcomm::detail::ofi {
namespace {

std::string host_of(const os::SocketAddress& address) {
  const std::string text = address.text();
  std::string host = text.substr(0, text.rfind(':'));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  // A listener on [::] sees an IPv4 peer in this form, which no provider knows.
  constexpr std::string_view mapped = "::ffff:";
  return host.starts_with(mapped) && host.find('.') != std::string::npos ? host.substr(mapped.size()) : host;
}

std::string provider_in(const Parameters& parameters) {
  std::string name(parameters.provider.begin(), std::ranges::find(parameters.provider, '\0'));
  std::ranges::replace_if(name, [](char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

class OfiFactory final : public ChannelFactory {
 public:
  explicit OfiFactory(const Address& address) : query_{address.parameter("provider"), address.parameter("domain")} {
    address.allow_parameters({"provider", "domain", "hmem"});
    const std::string hmem = address.parameter("hmem");
    if (!hmem.empty() && hmem != "0" && hmem != "1") address.reject("hmem is 0 or 1");
    query_.device_memory = hmem == "1";
    std::ranges::transform(query_.provider, query_.provider.begin(), [](unsigned char c) { return std::tolower(c); });
    const Provider reliable = Provider::find(query_, Delivery::reliable);
    has_datagrams_ = static_cast<bool>(Provider::find(query_, Delivery::unreliable));
    if (!reliable && !has_datagrams_) Provider::throw_missing(query_);
    if (!reliable) return;
    reliable_name_ = reliable.name();
    has_rma_ = reliable.has_rma();
    has_atomics_ = has_rma_ && reliable.has_atomics();
  }

  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    const auto as = [](Support how, bool present) { return present ? how : Support::absent; };
    return settle_capabilities("ofi",
                               {{Feature::reliable, as(Support::native, !reliable_name_.empty())},
                                {Feature::unreliable, as(Support::native, has_datagrams_)},
                                {Feature::messages, Support::native},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::emulated},
                                {Feature::one_sided, as(Support::emulated, has_rma_)},
                                {Feature::atomics, as(Support::emulated, has_atomics_)},
                                {Feature::unstaged, as(Support::native, query_.device_memory)}},
                               options);
  }

  [[nodiscard]] std::vector<std::string> shared_parameters() const override { return {"provider", "domain", "hmem"}; }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& offer) const override {
    // A Completion must be copyable.
    const auto port = std::make_shared<std::unique_ptr<Port>>(open_port(options, first_link));
    const Parameters mine = Parameters::of(**port);
    offer.data = encode(mine);
    return [=, this, &options](const Offer& answer, std::span<os::Stream> links) {
      const auto theirs = decode<Parameters>(answer.data);
      if (theirs.provider != mine.provider) {
        throw Error(Status::invalid_argument, "the two sides disagree on the provider: " + provider_in(mine) +
                                                  " here, " + provider_in(theirs) +
                                                  " there; give the same ?provider= in both addresses");
      }
      (*port)->meet(theirs.name);
      auto driver = std::make_unique<OfiDriver>(side, std::move(*port), mine, theirs, has_atomics_);
      return make_channel(std::move(driver), std::move(links[0]), options);
    };
  }

 private:
  /// On the interface through which the peer came, and with the provider whose capabilities were declared.
  [[nodiscard]] std::unique_ptr<Port> open_port(const Options& options, int link) const {
    const Query query{options.delivery == Delivery::reliable ? reliable_name_ : query_.provider, query_.domain,
                      host_of(os::SocketAddress::local_of(link)), query_.device_memory};
    Provider provider = Provider::find(query, options.delivery);
    if (!provider) Provider::throw_missing(query);
    return std::make_unique<Port>(std::move(provider),
                                  options.waiting != Waiting::spin || options.progress == Progress::thread);
  }

  Query query_;
  std::string reliable_name_;
  bool has_datagrams_ = false;
  bool has_rma_ = false;
  bool has_atomics_ = false;
};

SharedFactory factory_for(const Address& address) { return std::make_shared<OfiFactory>(address); }

constexpr std::array transports{Transport{"ofi", factory_for}};

}  // namespace
}  // namespace hetcomm::detail::ofi

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::ofi::transports);
