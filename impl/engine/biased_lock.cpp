#include "engine/biased_lock.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include "os/spin_hint.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Taking a bias away costs some microseconds, which this many turns without the mutex make up for.
constexpr std::uint32_t uses_to_earn_bias = 256;

// A holder that is polling gives way within this many tries, which is much sooner than a sleeper could be woken.
constexpr int tries_before_sleeping = 200;

// Threads beyond these use the mutex.
std::array<BiasedLock::ThreadRecord, 1024> records;

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

// As the library loads, because this takes milliseconds once a process has a second thread. A fork keeps it.
const bool can_revoke = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);

}  // namespace

constinit BiasedLock::ThreadRecord BiasedLock::no_record;
constinit thread_local BiasedLock::ThreadRecord* BiasedLock::this_thread = &no_record;

bool BiasedLock::take_record() noexcept {
  if (this_thread != &no_record) return true;
  // A key, because the destructor of a thread_local object would allocate.
  static pthread_key_t at_thread_exit;
  static const bool has_key = ::pthread_key_create(&at_thread_exit, [](void* record) {
                                this_thread = &no_record;
                                static_cast<ThreadRecord*>(record)->is_taken = false;
                              }) == 0;
  for (ThreadRecord& record : records) {
    if (!has_key || record.is_taken || record.is_taken.exchange(true)) continue;
    record.is_taken = ::pthread_setspecific(at_thread_exit, &record) == 0;
    if (record.is_taken) this_thread = &record;
    break;
  }
  return this_thread != &no_record;
}

void BiasedLock::lock_mutex() noexcept {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  for (int tries = 0; !mutex_.try_lock(); ++tries) {
    was_contended_.store(true, std::memory_order_relaxed);
    os::spin_hint();
    if (tries != tries_before_sleeping) continue;
    mutex_.lock();
    break;
  }
  const bool may_have_bias = may_be_biased_ && can_revoke && take_record();
  ThreadRecord* const me = this_thread;
  if (const ThreadRecord* const owner = owner_.load(std::memory_order_relaxed); owner != nullptr) revoke(*owner);
  acquisitions_.store(acquisitions_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  const bool is_alone = waiting_.fetch_sub(1, std::memory_order_relaxed) == 1;

  if (last_user_ != me) {
    if (last_user_ != nullptr) uses_until_bias_ = uses_to_earn_bias;
    if (is_counted_) count_for_last_user(-1);
    last_user_ = me;
    if (is_counted_) count_for_last_user(1);
  }
  if (uses_until_bias_ != 0) --uses_until_bias_;
  is_held_by_bias_ =
      uses_until_bias_ == 0 && may_have_bias && is_alone && me->inside.load(std::memory_order_relaxed) == nullptr;
  if (!is_held_by_bias_) return mutex_holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  me->inside.store(this, std::memory_order_release);
  owner_.store(me, std::memory_order_relaxed);
  mutex_.unlock();
}

void BiasedLock::unlock_mutex() noexcept {
  mutex_holder_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

void BiasedLock::revoke(const ThreadRecord& owner) noexcept {
  owner_.store(nullptr, std::memory_order_relaxed);
  if (&owner == this_thread) return;
  // A sandbox may have forbidden the call since. No CPU holds a store back for this long.
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) std::this_thread::sleep_for(10ms);
  for (int tries = 0; owner.inside.load(std::memory_order_acquire) == this; ++tries) {
    was_contended_.store(true, std::memory_order_relaxed);
    tries < tries_before_sleeping ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
  }
}

bool BiasedLock::is_held_here() const noexcept {
  return (this_thread != &no_record && this_thread->inside.load(std::memory_order_relaxed) == this) ||
         mutex_holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
}

void BiasedLock::await_another_holder() const noexcept {
  const std::uint32_t before = acquisitions_.load(std::memory_order_relaxed);
  for (int tries = 0; is_wanted() && acquisitions_.load(std::memory_order_relaxed) == before; ++tries) {
    if (tries >= tries_before_sleeping) std::this_thread::yield();
  }
}

}  // namespace hetcomm::detail
