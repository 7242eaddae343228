#include "engine/engine.hpp"

#include <algorithm>
#include <utility>

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;
using Cause = Watch::Cause;

// A check makes a system call, which takes about a twentieth of this.
constexpr auto check_interval = 8us;

// After a burst on thousands of sources, each round is slow until they are parked. That must not wait for their checks.
constexpr std::size_t rounds_per_review = 2;

// Waking a parked source costs both sides a few system calls, so it stays active for as long as that is the dearer.
constexpr auto idle_limit_of_cheap_polls = 500us;
constexpr auto idle_limit_of_costly_polls = 50us;
// Past this many, one call of epoll is quicker than a system call for each.
constexpr std::size_t most_costly_polls = 8;

// What the kernel has no room to watch is looked at this often. That is slow, but loses nothing.
constexpr auto interval_without_epoll = 1ms;

bool polls_by_system_call(const Source& source) noexcept { return source.traits().polls_per_check <= 4; }

}  // namespace

Watch::Watch(std::shared_ptr<Source> source) : source_(*source), owned_source_(std::move(source)) {
  Timers one{{os::never, this}};
  spare_timer_ = one.extract(one.begin());
}

void Watch::notify() noexcept { engine_->notify(*this); }

void Watch::retire() noexcept {
  source_.quit(*this);
  is_retired_.store(true, std::memory_order_relaxed);
  notify();
}

// Polling again costs an engine that is awake less than it costs each call to arm the source on its behalf.
bool Watch::is_satisfied() noexcept { return !engine_->is_asleep() || has_result(); }

Engine::Engine(std::size_t most_unparked) : most_unparked_(most_unparked) { sleep_set_.reserve(4 * most_unparked); }

void Engine::open() {
  const bool was_inherited = is_inherited();
  os::Epoll epoll;
  os::Event event;
  if (!epoll.open() || !epoll.watch(event.fd(), EPOLLIN, no_watch)) os::throw_error("create an epoll set");
  epoll_ = std::move(epoll);
  event_ = std::move(event);
  if (!was_inherited) return;
  std::construct_at(&mutex_);
  for (const auto& [watch, owned] : watches_) {
    if (watch == nullptr) continue;
    watch->in_epoll_.reset(os::never);
    watch->notify();
  }
}

void Engine::adopt(Watch& added, std::unique_ptr<Watch> owned) {
  {
    const std::scoped_lock lock(mutex_);
    if (free_slots_.empty()) {
      if (free_slots_.capacity() == watches_.size()) free_slots_.reserve(2 * watches_.size() + 1);
      watches_.emplace_back();
      free_slots_.push_back(static_cast<std::uint32_t>(watches_.size() - 1));
    }
    added.engine_ = this;
    added.slot_ = free_slots_.back();
    free_slots_.pop_back();
    added.counted_as_ = added.waiting();
    count_by_waiting_[static_cast<std::size_t>(added.counted_as_)].fetch_add(1, std::memory_order_relaxed);
    watches_[added.slot_] = {&added, std::move(owned)};
  }
  notify(added);
}

void Engine::destroy(Watch& watch) noexcept {
  {
    const Source::Guard until_its_user_has_left(watch.source_);
  }
  set_timer(watch, os::never);
  std::unique_ptr<Watch> owned;  // Its source may end with it, which is not for under the mutex.
  const std::scoped_lock lock(mutex_);
  if (watch.is_noticed_) return;  // It will come by here again.
  count_by_waiting_[static_cast<std::size_t>(watch.counted_as_)].fetch_sub(1, std::memory_order_relaxed);
  free_slots_.push_back(watch.slot_);
  owned = std::exchange(watches_[watch.slot_], {}).owned;
}

void Engine::clear() noexcept {
  if (is_inherited()) {
    std::construct_at(&mutex_);
    epoll_ = {};
  }
  for (const auto& [watch, owned] : watches_) {
    if (watch == nullptr || !watch->owned_source_) continue;
    const Source::Guard guard(watch->source_);
    watch->source_.quit(*watch);
    if (!watch->is_retired_.load(std::memory_order_relaxed)) watch->detach();
  }
  timers_.clear();
  watches_.clear();
  free_slots_.clear();
  noticed_.store(nullptr, std::memory_order_relaxed);
  for (std::atomic<std::size_t>& count : count_by_waiting_) count.store(0, std::memory_order_relaxed);
  first_active_ = last_active_ = nullptr;
  active_count_ = 0;
  checked_at_ = sources_checked_at_ = {};
}

std::size_t Engine::watch_count() const noexcept {
  std::size_t sum = 0;
  for (const std::atomic<std::size_t>& count : count_by_waiting_) sum += count.load(std::memory_order_relaxed);
  return sum;
}

Waiting Engine::waiting() const noexcept {
  for (const Waiting each : {Waiting::spin, Waiting::adaptive}) {
    if (count_by_waiting_[static_cast<std::size_t>(each)].load(std::memory_order_relaxed) != 0) return each;
  }
  return Waiting::sleep;
}

void Engine::notify(Watch& watch) noexcept {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(watch.is_noticed_, true)) return;
  watch.next_noticed_ = noticed_.exchange(&watch, std::memory_order_relaxed);
  if (!is_asleep() || watch.next_noticed_ != nullptr) return;
  borrowed_event_ != nullptr ? borrowed_event_->raise() : event_->raise();
}

bool Engine::fall_asleep(WakeEvent* borrowed) noexcept {
  const std::scoped_lock lock(mutex_);
  if (noticed_.load(std::memory_order_relaxed) != nullptr) return false;
  borrowed_event_ = borrowed;
  is_asleep_.store(true, std::memory_order_relaxed);
  return true;
}

void Engine::wake_up() noexcept {
  const std::scoped_lock lock(mutex_);
  borrowed_event_ = nullptr;
  is_asleep_.store(false, std::memory_order_relaxed);
}

void Engine::take_notices() noexcept {
  while (noticed_.load(std::memory_order_relaxed) != nullptr) {
    std::unique_lock lock(mutex_);
    Watch& watch = *noticed_.load(std::memory_order_relaxed);
    noticed_.store(watch.next_noticed_, std::memory_order_relaxed);
    watch.is_noticed_ = false;
    lock.unlock();
    activate(watch, Cause::notice);
  }
}

// Nothing is ever taken out of the epoll set: by then a number may mean another's descriptor. Each entry reports only
// once, so one that is out of date costs at most one needless poll, to whichever watch then has the slot.
bool Engine::take_descriptors() noexcept {
  if (!epoll_.is_open()) return false;
  std::array<epoll_event, 128> room;
  const std::span<const epoll_event> ready = epoll_.take_ready(room);
  for (const epoll_event& event : ready) {
    const std::uint64_t tag = event.data.u64;
    if (tag == no_watch) continue;
    std::unique_lock lock(mutex_);
    Watch* const watch = tag >> 32 < watches_.size() ? watches_[tag >> 32].watch : nullptr;
    lock.unlock();
    if (watch == nullptr) continue;
    watch->in_epoll_.forget(static_cast<int>(static_cast<std::uint32_t>(tag)));
    activate(*watch, Cause::descriptor);
  }
  return !ready.empty();
}

void Engine::take_timers(os::Time now) noexcept {
  while (first_timer() <= now) {
    Watch& watch = *timers_.begin()->second;
    set_timer(watch, os::never);
    activate(watch, Cause::timer);
  }
  while (Watch* const watch = alarms_.take_due(now)) activate(*watch, Cause::timer);
}

void Engine::activate(Watch& watch, Cause cause) noexcept {
  watch.was_woken_ = watch.was_woken_ || cause != Cause::notice;
  if (watch.is_active_) return;
  if (watch.is_retired_.load(std::memory_order_relaxed)) return destroy(watch);
  const std::optional<os::Time> later = watch.postpone(cause);
  set_timer(watch, later.value_or(os::never));
  if (later) return;
  watch.has_moved_ = cause != Cause::timer;
  push_active(watch);
}

bool Engine::poll() noexcept {
  if (is_asleep()) wake_up();
  take_notices();
  bool moved = false;
  for (left_in_round_ = active_count_; left_in_round_ != 0;) {
    --left_in_round_;
    ++advances_since_review_;
    Watch& watch = pop_active();
    moved |= advance(watch);
    watch.is_retired_.load(std::memory_order_relaxed) ? destroy(watch) : push_active(watch);
  }
  return moved;
}

bool Engine::advance(Watch& watch) noexcept {
  const Source::Guard guard(watch.source_);
  if (watch.is_retired_.load(std::memory_order_relaxed)) return false;
  quit(watch);
  bool moved = watch.advance();
  if (std::exchange(watch.was_woken_, false) && !moved && !watch.is_retired_.load(std::memory_order_relaxed)) {
    watch.source_.check(os::Clock::now(), true);
    moved = watch.advance();
  }
  watch.has_moved_ = watch.has_moved_ || moved;
  return moved;
}

void Engine::check(os::Time now, bool urgent) noexcept {
  if (now < checked_at_ + check_interval && !urgent && active_count_ != 0) return;
  review(now, true);
  take_news(now);
}

void Engine::check_in_passing(os::Time now) noexcept {
  if (now < checked_at_ + check_interval) return;
  if (now >= sources_checked_at_ + static_cast<os::Clock::rep>(active_count_) * check_interval) {
    review(now, true);
    sources_checked_at_ = os::Clock::now();  // On a slow machine, the next would otherwise be due already.
  } else if (advances_since_review_ >= rounds_per_review * active_count_) {
    review(now, false);
  }
  take_news(now);
}

void Engine::take_news(os::Time now) noexcept {
  checked_at_ = now;
  if (has_parked_ && active_count_ != watch_count()) take_descriptors();
  take_timers(now);
}

void Engine::review(os::Time now, bool checks_sources) noexcept {
  if (checks_sources) sources_checked_at_ = now;
  advances_since_review_ = 0;
  take_notices();
  const std::size_t count = active_count_;
  unsigned fewest_polls = UINT32_MAX;
  for (std::size_t left = count; left != 0; --left) {
    Watch& watch = pop_active();
    Source& source = watch.source_;
    if (std::exchange(watch.has_moved_, false)) watch.moved_at_ = now;
    const os::Clock::duration limit = !polls_by_system_call(source) ? idle_limit_of_cheap_polls
                                      : count <= most_costly_polls  ? idle_limit_of_costly_polls
                                                                    : 0us;
    if (count > most_unparked_ && !watch.was_woken_ && now - watch.moved_at_ > limit && park(watch)) continue;
    push_active(watch);
    fewest_polls = std::min(fewest_polls, source.traits().polls_per_check);
    if (!checks_sources || now < watch.next_check_) continue;
    watch.next_check_ = now + Source::check_interval;
    const Source::Guard guard(source);
    source.check(now, false);
  }
  polls_per_check_ =
      active_count_ != 0 ? std::max<unsigned>(fewest_polls / static_cast<unsigned>(active_count_), 1) : 1;
}

bool Engine::join(Watch& watch) noexcept {
  if (watch.is_retired_.load(std::memory_order_relaxed)) return false;
  quit(watch);
  watch.wanted_.reset(os::never);
  watch.has_joined_ = watch.source_.join(watch, watch.wanted_);
  if (watch.has_joined_ && watch.has_result()) quit(watch);
  return watch.has_joined_;
}

void Engine::quit(Watch& watch) noexcept {
  if (std::exchange(watch.has_joined_, false)) watch.source_.quit(watch);
}

bool Engine::park(Watch& watch) noexcept {
  if (!watch.owned_source_) return false;
  // The descriptors go into the set under the lock, since another thread might otherwise close them first.
  const Source::Guard guard(watch.source_);
  if (!join(watch)) return false;
  has_parked_ = true;
  if (watch.source_.traits().reuses_descriptors) watch.in_epoll_.reset(os::never);
  os::Time wake_by = watch.wanted_.deadline();
  for (const pollfd& wanted : watch.wanted_.watches()) {
    if (os::covers(watch.in_epoll_.watches(), wanted)) continue;
    const std::uint64_t tag = std::uint64_t{watch.slot_} << 32 | static_cast<std::uint32_t>(wanted.fd);
    watch.in_epoll_.forget(wanted.fd);
    if (epoll_.open() && epoll_.watch(wanted.fd, static_cast<std::uint16_t>(wanted.events) | EPOLLONESHOT, tag)) {
      watch.in_epoll_.watch(wanted.fd, wanted.events);
    } else {
      wake_by = std::min(wake_by, os::deadline_after(interval_without_epoll));
    }
  }
  set_timer(watch, wake_by);
  return true;
}

bool Engine::park_all() noexcept {
  for (std::size_t left = active_count_; left != 0; --left) {
    if (Watch& watch = pop_active(); watch.was_woken_ || !park(watch)) push_active(watch);
  }
  return active_count_ == 0;
}

void Engine::sleep(os::Time deadline, Condition done) noexcept {
  // A sleep on a descriptor keeps it open after another thread has closed it, whereas an epoll set does not.
  bool must_park = active_count_ > most_unparked_;
  for (const Watch* watch = first_active_; watch != nullptr && !must_park; watch = watch->next_active_) {
    must_park = watch->source_.traits().reuses_descriptors;
  }
  if (must_park && !park_all()) return;
  std::optional<WakeEvent> borrowed;
  sleep_set_.reset(std::min(deadline, first_timer()));
  event_ ? sleep_set_.watch(event_->fd(), POLLIN) : borrowed.emplace().arm(sleep_set_);
  if (has_parked_) sleep_set_.watch(epoll_.fd(), POLLIN);
  alarms_.arm(sleep_set_);

  // The few that are still active are armed only for this sleep, which needs no call of epoll.
  bool is_idle = fall_asleep(borrowed ? &*borrowed : nullptr);
  for (Watch* watch = first_active_; watch != nullptr && is_idle; watch = watch->next_active_) {
    const Source::Guard guard(watch->source_);
    is_idle = !watch->was_woken_ && join(*watch);
    sleep_set_.add(watch->wanted_);
  }
  is_idle = is_idle && !done();
  if (is_idle) sleep_set_.sleep();
  wake_up();

  const os::Time now = os::Clock::now();
  for (Watch* watch = first_active_; watch != nullptr; watch = watch->next_active_) {
    if (!watch->has_joined_) continue;
    const auto is_ready = [this](const pollfd& each) { return sleep_set_.is_ready(each.fd); };
    watch->was_woken_ = watch->wanted_.deadline() <= now || std::ranges::any_of(watch->wanted_.watches(), is_ready);
    const Source::Guard guard(watch->source_);
    quit(*watch);
  }
  if (event_ && sleep_set_.is_ready(event_->fd())) event_->clear();
  if (sleep_set_.is_ready(epoll_.fd())) take_descriptors();
  take_timers(now);
}

bool Engine::rest(os::Timer& timer) noexcept {
  take_notices();
  take_timers(os::Clock::now());
  if (!park_all()) return false;
  timer.set(first_timer());
  event_->clear();
  // An edge-triggered loop is told only of what comes after this.
  return !take_descriptors() && fall_asleep(nullptr);
}

void Engine::push_active(Watch& watch) noexcept {
  watch.is_active_ = true;
  watch.next_active_ = nullptr;
  (active_count_++ == 0 ? first_active_ : last_active_->next_active_) = &watch;
  last_active_ = &watch;
}

Watch& Engine::pop_active() noexcept {
  Watch& watch = *first_active_;
  first_active_ = watch.next_active_;
  --active_count_;
  watch.is_active_ = false;
  return watch;
}

void Engine::set_timer(Watch& watch, os::Time time) noexcept {
  if (watch.timer_) watch.spare_timer_ = timers_.extract(*std::exchange(watch.timer_, std::nullopt));
  if (time == os::never) return;
  watch.spare_timer_.key() = time;
  watch.timer_ = timers_.insert(std::move(watch.spare_timer_));
}

}  // namespace hetcomm::detail
