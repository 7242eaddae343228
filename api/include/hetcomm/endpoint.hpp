// Endpoints, and the two ways to get one: accept and connect.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <hetcomm/buffer.hpp>
#include <hetcomm/options.hpp>
#include <hetcomm/remote.hpp>
#include <hetcomm/request.hpp>
#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

namespace detail {
class EndpointState;
class Acceptor;
}  // namespace detail

/// One side of a connection. One thread at a time may use it, with its requests and remotes; any may `abort` (R10).
/// In a forked child its calls are `failed`, and the parent's connection is not touched.
class HETCOMM_API Endpoint {
 public:
  /// An endpoint that is already closed.
  Endpoint() noexcept = default;
  Endpoint(Endpoint&& other) noexcept = default;
  Endpoint& operator=(Endpoint&& other) noexcept;
  /// Closes, draining for at most a second.
  ~Endpoint();

  /// Sends the blocks as one message. `ok` means that they may be reused, not that the peer has them (R4).
  /// After `timed_out`, the peer never sees the message (R6).
  Result send(const Blocks& blocks, Timeout timeout, std::uint32_t note = 0) noexcept;

  /// Receives the next message into the blocks. After `timed_out`, the next receive gets it whole (R6).
  Result recv(const Blocks& blocks, Timeout timeout) noexcept;

  /// The same two as requests. They throw Error where the call would be `invalid_argument`.
  /// Memory that is not in a Buffer must outlive the request.
  [[nodiscard]] Request prepare_send(const LastingBlocks& blocks);
  [[nodiscard]] Request prepare_recv(const LastingBlocks& blocks);

  /// Where to build the next message: `own.size()` bytes of the peer's next started receive if that is mapped and
  /// large enough, and otherwise `own`. Fill it and send it once (R12). It is valid until then, until `own` is claimed
  /// again, and until `close` or `abort`. A message that is sent before it takes that receive, and the claimed block is
  /// then sent as any other memory.
  [[nodiscard]] Block claim(LastingBlock own) noexcept;

  /// The peer's `Options::buffers[index]`. Throws Error.
  [[nodiscard]] Remote remote(std::size_t index);

  /// Lets the peer reach `buffer`, once it has the token, until `withdraw` or `close`. Throws Error.
  [[nodiscard]] Token expose(const Buffer& buffer, Access access);

  /// Ends an exposure. The peer's later accesses are `invalid_argument`. Throws Error for a token not in force here.
  void withdraw(const Token& token);

  /// Resolves a token that the peer made on this connection. Throws Error for any other.
  [[nodiscard]] Remote attach(const Token& token);

  /// Waits until all earlier one-sided operations have taken effect at the target (R4).
  /// Returns `invalid_argument`, once, if a write was lost because it raced with `withdraw`; so may `close`.
  [[nodiscard]] Status flush(Timeout timeout) noexcept;

  /// Drains started sends and one-sided operations, cancels what is left, tells the peer, and frees everything.
  /// Returns `timed_out` if draining did; and `closed` or `disconnected` if the peer has ended, and is not known to
  /// have taken every reliable message and write. It does not wait for the peer to close (R7).
  [[nodiscard]] Status close(Timeout timeout) noexcept;

  /// Ends the endpoint now, from any thread: waits return `cancelled`, and the peer sees `disconnected`.
  void abort() noexcept;

  [[nodiscard]] const Capabilities& capabilities() const noexcept;

  /// Why the endpoint ended, or else why a call on it last failed, with the cure. Empty if neither has happened.
  [[nodiscard]] std::string reason() const;

  /// It still answers after the end.
  [[nodiscard]] Stats stats() const noexcept;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::EndpointState> state_;
};

/// Holds an address, and makes an endpoint for each peer that connects. Endpoints may outlive it.
class HETCOMM_API Listener {
 public:
  /// Binds `address`, such as "shm://camera" or "tcp://127.0.0.1:0". Throws Error: `busy` if it is taken.
  explicit Listener(std::string_view address, const Options& options = {});
  Listener(Listener&& other) noexcept;
  Listener& operator=(Listener&& other) noexcept;
  ~Listener();

  /// The address for peers to connect to, with the port that was picked.
  [[nodiscard]] std::string address() const;

  /// The next peer. Strangers are dropped silently (R13). Throws Error, and stays usable: `timed_out`, or
  /// `invalid_argument` naming an option on which an admitted peer disagrees.
  [[nodiscard]] Endpoint accept(Timeout timeout);

 private:
  std::unique_ptr<detail::Acceptor> acceptor_;
};

/// Connects to a listener that is in `accept`, trying until the timeout, so either side may start first. Throws Error.
[[nodiscard]] HETCOMM_API Endpoint connect(std::string_view address, const Options& options, Timeout timeout);
[[nodiscard]] HETCOMM_API Endpoint connect(std::string_view address, Timeout timeout);

}  // namespace hetcomm
