#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>

namespace hetcomm::os {

/// Makes a datagram socket that is bound to every address answer from the one that was asked. The kernel would choose
/// by its routes, and a connected initiator hears only the address that it dialled.
class ReplySource {
 public:
  /// Has the socket tell where each datagram was sent. Throws Error.
  ReplySource(int socket, int family);

  /// Around `recvmsg`: gives the message room for that, and after a success takes it.
  void expect(msghdr& message) noexcept;
  void learn(const msghdr& message) noexcept;

  /// Before `sendmsg`.
  void apply(msghdr& message) noexcept;

 private:
  struct alignas(cmsghdr) Control {
    std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo))> bytes{};
  };

  Control heard_;
  Control reply_;
  std::size_t reply_size_ = 0;
};

}  // namespace hetcomm::os
