#include "os/poll.hpp"

namespace hetcomm::os {

bool poll_until(std::span<pollfd> watches, Time deadline) noexcept {
  if (deadline == never) return ::ppoll(watches.data(), watches.size(), nullptr, nullptr) > 0;
  const auto left = time_left(deadline).duration().count();
  const timespec limit{.tv_sec = left / std::nano::den, .tv_nsec = left % std::nano::den};
  return ::ppoll(watches.data(), watches.size(), &limit, nullptr) > 0;
}

bool wait_for(int fd, short events, Time deadline) noexcept {
  pollfd watch{fd, events, 0};
  while (!poll_until({&watch, 1}, deadline)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace hetcomm::os
