#include "os/socket.hpp"

#include <fcntl.h>
#include <linux/pkt_sched.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::os {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// The port is at the same place in both families.
constexpr std::size_t port_offset = offsetof(sockaddr_in, sin_port);
static_assert(port_offset == offsetof(sockaddr_in6, sin6_port));

struct alignas(cmsghdr) FileSpace {
  std::array<std::byte, CMSG_SPACE(max_passed_files * sizeof(int))> bytes{};
};

/// Returns getaddrinfo's error.
int look_up(const std::string& host, std::uint16_t port, int flags, std::vector<SocketAddress>& addresses) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &list); error != 0) return error;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, ::freeaddrinfo);
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    SocketAddress address{.size = entry->ai_addrlen};
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    addresses.push_back(address.with_port(port));
  }
  return 0;
}

Fd as_stream(Fd socket, const SocketAddress& peer) noexcept {
  const int on = 1;
  if (socket && !peer.is_unix()) ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return std::move(socket).closed_on_fork();
}

/// TCP lets a socket whose own port happens to be the one dialled connect to itself.
bool talks_to_itself(int socket, const SocketAddress& dialled) {
  if (dialled.is_unix()) return false;
  const SocketAddress own = SocketAddress::local_of(socket);
  return own.port() == dialled.port() && own.text() == dialled.text();
}

}  // namespace

std::vector<SocketAddress> SocketAddress::resolve(const std::string& host, std::uint16_t port) {
  std::vector<SocketAddress> addresses;
  if (const int error = look_up(host, port, 0, addresses); error != 0) {
    throw Error(Status::invalid_argument, "cannot resolve host '" + host + "': " + ::gai_strerror(error) +
                                              "; check the name, or give a numeric address");
  }
  return addresses;
}

std::vector<SocketAddress> SocketAddress::numeric(const std::string& host, std::uint16_t port) {
  std::vector<SocketAddress> addresses;
  look_up(host, port, AI_NUMERICHOST, addresses);
  return addresses;
}

SocketAddress SocketAddress::abstract(std::string_view name) {
  sockaddr_un local{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(local.sun_path + 1, sizeof(local.sun_path) - 1);
  SocketAddress address{.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)};
  std::memcpy(&address.storage, &local, sizeof(local));
  return address;
}

SocketAddress SocketAddress::local_of(int socket) {
  SocketAddress address;
  if (::getsockname(socket, address.get(), &address.size) != 0) throw_error("read a socket's address");
  return address;
}

SocketAddress SocketAddress::peer_of(int socket) {
  SocketAddress address;
  if (::getpeername(socket, address.get(), &address.size) != 0) throw Error(Status::disconnected, "the peer has left");
  return address;
}

SocketAddress SocketAddress::wildcard(int family, std::uint16_t port) {
  return resolve(family == AF_INET6 ? "::" : "0.0.0.0", port).front();
}

std::uint16_t SocketAddress::port() const noexcept {
  in_port_t port = 0;
  std::memcpy(&port, reinterpret_cast<const std::byte*>(&storage) + port_offset, sizeof(port));
  return ntohs(port);
}

SocketAddress SocketAddress::with_port(std::uint16_t port) const noexcept {
  SocketAddress copy = *this;
  const in_port_t swapped = htons(port);
  std::memcpy(reinterpret_cast<std::byte*>(&copy.storage) + port_offset, &swapped, sizeof(swapped));
  return copy;
}

bool SocketAddress::is_loopback() const noexcept {
  if (family() == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in&>(storage).sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::string SocketAddress::text() const {
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(get(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string name = host.data();
  return (family() == AF_INET6 ? "[" + name + "]" : name) + ":" + std::to_string(port());
}

Fd open_socket(int family, int type) { return checked(::socket(family, type | socket_flags, 0), "open a socket"); }

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | socket_flags, 0, ends.data()) != 0) throw_error("open a socket pair");
  return {Fd(ends[0]).closed_on_fork(), Fd(ends[1]).closed_on_fork()};
}

void set_option(int socket, int level, int name, int value) {
  if (::setsockopt(socket, level, name, &value, sizeof(value)) != 0) throw_error("set a socket option");
}

Fd bind_socket(const SocketAddress& address, int type, const std::string& name) {
  Fd socket = open_socket(address.family(), type);
  if (address.family() == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  // Connections of an earlier listener may linger on the port.
  if (type == SOCK_STREAM) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.get(), address.get(), address.size) != 0) throw_error("bind " + name);
  return socket;
}

Fd accept_stream(const Fd& listener, SocketAddress& from) noexcept {
  from = {};
  return as_stream(Fd(::accept4(listener.get(), from.get(), &from.size, socket_flags)), from);
}

Fd open_stream(const SocketAddress& address) {
  Fd socket = as_stream(open_socket(address.family(), SOCK_STREAM), address);
  // Without this, a port that this socket was given by chance cannot be listened on while it lingers.
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  return socket;
}

int try_connect(const Fd& socket, const SocketAddress& address) {
  // A later call tells how the first has ended, which on one host it has at once.
  const auto call = [&] { return ::connect(socket.get(), address.get(), address.size) == 0 ? 0 : errno; };
  int error = call();
  if (error == EINPROGRESS) error = call();
  if (error == 0 || error == EISCONN) return talks_to_itself(socket.get(), address) ? ECONNREFUSED : 0;
  return error == EALREADY ? EINPROGRESS : error;
}

void keep_alive(int socket, Timeout peer_timeout) {
  using namespace std::chrono_literals;
  if (peer_timeout == forever) return;
  const auto eighth = std::chrono::duration_cast<std::chrono::seconds>(peer_timeout.duration() / 8);
  const int seconds = static_cast<int>(std::clamp<std::chrono::seconds>(eighth, 1s, 3600s).count());
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
}

void set_priority(int socket, Priority priority) {
  if (priority == Priority::normal) return;
  const bool is_urgent = priority == Priority::urgent;
  const int traffic_class = is_urgent ? IPTOS_DSCP_EF : IPTOS_CLASS_CS1;
  SocketAddress::local_of(socket).family() == AF_INET6 ? set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, traffic_class)
                                                       : set_option(socket, IPPROTO_IP, IP_TOS, traffic_class);
  // This comes second, since IP_TOS sets it too.
  set_option(socket, SOL_SOCKET, SO_PRIORITY, is_urgent ? TC_PRIO_INTERACTIVE : TC_PRIO_BULK);
}

ucred peer_credentials(int socket) noexcept {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof(peer);
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

ssize_t send_with_files(int socket, std::span<const std::byte> bytes, std::span<const int> files) noexcept {
  if (files.empty()) return send_some(socket, bytes);
  iovec piece{const_cast<std::byte*>(bytes.data()), bytes.size()};
  FileSpace space;
  const msghdr message{.msg_iov = &piece,
                       .msg_iovlen = 1,
                       .msg_control = space.bytes.data(),
                       .msg_controllen = CMSG_SPACE(files.size_bytes())};
  auto* const header = reinterpret_cast<cmsghdr*>(space.bytes.data());
  header->cmsg_len = CMSG_LEN(files.size_bytes());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), files.data(), files.size_bytes());
  return ::sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t receive_with_files(int socket, std::span<std::byte> bytes, std::vector<Fd>& files) {
  files.reserve(files.size() + max_passed_files);  // Once they have come, nothing may fail.
  iovec piece{bytes.data(), bytes.size()};
  FileSpace space;
  msghdr message{
      .msg_iov = &piece, .msg_iovlen = 1, .msg_control = space.bytes.data(), .msg_controllen = space.bytes.size()};
  const ssize_t count = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0) return count;
  const std::size_t had = files.size();
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
      int file = -1;
      std::memcpy(&file, CMSG_DATA(header) + at, sizeof(file));
      files.push_back(Fd(file).closed_on_fork());
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0 && files.size() - had < max_passed_files) files.emplace_back();
  return count;
}

void require_arrived(const std::vector<Fd>& files) {
  if (!std::ranges::all_of(files, &Fd::operator bool)) throw_error("take a descriptor from the peer", EMFILE);
}

void allow_sleeping_in_receive(int socket) {
  constexpr timeval limit{.tv_sec = 0, .tv_usec = 2000};
  if (::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0 || ::fcntl(socket, F_SETFL, 0) != 0) {
    throw_error("set up a socket");
  }
}

std::size_t unacknowledged_bytes(int socket) noexcept {
  int bytes = 0;
  return ::ioctl(socket, SIOCOUTQ, &bytes) == 0 ? static_cast<std::size_t>(bytes) : 0;
}

SocketMemory socket_memory(int socket) noexcept {
  std::array<std::uint32_t, SK_MEMINFO_VARS> counts{};
  socklen_t size = sizeof counts;
  if (::getsockopt(socket, SOL_SOCKET, SO_MEMINFO, counts.data(), &size) != 0 || size != sizeof counts) return {};
  const std::uint32_t limit = counts[SK_MEMINFO_SNDBUF];
  return {limit - std::min(limit, counts[SK_MEMINFO_WMEM_QUEUED]), counts[SK_MEMINFO_DROPS]};
}

ssize_t discard_received(int socket) noexcept {
  return ::recv(socket, nullptr, std::size_t{64} << 20, MSG_DONTWAIT | MSG_TRUNC);
}

}  // namespace hetcomm::os
