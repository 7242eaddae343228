// What the engine advances and sleeps on: an endpoint, a listener or a connector.
#pragma once

#include <atomic>
#include <memory>

#include <hetcomm/options.hpp>

#include "engine/biased_lock.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

/// A wait that has armed a source, and no longer polls it.
class Sleeper {
 public:
  /// Whether the source has what this one is waiting for. Called under the source's lock.
  virtual bool is_satisfied() noexcept = 0;
  /// Called by any thread, at most once for each time that it joins a source.
  virtual void wake() noexcept = 0;

 protected:
  ~Sleeper() = default;

 private:
  friend class Source;
  Sleeper* next_ = nullptr;
  std::span<const pollfd> watched_;
  os::Time wake_by_;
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
    /// It closes descriptors that it has named, and may then name others of the same number.
    bool reuses_descriptors = false;
  };

  explicit Source(const Traits& traits) noexcept : traits_(traits) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }

  /// Holds the source's lock, which is not recursive.
  class Guard {
   public:
    explicit Guard(Source& source) noexcept : source_(source) { source_.enter(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { source_.leave(); }

   private:
    Source& source_;
  };

  // All the rest needs the lock, except where said.

  /// Advances by a bounded amount, without waiting. True if anything moved.
  virtual bool poll() noexcept = 0;

  /// Looks at what `poll` leaves out as too slow. Unless it is `urgent`, a source may skip this if it has just done so.
  virtual void check(os::Time /*now*/, bool /*urgent*/) noexcept {}

  /// A quicker way for one thread to sleep for a moment, with the lock held. False if it did not.
  virtual bool sleep_briefly() noexcept { return false; }

  /// Arms the source, and adds to `set` what `sleeper` must then sleep on, and keep unchanged until it calls `quit`.
  /// False, and it has not joined, if there is no time to sleep.
  [[nodiscard]] bool join(Sleeper& sleeper, os::PollSet& set) noexcept;
  /// It does nothing for a sleeper that has been woken.
  void quit(Sleeper& sleeper) noexcept;

  /// Any thread may call this, with or without the lock.
  void wake_sleepers() noexcept;

  /// Lets go of the lock for as long as `pause` runs.
  template <class Pause>
  void unlocked(Pause pause) noexcept {
    before_others_enter();
    leave();
    pause();
    enter();
  }

  /// Lets each thread that is waiting for the lock have it first.
  void give_way() noexcept {
    if (lock_.is_wanted()) [[unlikely]] {
      unlocked([this] { lock_.await_turns_of_others(); });
    }
  }

  /// Counts the polls and checks of the application's waits. Any thread may read it; relaxed, since it is only a hint.
  [[nodiscard]] std::uint32_t activity() const noexcept { return activity_.load(std::memory_order_relaxed); }
  void note_activity() noexcept { activity_.store(activity() + 1, std::memory_order_relaxed); }

 protected:
  /// Adds what to sleep on. False if there is no time to sleep. `disarm` follows either way.
  virtual bool arm(os::PollSet& set) noexcept = 0;
  virtual void disarm() noexcept {}

  /// The thread that holds the lock is in the middle of a call, and is about to let others in.
  virtual void before_others_enter() noexcept {}

  /// In a forked child, which has none of the threads that held the lock or slept.
  void forget_other_threads() noexcept;

  [[nodiscard]] BiasedLock& lock() noexcept { return lock_; }

 private:
  void enter() noexcept;
  void leave() noexcept;
  void arm_for_sleepers() noexcept;
  void unlink(Sleeper& sleeper) noexcept;

  BiasedLock lock_;
  Traits traits_;
  bool is_armed_ = false;
  std::atomic<std::uint32_t> activity_{0};
  std::mutex sleepers_mutex_;                // For `wake_sleepers`, which does not have the lock.
  std::atomic<Sleeper*> sleepers_{nullptr};  // Relaxed: the mutex orders it.
};

}  // namespace hetcomm::detail
