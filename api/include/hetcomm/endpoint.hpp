// Endpoints, and the ways to get one: accept and connect.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hetcomm/buffer.hpp>
#include <hetcomm/options.hpp>
#include <hetcomm/remote.hpp>
#include <hetcomm/request.hpp>
#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

namespace detail {
class EndpointState;
class ListenerState;
class ConnectorState;
}  // namespace detail

/// Who is at the other end.
struct Peer {
  /// With this endpoint's scheme: "tcp://192.0.2.7:41234", or "shm://camera". Empty where anybody may send.
  std::string address;
  // On `shm` and `thread`, as the kernel saw the peer's process when it connected.
  pid_t pid = 0;                       ///< Otherwise 0, as it is for a process in another pid namespace.
  uid_t uid = static_cast<uid_t>(-1);  ///< Otherwise -1.
};

/// One side of a connection. Any threads may use it at once, until it is moved from or destroyed (R10).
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
  /// A long message starts again from its beginning at each try, so use a request if you cannot wait.
  Result send(const Blocks& blocks, Timeout timeout, std::uint32_t note = 0) noexcept;

  /// Receives the next message into the blocks. After `timed_out`, the next receive gets it whole (R6).
  /// A receive that times out in the middle of a message copies the part that has come, for the next receive. To avoid
  /// that copy, it runs past its timeout while a message of over 32 MiB is arriving at 250 MB/s or more. If there is no
  /// memory for the copy, it runs on while bytes keep arriving, and fails the endpoint half a second after they stop.
  Result recv(const Blocks& blocks, Timeout timeout) noexcept;

  /// The same two as requests. They throw Error where the call would be `invalid_argument`.
  /// Memory that is not in a Buffer must outlive the request.
  [[nodiscard]] Request prepare_send(const LastingBlocks& blocks);
  [[nodiscard]] Request prepare_recv(const LastingBlocks& blocks);

  /// Receives a message of any length. Its start goes to `head`, which may be empty. After `ok`, `rest` is exactly
  /// what follows (R3). The peer chooses that length. On `tcp+raw` it takes the bytes that are waiting, at least one.
  /// Do not touch `rest` while the request is started, and do not use `start_prefix`.
  Result recv_whole(Block head, std::vector<std::byte>& rest, Timeout timeout) noexcept;
  [[nodiscard]] Request prepare_recv_whole(LastingBlock head, std::vector<std::byte>& rest);

  /// Waits for the next message that no started receive is for, and tells its `bytes` and `note`. The message is left
  /// for the next receive (R15).
  Result peek(Timeout timeout) noexcept;
  [[nodiscard]] Request prepare_peek();

  /// Where to build the next message: `own.size()` bytes of the peer's next started receive if that is mapped and
  /// large enough, and otherwise `own`. Fill it and send it once (R12). It is valid until then, until `own` is claimed
  /// again, and until `close` or `abort`. A message that is sent before it takes that receive, and the claimed block is
  /// then sent as any other memory.
  /// Until then, a claim for other memory returns that memory. For a device's block, it always returns `own`.
  [[nodiscard]] Block claim(LastingBlock own) noexcept;

  /// The peer's `Options::buffers[index]`. Throws Error.
  [[nodiscard]] Remote remote(std::size_t index);

  /// Lets the peer reach `buffer`, once it has the token, until `withdraw` or `close`. Throws Error.
  /// At most 1024 are exposed at a time. On `shm` it throws `busy` after about 250 while the peer makes no call.
  [[nodiscard]] Token expose(const Buffer& buffer, Access access);

  /// Ends an exposure. The peer's later accesses are `invalid_argument`. Throws Error for a token not in force here.
  void withdraw(const Token& token);

  /// Resolves a token that the peer made on this connection. Throws Error for any other.
  [[nodiscard]] Remote attach(const Token& token);

  /// Waits until all earlier one-sided operations have taken effect at the target (R4).
  /// Returns `invalid_argument`, once, if a write was lost because it raced with `withdraw`; so may `close`.
  /// To flush many endpoints, first call it on each with a timeout of zero, so that their round trips overlap.
  [[nodiscard]] Status flush(Timeout timeout) noexcept;

  /// Drains started sends and one-sided operations, cancels what is left, tells the peer, and frees everything.
  /// Returns `timed_out` if draining did; and `closed` or `disconnected` if the peer has ended, and is not known to
  /// have taken every reliable message and write. It does not wait for the peer to close (R7).
  /// While it drains with no receive started, the peer's sends are `closed`. A second call repeats the first's answer.
  [[nodiscard]] Status close(Timeout timeout) noexcept;

  /// Ends the endpoint now: waits return `cancelled`, and the peer sees `disconnected`.
  void abort() noexcept;

  [[nodiscard]] const Capabilities& capabilities() const noexcept;

  /// Who is at the other end. It can still be called after the endpoint has ended.
  [[nodiscard]] Peer peer() const;

  /// Why the endpoint ended, or else why a call on it last failed, with the cure. Empty if neither has happened.
  [[nodiscard]] std::string reason() const;

  /// The counts of messages so far. It can still be called after the endpoint has ended.
  [[nodiscard]] Stats stats() const noexcept;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::EndpointState> state_;
};

/// Counts who has come to a Listener.
struct ListenerStats {
  std::uint64_t accepted = 0;
  std::uint64_t refused = 0;  ///< The sum of the rest.

  std::uint64_t not_hetcomm = 0;    ///< It did not speak hetcomm.
  std::uint64_t wrong_version = 0;  ///< It is of a release with another protocol.
  std::uint64_t wrong_secret = 0;
  std::uint64_t wrong_user = 0;
  std::uint64_t disagreed = 0;   ///< Its transport, or an option, was another.
  std::uint64_t unfinished = 0;  ///< It hung up or fell silent, or was dropped to make room.
  std::uint64_t failed = 0;      ///< This side could not set the endpoint up.
};

/// Holds an address, and makes an endpoint for each peer that connects. Endpoints may outlive it.
/// Any threads may use it at once.
/// Handshakes advance only in `accept`, `try_accept`, or the `wait` of a Poller that has it. At most 256 are pending;
/// in a larger burst some peers are dropped, and come again by themselves. A forked child can use it, keeps its address
/// taken, and leaves the handshakes that were under way to the parent.
class HETCOMM_API Listener {
 public:
  /// Binds `address`, such as "shm://camera" or "tcp://127.0.0.1:0". Throws Error: `busy` if it is taken.
  /// A host name waits for the resolver. `0.0.0.0` and `[::]` listen on every interface of their own family.
  explicit Listener(std::string_view address, const Options& options = {});
  Listener(Listener&& other) noexcept;
  Listener& operator=(Listener&& other) noexcept;
  ~Listener();

  /// The address for peers to connect to, with the port that was picked.
  [[nodiscard]] std::string address() const;

  /// The next peer. Strangers are dropped silently (R13). Throws Error, and stays usable: `timed_out`, or
  /// `invalid_argument` naming an option on which an admitted peer disagrees.
  /// With no descriptor for a peer it throws `failed`, and leaves the waiting peers alone for 100 ms.
  [[nodiscard]] Endpoint accept(Timeout timeout);

  /// The same without waiting: nothing if no peer is ready yet. A Poller tells when one is (R14).
  [[nodiscard]] std::optional<Endpoint> try_accept();

  /// Frees the address. Every `accept` and `try_accept`, also one that is waiting, then throws `cancelled`.
  void abort() noexcept;

  [[nodiscard]] ListenerStats stats() const noexcept;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::ListenerState> state_;
};

/// `connect` without waiting. It advances during `try_connect`, and in the `wait` of a Poller that it is added to.
/// Any threads may use it at once.
class HETCOMM_API Connector {
 public:
  /// Throws Error for an address or options that can never work. The timeout counts from here.
  Connector(std::string_view address, const Options& options, Timeout timeout);
  Connector(std::string_view address, Timeout timeout);
  Connector(Connector&& other) noexcept;
  Connector& operator=(Connector&& other) noexcept;
  ~Connector();

  /// The endpoint, once; nothing while it is not ready yet. Throws Error as `connect` does, and `closed` after that.
  [[nodiscard]] std::optional<Endpoint> try_connect();

  /// Gives up. `try_connect` then throws `cancelled`.
  void abort() noexcept;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::ConnectorState> state_;
};

/// Connects to a listener that is accepting, trying until the timeout, so either side may start first. Throws Error.
/// The handshake takes a few round trips, so the timeout must be above zero. It includes looking up a host name, which
/// is done again between attempts. A name that never resolves is named in the `timed_out` error.
[[nodiscard]] HETCOMM_API Endpoint connect(std::string_view address, const Options& options, Timeout timeout);
[[nodiscard]] HETCOMM_API Endpoint connect(std::string_view address, Timeout timeout);

}  // namespace hetcomm
