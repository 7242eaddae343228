#pragma once

#include <hetcomm/options.hpp>

#include "base/address.hpp"

namespace hetcomm::detail::topic {

/// On such an address the publisher connects, and each subscriber listens.
inline bool is_multicast(const Address& address) { return address.scheme().ends_with("mcast"); }

/// For the endpoints beneath a PublisherOptions or a SubscriberOptions. Throws Error if the address is not for topics.
Options endpoint_options(const Address& address, const auto& options) {
  if (address.scheme().ends_with("+raw")) address.reject("a topic cannot talk to third parties; leave out '+raw'");
  return {.waiting = Waiting::sleep,
          .peer_timeout = options.peer_timeout,
          .secret = options.secret,
          .any_user = options.any_user,
          .coalesce = address.scheme() == "udp" || address.scheme() == "mcast",
          .realtime = options.realtime,
          .priority = options.priority,
          .is_for_topic = true};
}

}  // namespace hetcomm::detail::topic
