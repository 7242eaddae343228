#include "engine/watchlist.hpp"

namespace hetcomm::detail {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT);

void Watchlist::begin() noexcept {
  ++round_;
  is_incomplete_ = false;
  // A forked child would share the list with its parent.
  if (const pid_t process = ::getpid(); std::exchange(process_, process) != process || !epoll_) {
    epoll_ = os::Fd(::epoll_create1(EPOLL_CLOEXEC));
    for (Entry& each : entries_) each = {};
  }
}

void Watchlist::watch(const pollfd& wanted, const EndpointState& owner) noexcept {
  if (wanted.fd < 0) return;
  const auto index = static_cast<std::size_t>(wanted.fd);
  if (index >= entries_.size() && !make_room(index)) {
    is_incomplete_ = true;
    return;
  }
  Entry& entry = entries_[index];
  const bool is_repeat = std::exchange(entry.watched_in, round_) == round_;
  const std::uint32_t events = static_cast<std::uint16_t>(wanted.events) | (is_repeat ? entry.events : 0);
  if ((is_repeat || entry.owner == &owner) && entry.events == events) return;
  entry.events = events;
  if (enrol(wanted.fd, entry)) {
    entry.owner = &owner;
    entry.claim = owner.weak_from_this();
  } else {
    // Out of descriptors or of memory. Taking it for ready every so often is slow, but loses nothing.
    entry.owner = nullptr;
    entry.ready_in = round_;
    is_incomplete_ = true;
  }
}

bool Watchlist::make_room(std::size_t index) noexcept try {
  events_.resize(2 * index + 1);
  entries_.resize(events_.size());
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

bool Watchlist::enrol(int fd, Entry& entry) noexcept {
  epoll_event event{entry.events, {.u64 = std::uint64_t{++entry.serial} << 32 | static_cast<std::uint32_t>(fd)}};
  return ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0 ||
         (errno == EEXIST && ::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) == 0);
}

void Watchlist::wait(os::Time deadline) noexcept {
  if (is_incomplete_) deadline = std::min(deadline, os::deadline_after(std::chrono::milliseconds(1)));
  // epoll's own timeout counts only milliseconds.
  if (pollfd any{epoll_.get(), POLLIN, 0}; deadline != os::Time() && !os::poll_until({&any, 1}, deadline)) return;
  const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
  for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const auto fd = static_cast<std::uint32_t>(event.data.u64);
    Entry& entry = entries_[fd];
    const bool is_current = entry.serial == event.data.u64 >> 32;
    if (is_current && entry.watched_in == round_) {
      entry.ready_in = round_;
      continue;
    }
    // One that was closed here, but that a forked child still holds, can no longer be named to be removed.
    if (!is_current || ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, static_cast<int>(fd), nullptr) != 0) process_ = 0;
    entry.owner = nullptr;
  }
}

}  // namespace hetcomm::detail
