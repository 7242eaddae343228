#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/alarms.hpp"
#include "engine/wait.hpp"
#include "engine/watch.hpp"
#include "os/epoll.hpp"

namespace hetcomm::detail {

/// Advances any number of sources, at a cost that depends only on those that have something to do.
///
/// A watch is either active or parked. An active one is polled in every round. One that has been idle for a while is
/// parked: its source is armed once, its descriptors go into an epoll set and its deadline among the timers, and it
/// costs nothing more until one of those, or another thread's notice, makes it active again.
///
/// One thread runs the engine at a time, through `run_until` or the calls that it makes. Any may `add` a watch.
class Engine {
 public:
  /// Up to `most_unparked` watches stay active however idle they are.
  explicit Engine(std::size_t most_unparked);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { clear(); }

  /// Takes now all that the engine would otherwise borrow or open when it first needs it. Throws Error.
  /// It is called again in a forked child, once `is_inherited` says so.
  void open();
  [[nodiscard]] bool is_inherited() const noexcept { return epoll_.is_inherited(); }

  /// Throws `std::bad_alloc`.
  template <class Exact>
  Exact& add(std::unique_ptr<Exact> watch) {
    Exact& added = *watch;
    adopt(added, std::move(watch));
    return added;
  }
  /// The same for a watch that its caller keeps until `clear`.
  void add(Watch& watch) { adopt(watch, nullptr); }

  /// Makes room for that many watches. Throws `std::bad_alloc`.
  void reserve(std::size_t watches) {
    const std::scoped_lock lock(mutex_);
    watches_.reserve(watches);
    free_slots_.reserve(watches + 1);
  }

  /// A watch whose alarm goes off is treated as if its timer had. It cancels its alarm as it is destroyed.
  [[nodiscard]] Alarms& alarms() noexcept { return alarms_; }

  /// Lets go of every watch.
  void clear() noexcept;

  /// Ends the present or the next sleep of an engine that is open. A signal handler may call it.
  void interrupt() const noexcept { event_->raise(); }

  /// Whether it is in `sleep`, or between `rest` and its next poll. Relaxed: the lock of a source orders it.
  [[nodiscard]] bool is_asleep() const noexcept { return is_asleep_.load(std::memory_order_relaxed); }

  // What `run_until` needs.
  [[nodiscard]] Waiting waiting() const noexcept;
  [[nodiscard]] unsigned polls_per_check() const noexcept { return polls_per_check_; }
  /// Advances each active watch once, unless one of them calls `end_round`; the next round then goes on from there.
  bool poll() noexcept;
  void give_way() const noexcept {}
  void check(const Pacer& pacer, bool last) noexcept { check(pacer.now(), last); }
  void sleep(Pacer& pacer, Condition done) noexcept { sleep(pacer.deadline(), done); }

  void end_round() noexcept { left_in_round_ = 0; }

  /// Takes in the descriptors and timers that are due, checks the active sources, and parks the idle ones. Unless it is
  /// `urgent`, it does nothing if it has just done so.
  void check(os::Time now, bool urgent) noexcept;
  /// The same for a user that is too busy to wait, so that parked sources do not starve. It takes a small share of the
  /// time, however many are active.
  void check_in_passing(os::Time now) noexcept;
  void sleep(os::Time deadline, Condition done) noexcept;

  /// For an engine that is open, and is left to another event loop: parks every watch, and has `fd` become readable
  /// when there is work. False if there is some already.
  bool rest(os::Timer& timer) noexcept;
  [[nodiscard]] const os::Epoll& epoll() const noexcept { return epoll_; }
  /// The tag in the epoll set of a descriptor that only makes it readable.
  static constexpr std::uint64_t no_watch = UINT64_MAX;

 private:
  friend class Watch;

  struct Slot {
    Watch* watch = nullptr;
    std::unique_ptr<Watch> owned;
  };

  void adopt(Watch& added, std::unique_ptr<Watch> owned);
  void notify(Watch& watch) noexcept;
  /// False if a notice is waiting. Otherwise one that comes raises the event, or `borrowed` if there is none.
  bool fall_asleep(WakeEvent* borrowed) noexcept;
  void wake_up() noexcept;

  // Each takes watches that have reason to be polled.
  void take_notices() noexcept;
  bool take_descriptors() noexcept;
  void take_timers(os::Time now) noexcept;
  void activate(Watch& watch, Watch::Cause cause) noexcept;

  [[nodiscard]] std::size_t watch_count() const noexcept;
  void take_news(os::Time now) noexcept;
  /// Parks the idle sources, and may check the others.
  void review(os::Time now, bool checks_sources) noexcept;

  bool advance(Watch& watch) noexcept;
  /// These two need the lock. The first arms the source, and says false if there is no time to sleep.
  static bool join(Watch& watch) noexcept;
  static void quit(Watch& watch) noexcept;
  /// For a watch that is off the active list. False if it has work.
  bool park(Watch& watch) noexcept;
  bool park_all() noexcept;
  void destroy(Watch& watch) noexcept;

  void push_active(Watch& watch) noexcept;
  Watch& pop_active() noexcept;
  void set_timer(Watch& watch, os::Time time) noexcept;
  [[nodiscard]] os::Time first_timer() const noexcept { return timers_.empty() ? os::never : timers_.begin()->first; }

  std::size_t most_unparked_;
  os::Epoll epoll_;
  std::optional<os::Event> event_;
  Watch::Timers timers_;
  Alarms alarms_;
  os::PollSet sleep_set_;
  Watch* first_active_ = nullptr;
  Watch* last_active_ = nullptr;
  std::size_t active_count_ = 0;
  std::size_t left_in_round_ = 0;
  std::size_t advances_since_review_ = 0;
  unsigned polls_per_check_ = 1;
  bool has_parked_ = false;
  os::Time checked_at_;
  os::Time sources_checked_at_;

  // Changed under the mutex. Relaxed: they are hints until that is taken.
  std::atomic<Watch*> noticed_{nullptr};
  std::atomic<bool> is_asleep_{false};
  std::array<std::atomic<std::size_t>, 3> count_by_waiting_{};

  std::mutex mutex_;  // Guards the rest. No source's lock is taken while it is held.
  WakeEvent* borrowed_event_ = nullptr;
  std::vector<Slot> watches_;  // The epoll set names them by their index.
  std::vector<std::uint32_t> free_slots_;
};

}  // namespace hetcomm::detail
