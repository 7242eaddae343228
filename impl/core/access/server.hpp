#pragma once

#include <functional>
#include <thread>

#include "core/access/exposures.hpp"
#include "core/access/protocol.hpp"
#include "core/byte_queue.hpp"
#include "os/fd.hpp"

namespace hetcomm::detail {

/// The thread that serves a peer's reads, writes and atomics while the application makes no call (R9).
class AccessServer {
 public:
  /// `on_garbage` runs on that thread if the peer breaks the protocol.
  AccessServer(os::Fd stream, Exposures& exposures, std::function<void()> on_garbage);
  AccessServer(const AccessServer&) = delete;
  AccessServer& operator=(const AccessServer&) = delete;
  ~AccessServer();

 private:
  void run() noexcept;
  bool read_more() noexcept;
  bool write_out() noexcept;
  void answer(const AccessQuestion& question, std::span<const std::byte> payload) noexcept;
  void answer_from_device(const AccessQuestion& question, const Block& target,
                          std::span<const std::byte> payload) noexcept;

  os::Fd stream_;
  Exposures& exposures_;
  std::function<void()> on_garbage_;
  ByteQueue in_{access_queue_bytes};
  ByteQueue out_{access_queue_bytes};
  std::atomic<bool> stopping_{false};  // Relaxed: shutting the stream down is what wakes the thread.
  std::thread thread_;
};

}  // namespace hetcomm::detail
