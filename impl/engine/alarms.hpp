#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/intrusive_list.hpp"
#include "os/epoll.hpp"

namespace hetcomm::detail {

class Watch;

/// Timers of an engine that any thread may set, and put off, without waking it. All are set the same time ahead, so
/// they go off in the order in which they were set.
class Alarms {
 public:
  class Alarm {
   public:
    explicit Alarm(Watch& watch) noexcept : watch_(watch) {}

   private:
    friend class Alarms;
    Watch& watch_;
    os::Time time_;
    IntrusiveList<Alarm>::Link link_{this};
  };

  /// It comes before the first `set`, and the engine must then be woken once. Throws Error.
  void open();
  void set(Alarm& alarm, os::Time time) noexcept;
  void cancel(Alarm& alarm) noexcept;

  // These two are for the thread that runs the engine.
  void arm(os::PollSet& set) const noexcept { set.watch(fd_.load(std::memory_order_relaxed), POLLIN); }
  /// Null if none is due.
  Watch* take_due(os::Time now) noexcept;

 private:
  void follow_first() noexcept;

  // Relaxed: they are hints until the mutex is taken.
  std::atomic<int> fd_{-1};
  std::atomic<os::Time> first_{os::never};

  std::mutex mutex_;  // Guards the rest.
  std::optional<os::Timer> timer_;
  IntrusiveList<Alarm> alarms_;
};

}  // namespace hetcomm::detail
