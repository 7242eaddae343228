#pragma once

#include <sys/socket.h>

#include <span>

#include "base/byte_queue.hpp"

namespace hetcomm::detail {

/// Datagrams of one size that leave in one system call, which the kernel or the adapter cuts up (UDP_SEGMENT).
class OutgoingBatch {
 public:
  /// Throws std::bad_alloc.
  explicit OutgoingBatch(int socket);

  void fault_in() noexcept { bytes_.fault_in(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  [[nodiscard]] bool takes(std::size_t size) const noexcept {
    return empty() ? size != 0 && size <= longest_ : size == size_ && !is_full();
  }
  [[nodiscard]] bool is_full() const noexcept { return bytes_.size() + size_ > std::min(most_bytes, most * size_); }
  /// Returns the place of one more.
  std::span<std::byte> add(std::size_t size) noexcept {
    (void)bytes_.room(size_ = size);
    return bytes_.grow(size);
  }

  struct Attempt {
    std::size_t datagrams = 0;  ///< That have left the batch. None if the socket has no room.
    int error = 0;              ///< What became of them.
  };
  /// Sends all; or the first, if the route takes no batch of them. `message` has the addresses, and room for one more
  /// control message.
  Attempt send(msghdr message) noexcept;

 private:
  // What every kernel that has the option takes, over IPv4 and IPv6.
  static constexpr std::size_t most = 64;
  static constexpr std::size_t most_bytes = 65000;

  int socket_;
  std::size_t longest_ = 0;
  std::size_t size_ = 0;
  ByteQueue bytes_{most_bytes};
};

}  // namespace hetcomm::detail
