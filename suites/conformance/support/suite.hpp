// All that a file of checks needs.
#pragma once

#include <deque>  // IWYU pragma: export
#include <ostream>

#include <gtest/gtest.h>  // IWYU pragma: export

#include "support/area.hpp"     // IWYU pragma: export
#include "support/catalog.hpp"  // IWYU pragma: export
#include "support/must.hpp"     // IWYU pragma: export
#include "support/peer.hpp"     // IWYU pragma: export

namespace hetcomm {

inline void PrintTo(Status status, std::ostream* out) { *out << to_string(status); }
inline void PrintTo(Route route, std::ostream* out) { *out << to_string(route); }

namespace conformance {

using std::this_thread::sleep_for;

/// More than any transport stores for a receiver that makes no call, so such a send is left in mid-message.
inline constexpr std::size_t beyond_buffering = 12 * mib;

/// `size`, or the longest message if that is shorter: an RDMA datagram holds only one MTU.
inline std::size_t at_most(std::size_t size, const Endpoint& endpoint) {
  return std::min<std::uint64_t>(size, endpoint.capabilities().max_message);
}

Request started(Request request, std::uint32_t note = 0, Where where = Where::current());

/// A peer's role. It starts a send of `beyond_buffering` bytes with seed 1, and makes no call until it has met the
/// other side. Then it sends 8 bytes with seed 2, and awaits a signal.
void stall_in_mid_message(Side& other);

/// The current case's options, with one buffer listed for the peer.
Options listing(const Area& area, Access access = Access::read_write);

/// Shows that the endpoint still works in both directions. One side asks, and the other answers.
void ask(Endpoint& endpoint, Where where = Where::current());
void answer(Endpoint& endpoint, Where where = Where::current());

/// Calls `destroy_in` with every order of the steps 0 to 3, after which this process must hold what it did before.
void must_leak_in_no_order(const std::function<void(const std::array<int, 4>&)>& destroy_in);

/// Starts a new peer, accepts it on the listener, and exchanges messages with it.
void must_serve_a_peer(Listener& listener, Where where = Where::current());

}  // namespace conformance
}  // namespace hetcomm
