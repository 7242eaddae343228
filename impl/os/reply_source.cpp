#include "os/reply_source.hpp"

#include "os/socket.hpp"

namespace hetcomm::os {

ReplySource::ReplySource(int socket, int family) {
  family == AF_INET6 ? set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)
                     : set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
}

void ReplySource::expect(msghdr& message) noexcept {
  message.msg_control = heard_.bytes.data();
  message.msg_controllen = heard_.bytes.size();
}

void ReplySource::learn(const msghdr& message) noexcept {
  reply_ = heard_;
  reply_size_ = message.msg_controllen;
  if (reply_size_ == 0) return;
  auto* const header = reinterpret_cast<cmsghdr*>(reply_.bytes.data());
  // The interface is left to the routes, unless the address needs one.
  if (header->cmsg_level == IPPROTO_IP) {
    reinterpret_cast<in_pktinfo*>(CMSG_DATA(header))->ipi_ifindex = 0;
  } else if (auto& info = *reinterpret_cast<in6_pktinfo*>(CMSG_DATA(header)); IN6_IS_ADDR_MULTICAST(&info.ipi6_addr)) {
    reply_size_ = 0;
  } else if (!IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr)) {
    info.ipi6_ifindex = 0;
  }
}

void ReplySource::apply(msghdr& message) noexcept {
  message.msg_control = reply_size_ != 0 ? reply_.bytes.data() : nullptr;
  message.msg_controllen = reply_size_;
}

}  // namespace hetcomm::os
