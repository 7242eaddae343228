#include "engine/source.hpp"

#include <algorithm>

namespace hetcomm::detail {

Source::Source(const Traits& traits)
    : lock_(!traits.uses_endpoints), traits_(traits), fork_hook_([this] {
        // A child has none of the threads that held the lock, or slept.
        std::construct_at(&lock_, !traits_.uses_endpoints);
        sleepers_ = nullptr;
        is_exclusive_ = false;
      }) {}

template <class Test>
void Source::wake_those(Test test) noexcept {
  for (Sleeper** link = &sleepers_; *link != nullptr;) {
    test(**link) ? std::exchange(*link, (*link)->next_)->wake() : void(link = &(*link)->next_);
  }
}

void Source::wake_sleepers() noexcept {
  wake_those([](const Sleeper&) { return true; });
}

bool Source::arm_for_all(os::PollSet& set) noexcept {
  if (std::exchange(is_armed_, true)) disarm();
  const bool is_idle = arm(set);
  wake_those([&](Sleeper& sleeper) {
    const auto is_watched = [&](const pollfd& wanted) { return os::covers(sleeper.watched_, wanted); };
    return !is_idle || set.deadline() < sleeper.wake_by_ || !std::ranges::all_of(set.watches(), is_watched) ||
           generation_ != sleeper.generation_ || sleeper.is_satisfied();
  });
  return is_idle;
}

bool Source::join(Sleeper& sleeper, os::PollSet& set) noexcept {
  if (!arm_for_all(set)) {
    quit(sleeper);
    return false;
  }
  sleeper.watched_ = set.watches();
  sleeper.wake_by_ = set.deadline();
  sleeper.generation_ = generation_;
  sleeper.next_ = std::exchange(sleepers_, &sleeper);
  has_just_armed_ = true;
  return true;
}

void Source::quit(Sleeper& sleeper) noexcept {
  Sleeper** link = &sleepers_;
  while (*link != nullptr && *link != &sleeper) link = &(*link)->next_;
  if (*link != nullptr) *link = sleeper.next_;
  has_just_armed_ = false;
  if (std::exchange(is_armed_, false)) disarm();
}

void Source::serve_sleepers() noexcept {
  if (std::exchange(has_just_armed_, false)) return;
  wake_those([](Sleeper& sleeper) { return sleeper.is_satisfied(); });
  if (os::PollSet set; has_sleepers()) arm_for_all(set);
}

}  // namespace hetcomm::detail
