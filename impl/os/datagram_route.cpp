#include "os/datagram_route.hpp"

#include <cstring>

namespace hetcomm::os {

void DatagramRoute::ask_for_local_addresses(int socket, int family) {
  family == AF_INET6 ? set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)
                     : set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
}

msghdr DatagramRoute::to_receive() noexcept {
  return {.msg_name = peer.get(),
          .msg_namelen = sizeof peer.storage,
          .msg_control = control.data(),
          .msg_controllen = control.size()};
}

void DatagramRoute::keep(msghdr& received) noexcept {
  peer.size = received.msg_namelen;
  control_size = 0;
  cmsghdr* header = CMSG_FIRSTHDR(&received);
  while (header != nullptr && header->cmsg_level == IPPROTO_UDP) header = CMSG_NXTHDR(&received, header);
  if (header == nullptr) return;
  // The interface is left to the routes, unless the address needs one.
  if (header->cmsg_level == IPPROTO_IP) {
    reinterpret_cast<in_pktinfo*>(CMSG_DATA(header))->ipi_ifindex = 0;
  } else if (auto& info = *reinterpret_cast<in6_pktinfo*>(CMSG_DATA(header)); IN6_IS_ADDR_MULTICAST(&info.ipi6_addr)) {
    return;
  } else if (!IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr)) {
    info.ipi6_ifindex = 0;
  }
  control_size = CMSG_ALIGN(header->cmsg_len);
  std::memmove(control.data(), header, control_size);
}

msghdr DatagramRoute::to_send() noexcept {
  return {.msg_name = peer.size != 0 ? peer.get() : nullptr,
          .msg_namelen = peer.size,
          .msg_control = control.data(),
          .msg_controllen = control_size};
}

}  // namespace hetcomm::os
