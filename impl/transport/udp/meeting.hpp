// How two sides that have met over TCP join their UDP sockets, at the listener's one port number.
//
// The connector offers a random token, and then sends it by UDP until it is answered. So the listener learns where the
// connector's datagrams come from, also behind NAT, and connects a socket of its own to there. That socket shares the
// port with all the others, and the kernel gives it that peer's datagrams alone. The answer is an empty datagram.
//
// Before Linux 6.13, the kernel looks through all the sockets of a port for each datagram. A process that has changed
// its user since it made the listener cannot share the port, so its endpoints take ports that the kernel picks, which a
// firewall must then let through. Behind NAT, a connector's TCP and UDP must leave from one address, and it sends an
// empty datagram every 15 s.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>

#include "handshake/dialing.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

using Hello = std::array<std::byte, 16>;

/// One side's part.
class Meeting {
 public:
  virtual ~Meeting() = default;

  /// See `Channel::establish`.
  virtual bool establish(int socket) = 0;
  /// Whether a datagram is a late copy of the token, and no message.
  [[nodiscard]] virtual bool is_hello(const Hello& /*datagram*/) const noexcept { return false; }
  /// Whether this side is behind NAT, which forgets a flow that is idle.
  [[nodiscard]] virtual bool needs_keep_alives() const noexcept { return false; }
};

/// A listener's UDP socket for those who have none of their own yet.
class SharedPort : public std::enable_shared_from_this<SharedPort> {
 public:
  /// Throws Error.
  explicit SharedPort(const os::SocketAddress& address);

  [[nodiscard]] std::uint16_t number() const { return os::SocketAddress::local_of(socket_.get()).port(); }
  void close_on_fork() noexcept { socket_ = std::move(socket_).closed_on_fork(); }
  /// False once the process has become another user, or has lost the right to a low port.
  [[nodiscard]] bool can_be_shared() const;

  /// For the peer at the other end of `link`. It is given an unbound socket, and is used under the listener's lock.
  /// With `keeps_port`, it keeps this open until that socket is connected.
  std::unique_ptr<Meeting> expect(const Hello& hello, int link, bool keeps_port);

 private:
  class Host;
  struct Guest {
    os::SocketAddress host;  ///< From its TCP connection, so that nobody can turn the messages on a third party.
    std::optional<os::SocketAddress> source{};
    std::shared_ptr<SharedPort> own_port{};
  };

  void read_hellos();

  os::Fd socket_;
  std::map<Hello, std::weak_ptr<Guest>> expected_;
};

/// It is given a socket that is connected to the listener's port.
std::unique_ptr<Meeting> meet_listener(const Hello& hello, bool is_behind_nat);

}  // namespace hetcomm::detail
