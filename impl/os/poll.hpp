// Deadlines, and sleeping until one passes or a descriptor is ready.
#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <span>
#include <vector>

#include <hetcomm/timeout.hpp>

namespace hetcomm::os {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
inline constexpr Time never = Time::max();

/// Up to a tick of the kernel behind `Clock::now`, and several times cheaper.
inline Time rough_now() noexcept {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Time(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

inline Time deadline_after(Timeout timeout, Time now = Clock::now()) noexcept {
  return timeout == forever ? never : now + timeout.duration();
}

inline Timeout time_left(Time deadline) noexcept {
  return deadline == never ? forever : Timeout(deadline - Clock::now());
}

/// Sleeps until one of `watches` is ready (true), or the deadline or a signal comes (false).
bool poll_until(std::span<pollfd> watches, Time deadline) noexcept;

/// False if the deadline passed first.
bool wait_for(int fd, short events, Time deadline) noexcept;

/// What one sleep waits for. It keeps its storage, so refilling it does not allocate.
class PollSet {
 public:
  static constexpr std::size_t watches_per_endpoint = 8;

  PollSet() noexcept = default;
  explicit PollSet(std::size_t endpoints) { reserve(endpoints); }

  /// Makes room beforehand, because a first sleep may come at any time in the steady state.
  void reserve(std::size_t endpoints) { watches_.reserve(endpoints * watches_per_endpoint); }

  void reset(Time deadline) noexcept {
    watches_.clear();
    deadline_ = deadline;
  }
  void watch(int fd, int events) { watches_.push_back({fd, static_cast<short>(events), 0}); }
  void wake_by(Time time) noexcept { deadline_ = std::min(deadline_, time); }
  void sleep() noexcept { poll_until(watches_, deadline_); }

  [[nodiscard]] std::span<const pollfd> watches() const noexcept { return watches_; }
  [[nodiscard]] Time deadline() const noexcept { return deadline_; }

 private:
  std::vector<pollfd> watches_;
  Time deadline_ = never;
};

}  // namespace hetcomm::os
