// The three ways of waiting, for the baselines that leave waiting to their caller.
#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "performance/slice.hpp"

namespace hetbench {

inline constexpr nanoseconds no_limit = nanoseconds::max();

/// A limit as `ppoll` and `futex` take it.
inline timespec to_timespec(nanoseconds span) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), (span - seconds).count()};
}

/// Polls `ready` until it is true or `limit` has passed. `sleep(longest)` must return once `ready` may have changed.
template <class Ready, class Sleep>
[[gnu::always_inline]] inline bool await(Wait wait, nanoseconds limit, Ready ready, Sleep sleep) {
  if (wait == Wait::spin && limit == no_limit) {
    while (!ready()) spin_hint();
    return true;
  }
  if (ready()) return true;
  constexpr nanoseconds adaptive_spin = std::chrono::microseconds(20);
  const Clock clock = Clock::get();
  const Ticks start = clock.now();
  do {
    const nanoseconds spent(static_cast<std::int64_t>(clock.to_ns(clock.now() - start)));
    if (spent >= limit) return false;
    if (wait == Wait::sleep || (wait == Wait::adaptive && spent > adaptive_spin)) {
      sleep(limit == no_limit ? no_limit : limit - spent);
    } else if (wait == Wait::adaptive) {
      sched_yield();  // The peer may need this very CPU.
    } else {
      spin_hint();
    }
  } while (!ready());
  return true;
}

}  // namespace hetbench
