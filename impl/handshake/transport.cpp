#include "handshake/transport.hpp"

#include <algorithm>
#include <thread>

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

  for (const Feature feature : options.require) {
    if (static_cast<std::size_t>(feature) < result.features.size() && result.has(feature)) continue;
    throw Error(Status::unsupported, std::string(to_string(result.delivery)) + " " + result.transport +
                                         " lacks the feature '" + std::string(to_string(feature)) +
                                         "'; take it out of Options::require, or change the address");
  }
  return result;
}

void throw_accept_timeout(const std::string& address, const std::string& last_failure) {
  throw Error(Status::timed_out, "no peer connected to " + address + " in time" +
                                     (last_failure.empty() ? "" : "; one was turned away because " + last_failure));
}

void throw_connect_timeout(const Address& address, const std::string& last_failure) {
  throw Error(Status::timed_out, "could not connect to " + address.text() + " in time (" + last_failure +
                                     "); check that a listener is accepting at that address");
}

bool Retry::again() noexcept {
  if (os::Clock::now() >= deadline_) return false;
  std::this_thread::sleep_until(std::min(deadline_, os::Clock::now() + pause_));
  pause_ = std::min<std::chrono::microseconds>(pause_ * 2, std::chrono::milliseconds(20));
  return true;
}

}  // namespace hetcomm::detail
