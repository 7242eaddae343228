// Finding a listener that may not exist yet, without ever waiting. `failure` is told what last went wrong.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

/// Paces attempts: each pause is twice the last, up to a limit.
class Backoff {
 public:
  Backoff(std::chrono::nanoseconds first, std::chrono::nanoseconds longest) noexcept
      : next_(first), longest_(longest) {}

  void pause() noexcept { end_ = os::Clock::now() + std::exchange(next_, std::min(2 * next_, longest_)); }
  [[nodiscard]] bool is_over() const noexcept { return os::Clock::now() >= end_; }
  [[nodiscard]] os::Time end() const noexcept { return end_; }

 private:
  std::chrono::nanoseconds next_;
  std::chrono::nanoseconds longest_;
  os::Time end_;
};

/// The socket addresses of a host. For as long as it is asked, it looks a name up again from time to time.
class Resolver {
 public:
  explicit Resolver(Address::HostAndPort given);
  explicit Resolver(const Address& address) : Resolver(address.host_and_port(false)) {}
  explicit Resolver(const os::SocketAddress& fixed) : addresses_{fixed} {}

  /// The latest answer. While that is empty, `arm` tells when to ask again. Throws Error.
  const std::vector<os::SocketAddress>& addresses(std::string& failure);
  void arm(os::PollSet& set) const;

 private:
  struct Lookup;

  Address::HostAndPort name_;  // Empty if there is nothing to look up.
  std::vector<os::SocketAddress> addresses_;
  std::shared_ptr<Lookup> lookup_;
  Backoff backoff_{std::chrono::milliseconds(50), std::chrono::seconds(1)};
};

/// Connects stream sockets to each address of a host in turn.
class StreamDialer {
 public:
  explicit StreamDialer(Resolver resolver) noexcept : resolver_(std::move(resolver)) {}

  /// A connected socket, or nothing yet. After one, it goes on with the next address. Throws Error.
  os::Fd dial(std::string& failure);
  void arm(os::PollSet& set) const;

  /// Where the last socket led.
  [[nodiscard]] const os::SocketAddress& target() const noexcept { return target_; }

 private:
  Resolver resolver_;
  std::vector<os::SocketAddress> untried_;
  os::SocketAddress target_;
  os::Fd socket_;
  os::Time give_up_at_;
  bool is_resolving_ = false;
  Backoff backoff_{std::chrono::microseconds(100), std::chrono::milliseconds(20)};
};

}  // namespace hetcomm::detail
