#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <span>

#include "base/byte_queue.hpp"

namespace hetcomm::detail {

/// Datagrams of one sender that the kernel has merged, and one system call has brought (UDP_GRO).
///
/// Every read then needs a control message and a copy. So it is switched on only when short datagrams queue up, and
/// then for good: merged ones may be waiting at any time.
class IncomingBatch {
 public:
  /// Throws std::bad_alloc.
  explicit IncomingBatch(int socket) : socket_(socket) {}

  [[nodiscard]] bool is_on() const noexcept { return is_on_; }
  /// For a socket that forked processes may share, any of which may switch merging on: all reads go through this.
  void expect_merging() noexcept { is_on_ = true; }
  /// It is told what each read returned that was not its own.
  void note_read(ssize_t count) noexcept;

  /// For one that is on and empty. Returns as `recvmsg` does, to which it gives `message` and `flags`.
  ssize_t read(msghdr& message, int flags) noexcept;

  void fault_in() noexcept { bytes_.fault_in(); }
  [[nodiscard]] bool empty() const noexcept { return left_ == 0; }
  [[nodiscard]] std::span<const std::byte> front() const noexcept {
    return bytes_.data().first(std::min(size_, bytes_.size()));
  }
  void pop() noexcept {
    bytes_.take(front().size());
    --left_;
  }

 private:
  int socket_;
  bool is_on_ = false;
  bool has_asked_ = false;  // The kernel, to merge.
  bool found_one_ = false;  // The last read did.
  int queuing_ = 0;         // Grows while datagrams are found in a row, and shrinks while they are waited for.
  std::size_t size_ = 0;    // The last may be shorter.
  std::size_t left_ = 0;
  ByteQueue bytes_{std::size_t{64} << 10};
};

}  // namespace hetcomm::detail
