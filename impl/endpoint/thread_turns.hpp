#pragma once

#include "channel/turn.hpp"
#include "engine/biased_lock.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// An endpoint's TurnPolicy: turns are short if the calling thread also serves an endpoint that has only short
/// messages.
///
/// To know that, each thread has a count of the endpoint locks that it was the last to take. An endpoint leaves that
/// count while it moves long requests, and for 100 ms after. The count changes only then, or when a lock passes to
/// another thread, so it costs a short message nothing. Every call here needs the endpoint's lock.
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
