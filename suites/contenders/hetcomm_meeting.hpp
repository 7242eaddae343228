// What hetcomm's contenders share.
#pragma once

#include <unistd.h>

#include <hetcomm/hetcomm.hpp>

#include "performance/stack.hpp"

namespace hetbench {

inline constexpr std::chrono::seconds setup_timeout(10);

[[noreturn, gnu::cold]] inline void fail(hetcomm::Status status) {
  if (status == hetcomm::Status::disconnected) throw PeerLost();
  throw std::runtime_error("a transfer ended as " + std::string(to_string(status)));
}

[[gnu::always_inline]] inline void expect_ok(hetcomm::Status status) {
  if (status != hetcomm::Status::ok) [[unlikely]] {
    fail(status);
  }
}

inline std::string start_hetcomm(const Place& /*place*/, Peers& /*peers*/) {
  return "hetcomm " + std::string(hetcomm::version());
}

inline hetcomm::Options options_for(const Place& place) {
  constexpr std::array waiting{hetcomm::Waiting::spin, hetcomm::Waiting::sleep, hetcomm::Waiting::adaptive};
  return {.waiting = waiting.at(static_cast<std::size_t>(place.wait)),
          .depth = 256,  // A full window in each direction.
          .secret = place.secret.empty() && place.transport == "tls" ? "only on loopback" : place.secret};
}

inline std::string any_port_on(const Place& place) {
  return (place.address.find(':') != std::string::npos ? "[" + place.address + "]" : place.address) + ":0";
}

/// To listen on, for a transport that takes no parameters.
inline std::string plain_address(const Site& site, const std::string& scheme) {
  if (scheme != "thread" && scheme != "shm") return scheme + "://" + any_port_on(site);
  return scheme + "://hetbench-" + std::to_string(getpid()) + "-" + std::to_string(site.slice.seed);
}

inline void require_room(const hetcomm::Endpoint& endpoint, const Layouts& layouts) {
  if (const auto most = endpoint.capabilities().max_message; std::max(layouts.out.size, layouts.in.size) > most) {
    throw Unsupported("a datagram holds at most " + std::to_string(most) + " B");
  }
}

}  // namespace hetbench
