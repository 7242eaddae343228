#include "os/epoll.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "os/system.hpp"

namespace hetcomm::os {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLRDHUP == EPOLLRDHUP);

bool Epoll::open() noexcept {
  if (!fd_) fd_ = Fd(::epoll_create1(EPOLL_CLOEXEC)).closed_on_fork();
  return is_open();
}

bool Epoll::watch(int fd, std::uint32_t events, std::uint64_t tag) const noexcept {
  epoll_event event{events, {.u64 = tag}};
  return ::epoll_ctl(fd_.get(), EPOLL_CTL_MOD, fd, &event) == 0 ||
         (errno == ENOENT && ::epoll_ctl(fd_.get(), EPOLL_CTL_ADD, fd, &event) == 0);
}

void Epoll::forget(int fd) const noexcept { ::epoll_ctl(fd_.get(), EPOLL_CTL_DEL, fd, nullptr); }

std::span<const epoll_event> Epoll::take_ready(std::span<epoll_event> room) const noexcept {
  const int count = ::epoll_wait(fd_.get(), room.data(), static_cast<int>(room.size()), 0);
  return room.first(static_cast<std::size_t>(std::max(count, 0)));
}

Timer::Timer()
    : fd_(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "create a timer").closed_on_fork()) {}

void Timer::set(Time time) noexcept {
  if (std::exchange(time_, time) == time) return;
  // Zero stops the timer.
  const std::int64_t count = time == never ? 0 : std::max<std::int64_t>(time.time_since_epoch().count(), 1);
  const itimerspec setting{.it_value = {.tv_sec = count / std::nano::den, .tv_nsec = count % std::nano::den}};
  ::timerfd_settime(fd_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace hetcomm::os
