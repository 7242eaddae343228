#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>

#include "os/fd.hpp"
#include "os/poll.hpp"

namespace hetcomm::os {

/// Descriptors that the kernel remembers, so that a wait costs only by those that are ready. A fork closes it.
class Epoll {
 public:
  /// False, with errno set, if it cannot. It does nothing if the set is open.
  [[nodiscard]] bool open() noexcept;
  [[nodiscard]] bool is_open() const noexcept { return static_cast<bool>(fd_); }
  [[nodiscard]] bool is_inherited() const noexcept { return fd_.is_inherited(); }
  [[nodiscard]] int fd() const noexcept { return fd_.get(); }

  /// Adds `fd`, or replaces what was asked of it. False, with errno set, if it cannot.
  [[nodiscard]] bool watch(int fd, std::uint32_t events, std::uint64_t tag) const noexcept;
  void forget(int fd) const noexcept;

  /// The start of `room`, filled with what is ready now.
  [[nodiscard]] std::span<const epoll_event> take_ready(std::span<epoll_event> room) const noexcept;

 private:
  Fd fd_;
};

/// A descriptor that is readable from a given time on. A fork closes it.
class Timer {
 public:
  /// Throws Error.
  Timer();
  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  void set(Time time) noexcept;

 private:
  Fd fd_;
  Time time_ = never;
};

}  // namespace hetcomm::os
