#include "handshake/transport.hpp"

namespace hetcomm::detail {

Capabilities settle_capabilities(std::string_view transport, FeatureList features, const Options& options) {
  Capabilities result{.transport = std::string(transport), .delivery = options.delivery};
  const auto support = [&](Feature feature) -> Support& {
    return result.features.at(static_cast<std::size_t>(feature));
  };
  for (const auto& [feature, how] : features) support(feature) = how;

  if (result.delivery == Delivery::natural) {
    result.delivery = result.has(Feature::reliable) ? Delivery::reliable : Delivery::unreliable;
  }
  const bool reliable = result.delivery == Delivery::reliable;
  if (!result.has(reliable ? Feature::reliable : Feature::unreliable)) {
    throw Error(Status::unsupported, result.transport + " has no " + std::string(to_string(result.delivery)) +
                                         " delivery; change Options::delivery, or the address");
  }
  result.max_message = reliable ? max_reliable_message : max_unreliable_message;
  for (const Feature feature : {Feature::one_sided, Feature::atomics, Feature::direct_access, Feature::unstaged}) {
    if (!reliable) support(feature) = Support::absent;
  }

  if (options.realtime && !result.has(Feature::realtime)) {
    throw Error(Status::unsupported, "Options::realtime cannot be promised on " + result.transport +
                                         ", whose own library allocates during transfers; use thread, shm, tcp or udp, "
                                         "or leave the option out");
  }
  for (const Feature feature : options.require) {
    if (static_cast<std::size_t>(feature) < result.features.size() && result.has(feature)) continue;
    throw Error(Status::unsupported, std::string(to_string(result.delivery)) + " " + result.transport +
                                         " lacks the feature '" + std::string(to_string(feature)) +
                                         "'; take it out of Options::require, or change the address");
  }
  return result;
}

std::unique_ptr<Dialer> already_connected(std::unique_ptr<Connection> connection) {
  struct Connected final : Dialer {
    [[nodiscard]] bool is_ready() const noexcept override { return true; }
    std::unique_ptr<Connection> take() override { return std::move(connection); }
    std::unique_ptr<Connection> connection;
  };
  auto dialer = std::make_unique<Connected>();
  dialer->connection = std::move(connection);
  return dialer;
}

}  // namespace hetcomm::detail
