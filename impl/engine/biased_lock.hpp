#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>

#include "os/cache_lines.hpp"

namespace hetcomm::detail {

/// A lock that costs one thread alone two plain stores and a load.
///
/// It is biased to a thread that has used it many times in a row. That thread says in its own record that it is inside,
/// and then looks whether the bias is still its own. Any other takes a mutex, removes the bias, and waits until the
/// record says that the old owner has left. The barrier that the owner leaves out between its store and its load is
/// forced on it by the other thread, through `membarrier`.
class BiasedLock {
 public:
  /// It outlives its thread, and then serves another.
  struct alignas(os::apart) ThreadRecord {
    std::atomic<const BiasedLock*> inside{nullptr};  ///< Each store pairs with the load in `revoke`.
    std::atomic<bool> is_taken{false};
    std::atomic<std::uint32_t> counted_locks{0};  ///< Those that it was the last to take. Relaxed: only a hint.
  };

  /// A thread has one record, so a lock under which `try_lock_biased` is called must have no bias itself.
  explicit BiasedLock(bool may_be_biased = true) noexcept : may_be_biased_(may_be_biased) {}

  [[nodiscard, gnu::always_inline]] static ThreadRecord& own_record() noexcept { return *this_thread; }

  /// For a thread that holds no such lock. False unless it has the bias, and has now taken the lock.
  [[nodiscard, gnu::always_inline]] bool try_lock_biased(ThreadRecord& me) noexcept {
    me.inside.store(this, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (owner_.load(std::memory_order_relaxed) == &me) [[likely]] {
      std::atomic_signal_fence(std::memory_order_seq_cst);
      return true;
    }
    unlock_biased(me);
    return false;
  }
  [[gnu::always_inline]] static void unlock_biased(ThreadRecord& me) noexcept {
    me.inside.store(nullptr, std::memory_order_release);
  }

  [[gnu::always_inline]] void lock() noexcept {
    ThreadRecord& me = own_record();
    if (me.inside.load(std::memory_order_relaxed) != nullptr || !try_lock_biased(me)) [[unlikely]] {
      lock_mutex();
    }
  }
  [[gnu::always_inline]] void unlock() noexcept { is_held_by_bias_ ? unlock_biased(*this_thread) : unlock_mutex(); }

  /// For the holder: whether another thread is waiting. Relaxed: it is asked again and again.
  [[nodiscard]] bool is_wanted() const noexcept { return waiting_.load(std::memory_order_relaxed) != 0; }
  /// For the holder: whether no other thread has lately used the lock, and none has ever had to wait for it.
  [[nodiscard]] bool is_unshared() const noexcept {
    return is_held_by_bias_ && !was_contended_.load(std::memory_order_relaxed);
  }
  /// Whether more than one thread has had it.
  [[nodiscard]] bool has_changed_hands() const noexcept { return acquisitions_.load(std::memory_order_relaxed) > 1; }
  /// While a lock is counted, it is among the `counted_locks` of its last user.
  void set_counted(bool is_counted) noexcept {
    if (std::exchange(is_counted_, is_counted) != is_counted) count_for_last_user(is_counted ? 1 : -1);
  }
  /// For the holder: whether it was the last to take some counted lock.
  [[nodiscard]] bool holder_has_counted_locks() const noexcept {
    return last_user_ != nullptr && last_user_->counted_locks.load(std::memory_order_relaxed) != 0;
  }

  /// Whether this thread holds it, which a signal handler may ask.
  [[nodiscard]] bool is_held_here() const noexcept;

  /// For a thread that has just unlocked. A mutex is not fair, so it would otherwise win again at once.
  void await_another_holder() const noexcept;

 private:
  void lock_mutex() noexcept;
  void unlock_mutex() noexcept;
  void revoke(const ThreadRecord& owner) noexcept;
  static bool take_record() noexcept;
  void count_for_last_user(int change) const noexcept {
    if (last_user_ != nullptr)
      last_user_->counted_locks.fetch_add(static_cast<std::uint32_t>(change), std::memory_order_relaxed);
  }

  static ThreadRecord no_record;  // Shared by the threads that have none yet. It never has a bias.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local ThreadRecord* this_thread;

  std::atomic<ThreadRecord*> owner_{nullptr};  // Changed only under the mutex.
  std::atomic<std::uint32_t> waiting_{0};
  bool is_held_by_bias_ = false;  // The holder's.
  bool may_be_biased_;

  // All relaxed: they are only hints, or concern the thread that stored them.
  std::atomic<bool> was_contended_{false};
  std::atomic<std::uint32_t> acquisitions_{0};
  std::atomic<std::thread::id> mutex_holder_;

  std::mutex mutex_;  // Guards the rest.
  ThreadRecord* last_user_ = nullptr;
  bool is_counted_ = false;
  std::uint32_t uses_until_bias_ = 0;
};

}  // namespace hetcomm::detail
