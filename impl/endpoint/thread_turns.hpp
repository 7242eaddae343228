#pragma once

#include "channel/turn.hpp"
#include "engine/biased_lock.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// An endpoint's TurnPolicy. Its lock is counted for the thread that last took it, unless it has lately moved a long
/// request. So a short message pays nothing for being known. Every call needs that lock.
class ThreadTurns final : public TurnPolicy {
 public:
  explicit ThreadTurns(BiasedLock& lock) noexcept : lock_(lock) {}

  [[nodiscard]] bool wants_short_turns() const noexcept override {
    lock_.set_counted(false);
    has_long_requests_ = true;
    return lock_.holder_has_counted_locks();
  }

  /// For an endpoint that is open: call it at first, and during waits.
  void check(os::Time now) noexcept {
    if (std::exchange(has_long_requests_, false)) counts_from_ = now + std::chrono::milliseconds(100);
    if (now >= counts_from_) lock_.set_counted(true);
  }
  void end() noexcept { lock_.set_counted(false); }

 private:
  BiasedLock& lock_;
  mutable bool has_long_requests_ = false;  // Since the last check.
  os::Time counts_from_;
};

}  // namespace hetcomm::detail
