// How a transport makes connections. What it does with one is in channel.hpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <hetcomm/endpoint.hpp>
#include <hetcomm/options.hpp>

#include "base/address.hpp"
#include "connection/connection.hpp"
#include "handshake/channel_factory.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

inline constexpr std::size_t max_listed_buffers = 256;
inline constexpr std::uint32_t max_depth = 4096;

/// A state machine that yields connections, and never waits. One thread at a time calls it.
class Setup {
 public:
  virtual ~Setup() = default;

  /// Does what can be done now. True if anything moved. Throws Error for the application.
  virtual bool advance() { return false; }
  /// Adds what to sleep on until `advance` can do more.
  virtual void arm(os::PollSet& /*set*/) const {}

  [[nodiscard]] virtual bool is_ready() const noexcept = 0;
  /// Called only when it is ready. Null if the peer has left since. Throws Error.
  virtual std::unique_ptr<Connection> take() = 0;

  /// What last went wrong without being thrown. The error of a timeout quotes it.
  std::string last_failure;
};

/// What is behind a Listener. It stays usable after it has thrown.
class Acceptor : public Setup {
 public:
  [[nodiscard]] virtual std::string address() const = 0;
  /// Throws Error if waiting for a peer would be in vain.
  virtual void expect_peer() const {}
  /// For an owner that is of no use in a forked child, which then does not hold the address. Call it at most once.
  virtual void close_on_fork() noexcept {}

  /// It counts whom it refuses, and the Listener the rest.
  ListenerStats stats;
};

/// What is behind a Connector. It is destroyed once it has thrown or been taken from, or its time has run out.
class Dialer : public Setup {};

/// A Dialer for a connection that needed no waiting.
std::unique_ptr<Dialer> already_connected(std::unique_ptr<Connection> connection);

/// What is behind a scheme. Every function throws Error, and first for an address that can never work.
struct Transport {
  std::string_view scheme;
  /// This is all that a transport needs whose peers shake hands over TCP, at the host and port of the address.
  SharedFactory (*factory)(const Address& address) = nullptr;
  /// With this, they do so at the Unix socket that it gives instead.
  os::SocketAddress (*unix_socket)(const Address& address) = nullptr;
  /// With this, peers that turn out to be one user's and on one host go on with that transport, on a Unix socket whose
  /// name the listener tells on request.
  const Transport* local = nullptr;
  /// A transport with no handshake has these two instead.
  std::unique_ptr<Acceptor> (*listen)(const Address& address, const Options& options) = nullptr;
  std::unique_ptr<Dialer> (*connect)(const Address& address, const Options& options, os::Time deadline) = nullptr;
  /// What `auto://` speaks to use this transport between hosts, if it can.
  const ChannelFactory& (*automatic)() = nullptr;
};

/// Binds `address`, and shakes hands with those who come. Handshakes advance side by side, so a slow one delays no
/// other (R13). Their messages are in messages.hpp.
std::unique_ptr<Acceptor> accept_handshakes(const Transport& transport, const Address& address, const Options& options);

/// Connects to `address` and shakes hands; again and again until that works.
std::unique_ptr<Dialer> dial_handshake(const Transport& transport, const Address& address, const Options& options,
                                       os::Time deadline);

/// Transports are listed in transport/registry.cpp. Throws Error naming the choices.
const Transport& find_transport(const Address& address);

/// Adds one to the list. Call it before any thread makes an endpoint.
void register_transport(const Transport& transport);

using FeatureList = std::initializer_list<std::pair<Feature, Support>>;

/// What an endpoint of `transport` will be under `options`. Throws Error if they ask for what it lacks.
Capabilities settle_capabilities(std::string_view transport, FeatureList features, const Options& options);

}  // namespace hetcomm::detail
