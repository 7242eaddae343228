#pragma once

#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::topic {

/// A Unix stream between a publisher and one reader. A byte wakes the other side, and its end shows that side's death.
class WakeSocket {
 public:
  WakeSocket() noexcept = default;
  explicit WakeSocket(os::Fd socket) noexcept : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }

  /// If the socket is full, the other side has reason enough to wake.
  void wake() const noexcept { os::send_some(fd(), std::array<std::byte, 1>{}); }

  /// Takes in what has woken this side. False if the other has gone.
  [[nodiscard]] bool drain() const noexcept {
    std::array<std::byte, 256> bytes;  // NOLINT(*-member-init): it is only written.
    const ssize_t size = os::receive_some(fd(), bytes);
    return size > 0 || (size < 0 && os::would_block(errno));
  }

 private:
  os::Fd socket_;
};

}  // namespace hetcomm::detail::topic
