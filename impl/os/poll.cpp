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

void PollSet::reserve(std::size_t descriptors) {
  if (descriptors <= storage_.size()) return;
  std::vector<pollfd> larger(descriptors);
  std::ranges::copy(watches(), larger.begin());
  more_ = std::move(larger);
  storage_ = more_;
}

void PollSet::watch(int fd, int events) noexcept try {
  if (fd < 0) return;
  const std::span<pollfd> known = storage_.first(count_);
  if (const auto same = std::ranges::find(known, fd, &pollfd::fd); same != known.end()) {
    same->events = static_cast<short>(same->events | events);
    return;
  }
  if (count_ == storage_.size()) reserve(2 * count_);
  storage_[count_++] = {fd, static_cast<short>(events), 0};
} catch (const std::bad_alloc&) {
  wake_by(deadline_after(std::chrono::milliseconds(1)));
}

void PollSet::forget(int fd) noexcept {
  const std::span<pollfd> known = storage_.first(count_);
  if (const auto same = std::ranges::find(known, fd, &pollfd::fd); same != known.end()) *same = known[--count_];
}

bool PollSet::is_ready(int fd) const noexcept {
  return std::ranges::any_of(watches(), [fd](const pollfd& each) { return each.fd == fd && each.revents != 0; });
}

bool covers(std::span<const pollfd> watches, const pollfd& wanted) noexcept {
  const auto found = std::ranges::find(watches, wanted.fd, &pollfd::fd);
  return found != watches.end() && (wanted.events & ~found->events) == 0;
}

}  // namespace hetcomm::os
