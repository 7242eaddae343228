// What an adapter must offer for the suites to measure it.
//
// An adapter is a *stack*: a class built from a Site, on every rank at once, afresh for each slice. Its constructor
// may use `Site::peers` to pass addresses. It has `Connection`, `Window` or both, as nested types.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include "performance/slice.hpp"

namespace hetbench {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

/// The buffers of one direction: `slots` of them, a power of two, used in rotation.
struct Layout {
  std::size_t size = 8;
  std::size_t slots = 2;
  std::size_t blocks = 1;
  bool is_control = false;  ///< It carries only acknowledgements, which stay on the host whatever the payloads do.

  /// Not by this machine's own cache line and page, since a peer on another host must find the same.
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
struct Layouts {
  Layout out, in;
  [[nodiscard]] Layouts mirrored() const { return {in, out}; }
};

/// A connection that carries messages. Slots are started and waited for in rotation, and a suite never sends more
/// messages than the peer has slots free. Errors are exceptions. The destructor takes back what is still posted.
///
/// A connection may also have `Bytes claim(slot)` and `send_claimed()`, to build a message in the peer's memory.
template <class L>
concept MessageConnection = requires(L connection, std::size_t slot, nanoseconds patience, Outcome& outcome) {
  { connection.outboxes() } -> std::same_as<std::byte*>;  // `Layout::bytes()` of them.
  { connection.inboxes() } -> std::same_as<std::byte*>;
  { connection.lossy() } -> std::same_as<bool>;
  connection.start_send(slot);
  connection.wait_send(slot);
  connection.post_recv(slot);
  connection.wait_recv(slot);                                          // Advances started sends as well.
  { connection.wait_recv_for(slot, patience) } -> std::same_as<bool>;  // Zero polls.
  connection.describe(outcome);
};

/// A connection whose library has no other way to send, so that `claim` serves every suite, and not only `handoff`.
template <class L>
concept AlwaysClaiming = L::always_claims;

/// A connection that shows a message where its library put it, and not in an inbox. The view lasts until the next wait.
template <class L>
concept ReceivingInPlace = requires(L connection) {
  { connection.received() } -> std::same_as<ConstBytes>;
};

/// The message that the latest wait brought, which was for `inbox`.
template <class L>
[[gnu::always_inline]] inline ConstBytes latest_message([[maybe_unused]] L& connection, [[maybe_unused]] Bytes inbox) {
  if constexpr (ReceivingInPlace<L>) {
    return connection.received();
  } else {
    return inbox;
  }
}

/// A connection whose boxes stand for payloads on a device: see devices/any_stack.hpp.
template <class L>
concept DeviceAware = requires(L connection, std::size_t slot) {
  connection.store(slot);
  connection.load(slot);
};

template <class S>
concept MessageStack =
    MessageConnection<typename S::Connection> && std::constructible_from<typename S::Connection, S&, const Layouts&>;

/// A stack whose connections are made on demand, without `Site::peers`: rank 0 accepts and rank 1 connects.
template <class S>
concept ConnectingStack = MessageStack<S> && requires(const S stack) { stack.require_connections(); };

/// One whose connections throw PeerLost when the peer is killed, and that works on both sides of a `fork`.
template <class S>
concept SurvivingStack = MessageStack<S> && requires(const S stack) { stack.require_survival(); };

/// One with a reliable connection that opens `Slice::variant` connections in all, and waits to receive on all of them
/// at once. Only one carries messages. Each takes `descriptors_each` descriptors.
template <class S>
concept PollingStack =
    MessageConnection<typename S::PolledConnection> && requires { S::PolledConnection::descriptors_each; };

/// What rank 0 publishes to the next `readers` ranks. No frame may be lost: a publisher that is ahead waits.
struct Topic {
  std::string name{};     ///< The same on every rank, and of no other topic. It has only letters, digits and hyphens.
  std::size_t size = 0;   ///< Of every frame.
  std::size_t slots = 0;  ///< How many frames the publisher may be ahead.
  std::size_t readers = 1;
  const Site& site;
};

template <class S>
concept TopicStack = std::constructible_from<typename S::Publisher, const Topic&> &&
                     std::constructible_from<typename S::Subscriber, const Topic&, const std::string&> &&
                     requires(S::Publisher publisher, S::Subscriber subscriber) {
                       { publisher.address() } -> std::same_as<std::string>;
                       publisher.await_subscribers();  // It is called while they are being made.
                       { publisher.loan() } -> std::same_as<Bytes>;
                       publisher.publish();
                       publisher.flush();  // After this, frames reach the readers though the publisher makes no call.
                       { subscriber.take() } -> std::same_as<ConstBytes>;  // The view lasts until the next call.
                     };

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
