#pragma once

#include "base/blocks.hpp"
#include "base/byte_queue.hpp"
#include "channel/operation.hpp"
#include "transport/tcp/frame.hpp"

namespace hetcomm::detail::tcp {

/// Writes sends to a stream as frames. A reliable send finishes when the kernel has its last byte.
class FrameWriter {
 public:
  /// It counts `tally.sent` and `tally.dropped`.
  FrameWriter(int socket, Delivery delivery, Stats& tally);

  void start(Operation& op) noexcept;
  bool progress() noexcept { return !idle() && write_some(); }

  /// Always succeeds for a send that is queued.
  bool cancel(Operation& op) noexcept;
  bool finish_all(Status status) noexcept;

  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && !owes(); }
  /// The next bytes to write have yet to come from their device.
  [[nodiscard]] bool starved() const noexcept { return starved_ && !queue_.empty() && !owes(); }
  [[nodiscard]] bool broken() const noexcept { return broken_; }

 private:
  [[nodiscard]] bool owes() const noexcept { return !owed_.empty() || owed_zeros_ != 0 || owes_withdrawal_; }
  bool write_some() noexcept;
  std::size_t write_owed() noexcept;
  std::size_t write_front() noexcept;
  void send_or_drop(Operation& op) noexcept;
  void finish(Operation& op, Route route) noexcept;
  std::size_t written(ssize_t count) noexcept;

  int socket_;
  Stats& tally_;
  bool reliable_;
  bool broken_ = false;
  bool starved_ = false;
  OperationQueue queue_;
  // How far the first send has come.
  std::size_t header_done_ = 0;
  std::uint64_t piece_start_ = 0;
  std::size_t piece_done_ = 0;
  // What completes a frame whose send is no longer here, in this order.
  ByteQueue owed_;
  std::size_t owed_zeros_ = 0;
  bool owes_withdrawal_ = false;
};

}  // namespace hetcomm::detail::tcp
