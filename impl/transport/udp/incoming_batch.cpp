#include "transport/udp/incoming_batch.hpp"

#include <netinet/in.h>
#include <netinet/udp.h>

#include <utility>

namespace hetcomm::detail {
namespace {

constexpr ssize_t longest_merged = 9000;
constexpr int queuing_to_switch_on = 16;

}  // namespace

void IncomingBatch::note_read(ssize_t count) noexcept {
  const bool follows_one = std::exchange(found_one_, count >= 0);
  if (count < 0 || has_asked_) return;
  queuing_ = follows_one && count <= longest_merged ? queuing_ + 1 : std::max(queuing_ - 1, 0);
  if (queuing_ < queuing_to_switch_on) return;
  const int on = 1;
  is_on_ |= ::setsockopt(socket_, SOL_UDP, UDP_GRO, &on, sizeof on) == 0;
  has_asked_ = true;
}

ssize_t IncomingBatch::read(msghdr& message, int flags) noexcept {
  const std::span<std::byte> room = bytes_.room(0);
  iovec piece{room.data(), room.size()};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  const ssize_t count = ::recvmsg(socket_, &message, flags);
  message.msg_iov = nullptr;
  if (const int error = errno; !has_asked_) {
    note_read(count);
    errno = error;
  }
  if (count < 0) return count;
  size_ = bytes_.grow(static_cast<std::size_t>(count)).size();
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr; control = CMSG_NXTHDR(&message, control)) {
    if (control->cmsg_level != SOL_UDP || control->cmsg_type != UDP_GRO) continue;
    int size = 0;
    std::memcpy(&size, CMSG_DATA(control), sizeof size);
    size_ = static_cast<std::size_t>(size);
  }
  left_ = count == 0 ? 1 : (bytes_.size() + size_ - 1) / size_;
  return count;
}

}  // namespace hetcomm::detail
