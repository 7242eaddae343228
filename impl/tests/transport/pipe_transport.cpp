// pipe://host:port: a whole transport, to show how little one needs. The peers meet over TCP, as on any other, and
// their bytes then go through a Unix socket, so they must be on one host. The conformance suite runs on it.
#include "base/wire.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"
#include "protocol/driver.hpp"
#include "support/catalog.hpp"

namespace hetcomm::detail {
namespace {

class PipeDriver final : public Driver {
 public:
  /// The listener's socket is not connected yet, but listens for the connector's.
  PipeDriver(Side side, os::Fd socket) : Driver({}) {
    (side == Side::listener ? listener_ : socket_) = std::move(socket);
  }

  std::size_t write(std::span<iovec> pieces, bool /*more*/) noexcept override {
    const ssize_t count = os::send_some(socket(), pieces);
    if (count < 0 && !os::would_block(errno)) fail(Status::disconnected);
    return count > 0 ? static_cast<std::size_t>(count) : 0;
  }

  std::size_t read(std::span<iovec> pieces) noexcept override {
    const ssize_t count = os::receive_some(socket(), pieces);
    if (count == 0 || (count < 0 && !os::would_block(errno))) end_input();
    return count > 0 ? static_cast<std::size_t>(count) : 0;
  }

  bool arm(os::PollSet& set, bool reads, bool writes) noexcept override {
    if (reads || writes) set.watch(socket(), (reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
    return true;
  }

  // What has been written is in the peer's socket already.
  bool drained(std::uint64_t /*spare*/) noexcept override { return true; }

 private:
  /// The connector has connected by the end of the handshake, and so before any of the calls above.
  int socket() noexcept {
    if (os::SocketAddress from; listener_) socket_ = os::accept_stream(std::exchange(listener_, {}), from);
    return socket_.get();
  }

  os::Fd listener_;
  os::Fd socket_;
};

class PipeFactory final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities("pipe",
                               {{Feature::reliable, Support::native},
                                {Feature::unreliable, Support::emulated},
                                {Feature::messages, Support::emulated},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::emulated},
                                {Feature::one_sided, Support::emulated},
                                {Feature::atomics, Support::emulated}},
                               options);
  }

  [[nodiscard]] Completion begin(Side side, const Options& options, int /*first_link*/, Offer& mine) const override {
    // A Completion must be copyable.
    const auto socket = std::make_shared<os::Fd>();
    if (side == Side::listener) {
      const std::uint64_t name = os::random_id();
      WireWriter{mine.data}(name);
      *socket = os::bind_socket(address_of(name), SOCK_STREAM, "a pipe").closed_on_fork();
      if (::listen(socket->get(), 1) != 0) os::throw_error("listen on a pipe");
    }
    return [side, socket, &options](const Offer& theirs, std::span<os::Stream> links) {
      if (side == Side::connector) {
        std::uint64_t name = 0;
        WireReader{theirs.data}(name);
        *socket = os::open_stream(address_of(name));
        if (os::try_connect(*socket, address_of(name)) != 0) throw Error(Status::disconnected, "its pipe is not here");
      }
      return make_channel(std::make_unique<PipeDriver>(side, std::move(*socket)), std::move(links[0]), options);
    };
  }

 private:
  static os::SocketAddress address_of(std::uint64_t name) {
    return os::SocketAddress::abstract("hetcomm-pipe-" + std::to_string(name));
  }
};

const Transport pipe_transport{"pipe", [](const Address& address) -> SharedFactory {
                                 address.allow_parameters({});
                                 return std::make_shared<PipeFactory>();
                               }};

[[maybe_unused]] const bool added = [] {
  register_transport(pipe_transport);
  return conformance::add_transport({"pipe", "testing/pipe", "pipe://127.0.0.1:0", conformance::network, "pipe"});
}();

}  // namespace
}  // namespace hetcomm::detail
