#include "engine/wake_event.hpp"

#include <array>
#include <memory>
#include <mutex>

#include "os/fork.hpp"

namespace hetcomm::detail {
namespace {

struct Pool {
  void drop_events() noexcept {
    while (count != 0) events[--count].reset();
  }

  std::mutex mutex;
  std::size_t users = 0;
  std::size_t real_time_users = 0;
  std::size_t count = 0;
  std::array<std::optional<os::Event>, 64> events;
  os::ForkHook fork_hook{[this] {
    std::construct_at(&mutex);
    drop_events();
  }};
};

Pool& pool() {
  // Never destroyed: static Endpoints may need it after it would be.
  alignas(Pool) static std::array<std::byte, sizeof(Pool)> storage;
  static auto* const instance = new (storage.data()) Pool;
  return *instance;
}

}  // namespace

WakeEvent::PoolUser::PoolUser(bool is_real_time) : is_real_time_(is_real_time) {
  const std::scoped_lock lock(pool().mutex);
  if (is_real_time) {
    // One each for a thread that sends and a thread that receives.
    const std::size_t wanted = std::min(2 * (pool().real_time_users + 1), pool().events.size());
    for (; pool().count < wanted; ++pool().count) pool().events[pool().count].emplace();
    ++pool().real_time_users;
  }
  ++pool().users;
}

WakeEvent::PoolUser::~PoolUser() {
  const std::scoped_lock lock(pool().mutex);
  if (is_real_time_) --pool().real_time_users;
  if (--pool().users == 0) pool().drop_events();
}

WakeEvent::WakeEvent(bool may_open) noexcept {
  const std::scoped_lock lock(pool().mutex);
  if (pool().count != 0) {
    event_ = std::exchange(pool().events[--pool().count], std::nullopt);
  } else if (may_open) {
    event_ = os::Event::try_to_open();
  }
}

WakeEvent::~WakeEvent() {
  if (!event_) return;
  if (is_raised_) event_->clear();
  const std::scoped_lock lock(pool().mutex);
  if (pool().users != 0 && pool().count != pool().events.size()) pool().events[pool().count++] = std::move(event_);
}

void WakeEvent::arm(os::PollSet& set) const noexcept {
  event_ ? set.watch(event_->fd(), POLLIN) : set.wake_by(os::deadline_after(std::chrono::milliseconds(1)));
}

void WakeEvent::raise() noexcept {
  if (event_ && !std::exchange(is_raised_, true)) event_->raise();
}

}  // namespace hetcomm::detail
