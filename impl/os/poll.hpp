// Deadlines, and sleeping until one passes or a descriptor is ready.
#pragma once

#include <poll.h>

#include <algorithm>
#include <array>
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

/// What one sleep waits for. It allocates only for more descriptors than an endpoint has.
class PollSet {
 public:
  PollSet() noexcept = default;
  PollSet(const PollSet&) = delete;
  PollSet& operator=(const PollSet&) = delete;

  /// Makes room beforehand, because a first sleep may come at any time in the steady state.
  void reserve(std::size_t descriptors);

  void reset(Time deadline) noexcept {
    count_ = 0;
    deadline_ = deadline;
  }
  /// A negative descriptor is passed over. With no memory for one, the sleep is cut to a millisecond.
  void watch(int fd, int events) noexcept;
  void forget(int fd) noexcept;
  void wake_by(Time time) noexcept { deadline_ = std::min(deadline_, time); }
  void add(const PollSet& other) noexcept {
    for (const pollfd& each : other.watches()) watch(each.fd, each.events);
    wake_by(other.deadline_);
  }
  void sleep() noexcept { poll_until(storage_.first(count_), deadline_); }

  /// Whether the last sleep found that descriptor ready.
  [[nodiscard]] bool is_ready(int fd) const noexcept;

  /// Each descriptor is there once.
  [[nodiscard]] std::span<const pollfd> watches() const noexcept { return storage_.first(count_); }
  [[nodiscard]] Time deadline() const noexcept { return deadline_; }

 private:
  std::array<pollfd, 8> first_;
  std::vector<pollfd> more_;
  std::span<pollfd> storage_{first_};
  std::size_t count_ = 0;
  Time deadline_ = never;
};

/// Whether sleeping on `watches` would notice all that `wanted` asks for.
bool covers(std::span<const pollfd> watches, const pollfd& wanted) noexcept;

}  // namespace hetcomm::os
