#pragma once

#include <functional>
#include <thread>

#include "access/target.hpp"

namespace hetcomm::detail {

/// The thread that serves a peer's reads, writes and atomics while the application makes no call (R9).
class AccessServer {
 public:
  /// `on_garbage` runs on that thread if the peer breaks the protocol. Throws Error.
  AccessServer(os::Fd stream, Exposures& exposures, Waiting waiting, std::function<void()> on_garbage);
  AccessServer(const AccessServer&) = delete;
  AccessServer& operator=(const AccessServer&) = delete;
  ~AccessServer();

  /// Call it after each removal from the exposures.
  void note_withdrawal() noexcept { stream_->note_withdrawal(); }

 private:
  void run() noexcept;
  /// Whether other servers have lately had work on this CPU. Call it each time that the work runs out.
  bool is_crowded() noexcept;
  /// Polls for a while if that has been paying. True if more work came.
  bool linger() noexcept;
  /// Sleeps until there may be work. After `crowded`, it first lets posted writes gather.
  void rest(bool crowded) noexcept;
  /// True if the time ran out.
  bool sleep(AccessStream::Interest interest, Timeout timeout) noexcept;
  void stand_back_if_preempted(os::Time now, os::Clock::duration lost) noexcept;

  std::unique_ptr<AccessStream> stream_;
  AccessTarget target_;
  std::function<void()> on_garbage_;
  os::PollSet poll_set_{1};

  os::Clock::duration patience_;
  unsigned turns_alone_ = 0;
  unsigned penalty_ = 0;   // How many chances to linger the next fruitless one will cost.
  unsigned forgone_ = 0;   // How many are still to be passed over.
  long preemptions_ = 0;   // Of the thread, when they were last counted.
  os::Time banned_until_;  // It does not linger before then.

  std::thread thread_;
};

}  // namespace hetcomm::detail
