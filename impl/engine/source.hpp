// What the engine advances and sleeps on: an endpoint, a listener or a connector.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <hetcomm/options.hpp>

#include "engine/biased_lock.hpp"
#include "engine/wake_event.hpp"
#include "os/fork.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// A wait that has armed a source, and no longer polls it.
class Sleeper {
 public:
  virtual ~Sleeper() = default;

  // Any thread may call these, under the source's lock.

  /// Whether the source has what this one is waiting for.
  virtual bool is_satisfied() noexcept = 0;
  /// It comes at most once for each time that the sleeper joins a source.
  virtual void wake() noexcept = 0;

 private:
  friend class Source;
  Sleeper* next_ = nullptr;
  std::span<const pollfd> watched_;
  os::Time wake_by_;
  std::uint32_t generation_ = 0;
};

/// Threads take turns at a source, under its lock, and none sleeps while holding that. So one may use it while others
/// are asleep on it. Whoever lets go of the lock arms the source again for them, and wakes those that would otherwise
/// miss something.
class Source : public std::enable_shared_from_this<Source> {
 public:
  struct Traits {
    Waiting waiting = Waiting::sleep;
    /// Idle polls between two checks of the clock. Larger where a poll is cheap.
    unsigned polls_per_check = 1;
    /// It closes descriptors that it has named, and may then name others of the same number: see `note_closing`.
    bool reuses_descriptors = false;
    /// It starts and waits for requests under its own lock.
    bool uses_endpoints = false;
    bool is_real_time = false;
  };

  /// Throws Error.
  explicit Source(const Traits& traits);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }

  /// Whether threads have taken turns at it. It needs no lock.
  [[nodiscard]] bool is_shared() const noexcept { return lock_.has_changed_hands(); }

  /// Holds the source's lock, which is not recursive.
  class Guard {
   public:
    [[gnu::always_inline]] explicit Guard(Source& source) noexcept : source_(source) { source_.lock_.lock(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    [[gnu::always_inline]] ~Guard() { source_.leave(); }

   private:
    Source& source_;
  };

  /// While it lasts, the holder of the lock keeps it even to wait. It is for short waits in the middle of a change.
  class Exclusive {
   public:
    explicit Exclusive(Source& source) noexcept : flag_(source.is_exclusive_), before_(std::exchange(flag_, true)) {}
    Exclusive(const Exclusive&) = delete;
    Exclusive& operator=(const Exclusive&) = delete;
    ~Exclusive() { flag_ = before_; }

   private:
    bool& flag_;
    bool before_;
  };

  // All the rest needs the lock, except where said.

  /// Advances by a bounded amount, without waiting. True if anything moved.
  virtual bool poll() noexcept = 0;

  /// Looks at what `poll` leaves out as too slow. Unless it is `urgent`, once in `check_interval` is enough.
  static constexpr std::chrono::milliseconds check_interval{1};
  virtual void check(os::Time /*now*/, bool /*urgent*/) noexcept {}

  /// A quicker way for one thread to sleep for a moment, with the lock held. False if it did not.
  virtual bool sleep_briefly() noexcept { return false; }

  /// Arms the source, and adds to `set` what `sleeper` must then sleep on, and keep unchanged until it calls `quit`.
  /// False, and it has not joined, if there is no time to sleep. Nothing may change between this and the unlocking.
  [[nodiscard]] bool join(Sleeper& sleeper, os::PollSet& set) noexcept;
  /// It does nothing for a sleeper that has been woken.
  void quit(Sleeper& sleeper) noexcept;

  void wake_sleepers() noexcept;

  /// Lets go of the lock for as long as `pause` runs.
  template <class Pause>
  void unlocked(Pause pause) noexcept {
    if (is_exclusive_) return pause();
    leave();
    pause();
    lock_.lock();
  }

  /// Lets a thread that is waiting for the lock have it first.
  void give_way() noexcept {
    if (lock_.is_wanted() && !is_exclusive_) [[unlikely]] {
      unlocked([this] { lock_.await_another_holder(); });
    }
  }

 protected:
  /// Adds what to sleep on. False if there is no time to sleep. `disarm` follows either way.
  virtual bool arm(os::PollSet& set) noexcept = 0;
  virtual void disarm() noexcept {}

  /// Call it when a descriptor that `arm` has named is closed, or handed on. A sleeper would keep it open.
  void note_closing() noexcept { ++generation_; }

  /// For a source that has ended, so that the process holds no descriptor for its sake.
  void stop_sleeping() noexcept { wake_events_.reset(); }

  [[nodiscard]] BiasedLock& lock() noexcept { return lock_; }
  [[nodiscard]] bool has_sleepers() const noexcept { return sleepers_ != nullptr; }

 private:
  [[gnu::always_inline]] void leave() noexcept {
    if (has_sleepers()) [[unlikely]] {
      serve_sleepers();
    }
    lock_.unlock();
  }
  void serve_sleepers() noexcept;
  /// Arms the source, and wakes the sleepers for which that is news.
  bool arm_for_all(os::PollSet& set) noexcept;
  template <class Test>
  void wake_those(Test test) noexcept;

  Sleeper* sleepers_ = nullptr;
  BiasedLock lock_;
  Traits traits_;
  std::uint32_t generation_ = 0;
  bool is_armed_ = false;
  bool has_just_armed_ = false;
  bool is_exclusive_ = false;
  std::optional<WakeEvent::PoolUser> wake_events_{std::in_place, traits_.is_real_time};
  os::ForkHook fork_hook_;
};

}  // namespace hetcomm::detail
