#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>

#include "os/socket.hpp"

namespace hetcomm::os {

/// Where a datagram has come from, or is to go, with the control messages that go with it.
struct DatagramRoute {
  /// Has a socket that is bound to every address tell where each datagram was sent. Throws Error.
  static void ask_for_local_addresses(int socket, int family);

  /// For `recvmsg`, which must be followed by `keep`.
  [[nodiscard]] msghdr to_receive() noexcept;
  /// Makes it the route of an answer. That leaves from the address that was asked: the kernel would choose by its
  /// routes, and a connected initiator hears only the address that it dialled.
  void keep(msghdr& received) noexcept;

  /// For `sendmsg`, with room for one more control message of an int.
  [[nodiscard]] msghdr to_send() noexcept;

  SocketAddress peer{.size = 0};  ///< Empty on a connected socket.
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(int))> control{};
  std::size_t control_size = 0;
};

}  // namespace hetcomm::os
