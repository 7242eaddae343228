// Set-up by one thread, which lets listeners and connectors take turns.
#pragma once

#include <optional>
#include <span>

#include "support/suite.hpp"

namespace hetcomm::conformance {

/// Calls `attempt` until it gives something, and returns that.
template <class Attempt>
auto eventually(Attempt attempt, Where where = Where::current()) {
  for (const auto deadline = Clock::now() + patience;; sleep_for(100us)) {
    if (auto result = attempt()) return result;
    must_hold(Clock::now() < deadline, "it happens in time", where);
  }
}

/// Both ends, of which exactly one of the listeners must have given the first.
inline Pair take_turns(std::span<Listener> listeners, Connector& connector, Where where = Where::current()) {
  std::optional<Endpoint> accepted;
  std::optional<Endpoint> connected = eventually(
      [&] {
        for (Listener& listener : listeners) {
          std::optional<Endpoint> endpoint = listener.try_accept();
          must_hold(!endpoint || !accepted, "one connector is accepted once", where);
          if (endpoint) accepted = std::move(endpoint);
        }
        return connector.try_connect();
      },
      where);
  // A third party's connection needs no answer from the listener's application.
  if (!accepted && (current().transport->reach & library_peers) == 0) accepted = listeners[0].accept(patience);
  must_hold(accepted.has_value(), "the listener's application has its endpoint first", where);
  return {std::move(*accepted), std::move(*connected)};
}

inline Pair take_turns(Listener& listener, Connector& connector, Where where = Where::current()) {
  return take_turns({&listener, 1}, connector, where);
}

/// Shows that the two ends are each other's.
inline void must_be_joined(Pair& pair, Where where = Where::current()) {
  for (const auto& [from, to] : {std::pair(&pair.connected, &pair.accepted), {&pair.accepted, &pair.connected}}) {
    const Area sent(8, 1);
    const Area got(8);
    must(from->send(sent.block(), patience), Status::ok, where);
    must(to->recv(got.block(), patience), Status::ok, where);
    got.must_hold(1);
  }
}

}  // namespace hetcomm::conformance
