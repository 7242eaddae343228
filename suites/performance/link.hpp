// What an adapter must offer for the suites to measure it.
//
// An adapter is a *stack*: a class built from a Site, on every rank at once, afresh for each slice. Its constructor
// may use `Site::peers` to pass addresses. It has `Link`, `Window` or both, as nested types.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include "performance/slice.hpp"

namespace hetbench {

using Bytes = std::span<std::byte>;

/// The buffers of one direction: `slots` of them, a power of two, used in rotation.
struct Lane {
  std::size_t size = 8;
  std::size_t slots = 2;
  std::size_t blocks = 1;
  bool is_control = false;  ///< It carries only acknowledgements, which stay on the host whatever the payloads do.

  /// Slots never share a cache line, and large ones start on a page.
  [[nodiscard]] std::size_t stride() const {
    const std::size_t unit = size < 4096 ? 64 : 4096;
    return (size + unit - 1) / unit * unit;
  }
  [[nodiscard]] std::size_t bytes() const { return stride() * slots; }

  struct Piece {
    std::size_t offset, size;
  };
  /// Where in its slot the i-th block of a message lies: back to front, so that no stack can join two into one.
  [[nodiscard]] Piece piece(std::size_t index) const {
    const std::size_t begin = size * (blocks - 1 - index) / blocks;
    return {begin, size * (blocks - index) / blocks - begin};
  }
};

/// One rank's `out` is its peer's `in`.
struct Lanes {
  Lane out, in;
  [[nodiscard]] Lanes mirrored() const { return {in, out}; }
};

/// A connection that carries messages. Slots are started and waited for in rotation, and a suite never sends more
/// messages than the peer has slots free. Errors are exceptions. The destructor takes back what is still posted.
///
/// A link may also have `Bytes claim(slot)` and `send_claimed()`, to build a message in the peer's memory.
template <class L>
concept MessageLink = requires(L link, std::size_t slot, nanoseconds patience, Outcome& outcome) {
  { link.outboxes() } -> std::same_as<std::byte*>;  // `Lane::bytes()` of them.
  { link.inboxes() } -> std::same_as<std::byte*>;
  { link.lossy() } -> std::same_as<bool>;
  link.start_send(slot);
  link.wait_send(slot);
  link.post_recv(slot);
  link.wait_recv(slot);                                          // Advances started sends as well.
  { link.wait_recv_for(slot, patience) } -> std::same_as<bool>;  // Zero polls.
  link.describe(outcome);
};

/// A link whose boxes stand for payloads on a device: see devices/any_stack.hpp.
template <class L>
concept DeviceAware = requires(L link, std::size_t slot) {
  link.store(slot);
  link.load(slot);
};

template <class S>
concept MessageStack = MessageLink<typename S::Link> && std::constructible_from<typename S::Link, S&, const Lanes&>;

/// A stack whose links are made on demand, without `Site::peers`: rank 0 accepts and rank 1 connects.
template <class S>
concept ConnectingStack = MessageStack<S> && requires(const S stack) { stack.require_connections(); };

/// One whose links throw PeerLost when the peer is killed, and that works on both sides of a `fork`.
template <class S>
concept SurvivingStack = MessageStack<S> && requires(const S stack) { stack.require_survival(); };

/// One with a reliable link that opens `Slice::variant` connections in all, and waits to receive on all of them at
/// once. Only one carries messages. Each takes `descriptors_each` descriptors.
template <class S>
concept PollingStack = MessageLink<typename S::PolledLink> && requires { S::PolledLink::descriptors_each; };

/// Rank 1 exposes `targets` separate regions of `bytes` each, and rank 0 has `bytes` of its own.
struct Exposure {
  std::size_t bytes = 0;
  std::size_t targets = 1;
};

/// One-sided access by rank 0 to the memory of rank 1.
template <class W>
concept OneSidedWindow =
    requires(W window, std::size_t target, std::size_t offset, std::size_t size, Outcome& outcome) {
      { window.memory(target) } -> std::same_as<std::byte*>;  // Rank 1: that region. Rank 0: its own, as target 0.
      window.write(target, offset, offset, size);  // To there, from here. Need not be complete before `flush`.
      window.flush();
      window.read(offset, size);  // From target 0, to the same offset here. Complete on return.
      { window.fetch_add(offset) } -> std::same_as<std::uint64_t>;  // Adds one to a word of target 0.
      window.meet();  // A barrier, in which a target serves the accesses that its stack cannot do without it.
      window.describe(outcome);
    };

template <class S>
concept OneSidedStack =
    OneSidedWindow<typename S::Window> && std::constructible_from<typename S::Window, S&, const Exposure&>;

}  // namespace hetbench
