// The seam under the protocol: all that a new transport has to write.
//
// A driver carries bytes to one peer, in order, and holds the writer back while the reader is behind. The protocol does
// the rest: messages, timeouts, one-sided access, device memory, and how a connection ends. Beside each driver it keeps
// a lifeline, the TCP connection on which the peers met, so a driver need not find out what has become of its peer.
//
// To add a transport:
//   1. Derive from Driver, and write `write`, `read`, `arm` and `drained`. A medium that carries packets derives from
//      PacketDriver instead (packet_driver.hpp), and one that can reach the peer's memory adds Rdma (rdma.hpp).
//   2. Derive from ChannelFactory (handshake/channel_factory.hpp). Its `begin` puts this side's address in the offer,
//      and returns a function that takes the peer's, makes the driver, and calls `make_channel`.
//   3. Name the factory in a Transport, and list that in transport/registry.cpp.
//   4. List an address in suites/conformance/transports.cpp, which runs every rule on it.
// tests/transport/pipe_transport.cpp is a whole example.
#pragma once

#include <sys/uio.h>

#include <memory>
#include <span>
#include <tuple>

#include <hetcomm/options.hpp>

#include "channel/channel.hpp"
#include "os/stream.hpp"

namespace hetcomm::detail {

class Rdma;

/// No call waits, and only `establish` throws. One thread at a time makes them, except for `interrupt`.
class Driver {
 public:
  struct Traits {
    /// One `write` is given at most this much, and under 256 bytes of framing; if it `copies`, `frame_overhead` bytes.
    std::size_t max_payload = std::size_t{1} << 20;
    /// Bytes pass through the driver's own memory, so a `read` makes no system call.
    bool copies = false;
    /// If it `copies`: a frame with up to this much payload is copied once more, which takes less code.
    std::size_t most_flat = 128;
    /// It never holds a writer back for the reader, and may lose the bytes of a `write`, though only all together.
    bool is_lossy = false;
    /// As on TCP, writing to a peer that has closed destroys what that peer had yet to deliver.
    bool resets = false;
    /// A `write` costs so much more than a copy that the short frames of a burst should share one.
    bool batches = false;
    /// See `Channel::Traits`.
    unsigned polls_per_check = 4;
  };
  static constexpr std::size_t frame_overhead = 17;

  explicit Driver(const Traits& traits) noexcept : traits_(traits) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// Takes the start of the pieces, and returns how many bytes that was: zero if there is no room now. Their memory is
  /// free on return. With `more`, the rest of their message follows at once.
  virtual std::size_t write(std::span<iovec> pieces, bool more) noexcept = 0;

  /// Fills the start of the pieces with what has come, and returns how many bytes that was.
  virtual std::size_t read(std::span<iovec> pieces) noexcept = 0;

  /// Adds what to sleep on until `poll`, or one of the two that is asked for, can do more. False if one can already.
  /// `disarm` follows either way. See `Channel::arm` for descriptors and timers.
  virtual bool arm(os::PollSet& set, bool reads, bool writes) noexcept = 0;

  /// Whether what was written would still reach the peer if the driver were destroyed now. The last `spare` bytes need
  /// not. If it says no, `arm` must see to it that it is asked again.
  virtual bool drained(std::uint64_t spare) noexcept = 0;

  // A driver writes only those of the rest that concern it.

  /// Does work of its own, such as taking completions. True if there was any.
  virtual bool poll() noexcept { return false; }
  virtual void disarm() noexcept {}

  /// How many of the last bytes that `write` took would be lost if this process ended now. Their sends stay pending,
  /// and ask again after each `poll`, so `arm` must end a sleep when there are fewer.
  virtual std::uint64_t backlog() noexcept { return 0; }
  /// The part of those that is in this process, and leaves only through `poll` or `push`.
  [[nodiscard]] virtual std::uint64_t unsent() const noexcept { return 0; }
  /// From now on the peer may write though this side's application only sends: one-sided access has begun.
  virtual void expect_answers() noexcept {}

  /// For a driver that `batches`: a `write` whose bytes the kernel may keep until the next one, or `push`. They outlast
  /// this process, unless it ends with `has_unread`.
  virtual std::size_t write_corked(std::span<iovec> pieces) noexcept { return write(pieces, false); }
  /// The longest payload for which that pays.
  [[nodiscard]] virtual std::size_t most_corked() const noexcept { return 0; }
  virtual void push() noexcept {}
  virtual bool has_unread() noexcept { return false; }

  /// A `read` that sleeps for a few milliseconds if nothing has come, and no longer after `interrupt`. Empty if the
  /// driver has none.
  virtual std::optional<std::size_t> read_or_sleep(std::span<std::byte> /*bytes*/) noexcept { return std::nullopt; }
  /// This side is aborting. Any thread may call this, during any other call.
  virtual void interrupt() noexcept {}

  /// The lifeline says that the peer is gone, and how. From now on only `poll`, `read` and `arm` for reading are
  /// called, until `has_ended` or until no more messages are expected. The driver must send nothing of its own.
  virtual void lose_peer(Status /*verdict*/) noexcept {}
  /// The last call before the destructor, if the endpoint ends in good order.
  virtual void close() noexcept {}

  /// These mean what they do in Channel.
  virtual void amend(Capabilities& /*capabilities*/) const {}
  virtual bool establish() { return true; }
  virtual void check_liveness() noexcept {}

  [[nodiscard]] virtual Rdma* rdma() noexcept { return nullptr; }

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }
  [[nodiscard]] Status fault() const noexcept { return fault_; }
  [[nodiscard]] const char* reason() const noexcept { return reason_; }
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }

 protected:
  /// Nothing more can be written: the connection is `disconnected`, or has `failed` for a reason other than the peer's
  /// end. If the lifeline knows better, its verdict stands.
  void fail(Status how, const char* reason = nullptr) noexcept {
    if (fault_ == Status::ok) std::tie(fault_, reason_) = std::pair(how, reason);
  }
  /// `read` has returned all that will ever come.
  void end_input() noexcept {
    has_ended_ = true;
    fail(Status::disconnected);
  }

 private:
  Traits traits_;
  Status fault_ = Status::ok;
  const char* reason_ = nullptr;
  bool has_ended_ = false;
};

/// The protocol over `driver`. `lifeline` is the handshake's first link. Throws Error.
std::unique_ptr<Channel> make_channel(std::unique_ptr<Driver> driver, os::Stream lifeline, const Options& options);

}  // namespace hetcomm::detail
