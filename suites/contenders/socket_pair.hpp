// How the ranks of a slice join a plain socket each.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "contenders/socket_address.hpp"
#include "contenders/waiting.hpp"

namespace hetbench {

/// Over UDP or a Unix socket if the transport's name starts with that, and otherwise over TCP.
class SocketPair {
 public:
  explicit SocketPair(const Site& site) : site_(site), datagrams_(site.transport.starts_with("udp")) {
    const std::string wanted = any_address(site);
    bound_ = open_socket(wanted);
    checked(bind(bound_.get(), as_address(wanted), static_cast<socklen_t>(wanted.size())), "bind");
    if (datagrams_) {
      // Room for a whole window, as far as the system's limit allows.
      set_option(bound_, SOL_SOCKET, SO_RCVBUF, 4 << 20);
    } else if (site.rank == 0) {
      checked(listen(bound_.get(), SOMAXCONN), "listen");
    }
    peer_ = site.swap(address_of(bound_));
  }

  [[nodiscard]] const Site& site() const { return site_; }
  [[nodiscard]] bool has_datagrams() const { return datagrams_; }

  Descriptor join() {
    Descriptor joined;
    if (site_.rank == 0 && !datagrams_) {
      joined = {accept4(bound_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"};
    } else {
      joined = datagrams_ ? std::move(bound_) : open_socket(peer_);
      checked(connect(joined.get(), as_address(peer_), static_cast<socklen_t>(peer_.size())), "connect");
    }
    // TCP grows its own buffers; a Unix socket keeps what it is given.
    if (site_.transport == "unix") {
      set_option(joined, SOL_SOCKET, SO_SNDBUF, 4 << 20);
    } else if (!datagrams_) {
      set_option(joined, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return joined;
  }

 private:
  [[nodiscard]] Descriptor open_socket(const std::string& address) const {
    return {socket(as_address(address)->sa_family, (datagrams_ ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0),
            "socket"};
  }

  const Site& site_;
  bool datagrams_;
  Descriptor bound_;
  std::string peer_;
};

inline void sleep_on(const Descriptor& socket, int events, nanoseconds longest) {
  pollfd watched{socket.get(), static_cast<short>(events), 0};
  const timespec limit = to_timespec(longest);
  ppoll(&watched, 1, longest == no_limit ? nullptr : &limit, nullptr);
}

/// Takes the result of a system call that sends or receives. False if it moved nothing.
inline bool has_moved(ssize_t result) {
  if (result > 0) return true;
  if (result == 0 || errno == ECONNRESET || errno == EPIPE) throw PeerLost();
  // A refused datagram is a lost one: the peer has finished.
  if (errno != EAGAIN && errno != EINTR && errno != ECONNREFUSED) checked(result, "socket transfer");
  return false;
}

}  // namespace hetbench
