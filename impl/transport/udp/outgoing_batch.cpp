#include "transport/udp/outgoing_batch.hpp"

#include <netinet/in.h>
#include <netinet/udp.h>

#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

// Beyond this, too few share a call to make up for the copy.
constexpr std::size_t longest_segment = 9000;

void add_segment_size(msghdr& message, std::uint16_t size) noexcept {
  auto* const control = reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + message.msg_controllen);
  control->cmsg_level = SOL_UDP;
  control->cmsg_type = UDP_SEGMENT;
  control->cmsg_len = CMSG_LEN(sizeof size);
  std::memcpy(CMSG_DATA(control), &size, sizeof size);
  message.msg_controllen += CMSG_SPACE(sizeof size);
}

}  // namespace

// A kernel before 4.18 would ignore the control message, and send one long datagram.
OutgoingBatch::OutgoingBatch(int socket) : socket_(socket) {
  int value = 0;
  socklen_t size = sizeof value;
  if (::getsockopt(socket, SOL_UDP, UDP_SEGMENT, &value, &size) == 0) longest_ = longest_segment;
}

OutgoingBatch::Attempt OutgoingBatch::send(msghdr message) noexcept {
  iovec piece{bytes_.data().data(), size_ <= longest_ ? bytes_.size() : size_};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  const bool is_cut = piece.iov_len != size_;
  if (is_cut) add_segment_size(message, static_cast<std::uint16_t>(size_));
  const auto attempt = [&] { return ::sendmsg(socket_, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0; };
  int error = attempt();
  // That was the news of an earlier datagram, and it stopped these.
  if (error == ECONNREFUSED) error = attempt();
  // The kernel fragments no segment that is over the MTU, and cuts none for IPsec or an adapter without checksums.
  if (is_cut && (error == EINVAL || error == EMSGSIZE || error == EIO)) {
    longest_ = error == EIO ? 0 : size_ - 1;
    message.msg_controllen -= CMSG_SPACE(sizeof(std::uint16_t));
    piece.iov_len = size_;
    error = attempt();
  }
  if (os::would_block(error)) return {};
  return {bytes_.take(piece.iov_len).size() / size_, error};
}

}  // namespace hetcomm::detail
