// How a transport makes connections. What it does with one is in channel.hpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <hetcomm/options.hpp>

#include "base/address.hpp"
#include "connection/connection.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

inline constexpr std::size_t max_listed_buffers = 256;
inline constexpr std::uint32_t max_depth = 4096;

/// What is behind a Listener.
class Acceptor {
 public:
  virtual ~Acceptor() = default;
  [[nodiscard]] virtual std::string address() const = 0;
  virtual std::unique_ptr<Connection> accept(os::Time deadline) = 0;
};

class ChannelFactory;

/// What is behind a scheme. Both functions throw Error.
struct Transport {
  std::string_view scheme;
  std::unique_ptr<Acceptor> (*listen)(const Address& address, const Options& options);
  std::unique_ptr<Connection> (*connect)(const Address& address, const Options& options, os::Time deadline);
  /// What `auto://` speaks to use this transport between hosts, if it can.
  const ChannelFactory& (*automatic)() = nullptr;
};

/// Transports are listed in transport/registry.cpp. Throws Error naming the choices.
const Transport& find_transport(const Address& address);

/// Adds one to the list. Call it before any thread makes an endpoint.
void register_transport(const Transport& transport);

using FeatureList = std::initializer_list<std::pair<Feature, Support>>;

/// What an endpoint of `transport` will be under `options`. Throws Error if they ask for what it lacks.
Capabilities settle_capabilities(std::string_view transport, FeatureList features, const Options& options);

/// Throws the Error of an accept or connect whose time ran out. `last_failure` may be empty.
[[noreturn]] void throw_accept_timeout(const std::string& address, const std::string& last_failure);
[[noreturn]] void throw_connect_timeout(const Address& address, const std::string& last_failure);

/// Paces attempts to reach a listener that may not exist yet.
class Retry {
 public:
  explicit Retry(os::Time deadline) noexcept : deadline_(deadline) {}
  /// Sleeps a little, longer each time. False once the deadline has passed.
  bool again() noexcept;

 private:
  os::Time deadline_;
  std::chrono::microseconds pause_{100};
};

}  // namespace hetcomm::detail
