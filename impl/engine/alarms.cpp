#include "engine/alarms.hpp"

namespace hetcomm::detail {

void Alarms::open() {
  const std::scoped_lock lock(mutex_);
  if (!timer_) fd_.store(timer_.emplace().fd(), std::memory_order_relaxed);
}

void Alarms::set(Alarm& alarm, os::Time time) noexcept {
  const std::scoped_lock lock(mutex_);
  alarm.time_ = time;
  alarms_.push_back(alarm.link_);
  follow_first();
}

void Alarms::cancel(Alarm& alarm) noexcept {
  const std::scoped_lock lock(mutex_);
  alarm.link_.leave();
  follow_first();
}

Watch* Alarms::take_due(os::Time now) noexcept {
  if (first_.load(std::memory_order_relaxed) > now) return nullptr;
  const std::scoped_lock lock(mutex_);
  Alarm* const first = alarms_.first();
  if (first == nullptr || first->time_ > now) return nullptr;
  first->link_.leave();
  follow_first();
  return &first->watch_;
}

void Alarms::follow_first() noexcept {
  const os::Time time = alarms_.empty() ? os::never : alarms_.first()->time_;
  first_.store(time, std::memory_order_relaxed);
  if (timer_) timer_->set(time);
}

}  // namespace hetcomm::detail
