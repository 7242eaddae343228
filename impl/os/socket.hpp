// Sockets of any family. All are non-blocking, closed on exec, and never raise SIGPIPE.
// Connected streams, and descriptors from a peer, are closed on fork too. A listening socket stays usable in a child.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hetcomm/options.hpp>

#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::os {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  /// Every address of `host`. Throws Error if it has none.
  static std::vector<SocketAddress> resolve(const std::string& host, std::uint16_t port);
  /// The same without the resolver, and so without waiting. None if `host` is a name.
  static std::vector<SocketAddress> numeric(const std::string& host, std::uint16_t port);
  /// A Unix address outside the file system, which is free again the moment that its holder dies.
  static SocketAddress abstract(std::string_view name);
  static SocketAddress local_of(int socket);
  static SocketAddress peer_of(int socket);
  static SocketAddress wildcard(int family, std::uint16_t port);

  [[nodiscard]] int family() const noexcept { return storage.ss_family; }
  [[nodiscard]] bool is_unix() const noexcept { return family() == AF_UNIX; }
  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }

  // For IP addresses only.
  [[nodiscard]] std::uint16_t port() const noexcept;
  [[nodiscard]] SocketAddress with_port(std::uint16_t port) const noexcept;
  [[nodiscard]] bool is_loopback() const noexcept;
  /// "192.0.2.1:80" or "[::1]:80".
  [[nodiscard]] std::string text() const;
};

Fd open_socket(int family, int type);
std::pair<Fd, Fd> socket_pair(int type);

/// Throws Error.
void set_option(int socket, int level, int name, int value);

/// A socket bound to exactly `address`, which errors call `name`. Throws Error.
Fd bind_socket(const SocketAddress& address, int type, const std::string& name);

// A TCP socket from either of these two has TCP_NODELAY.

/// The next waiting connection, or nothing, with errno set.
Fd accept_stream(const Fd& listener, SocketAddress& from) noexcept;
/// A socket that is yet to be connected to `address`. Throws Error.
Fd open_stream(const SocketAddress& address);

/// Starts connecting, or goes on. Returns zero, EINPROGRESS until the socket is writable, or what went wrong.
int try_connect(const Fd& socket, const SocketAddress& address);

/// Has the kernel probe an idle connection often enough for `peer_timeout`, as far as its whole seconds allow.
void keep_alive(int socket, Timeout peer_timeout);

/// Marks what an IP socket sends. Throws Error.
void set_priority(int socket, Priority priority);

/// The process at the other end of a Unix socket, as it was when it connected or listened.
ucred peer_credentials(int socket) noexcept;
inline bool is_same_user(int socket) noexcept { return peer_credentials(socket).uid == ::geteuid(); }

inline ssize_t send_some(int socket, std::span<const std::byte> bytes) noexcept {
  return ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}
inline ssize_t send_some(int socket, std::span<iovec> pieces, int flags = 0) noexcept {
  flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
  if (pieces.size() == 1) return ::send(socket, pieces[0].iov_base, pieces[0].iov_len, flags);
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return ::sendmsg(socket, &message, flags);
}
inline ssize_t receive_some(int socket, std::span<std::byte> bytes) noexcept {
  return ::recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT);
}
inline ssize_t receive_some(int socket, std::span<iovec> pieces, int flags = MSG_DONTWAIT) noexcept {
  if (pieces.size() == 1) return ::recv(socket, pieces[0].iov_base, pieces[0].iov_len, flags);
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return ::recvmsg(socket, &message, flags);
}

/// After this, a read without MSG_DONTWAIT sleeps for a few of the kernel's ticks at most. Throws Error.
void allow_sleeping_in_receive(int socket);

inline constexpr std::size_t max_passed_files = 4;

/// As `send_some` and `receive_some`, with descriptors riding on the bytes of a Unix socket.
ssize_t send_with_files(int socket, std::span<const std::byte> bytes, std::span<const int> files) noexcept;
ssize_t receive_with_files(int socket, std::span<std::byte> bytes, std::vector<Fd>& files);
/// An empty entry among received files stands for those that this process had no descriptor for. Throws Error if so.
void require_arrived(const std::vector<Fd>& files);

/// The bytes written to a stream that the peer's host has not yet acknowledged.
std::size_t unacknowledged_bytes(int socket) noexcept;

/// It has these defaults if the kernel does not tell.
struct SocketMemory {
  std::size_t free_to_send = SIZE_MAX;  ///< How much more memory the kernel would give to what is written.
  std::uint64_t drops = 0;              ///< Packets that came, and found no room.
};
SocketMemory socket_memory(int socket) noexcept;

/// Throws away a bounded amount of what has come on a TCP socket. Returns as `receive_some` does.
/// Closing one with unread bytes resets the connection, and loses what the peer has not acknowledged.
ssize_t discard_received(int socket) noexcept;

}  // namespace hetcomm::os
