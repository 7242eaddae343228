#include "engine/library_thread.hpp"

#include <sys/resource.h>

#include <thread>

#include "os/real_time.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// A round may serve only one short write, which takes no longer than reading the clock.
constexpr unsigned busy_rounds_per_check = 4;

/// Waking the thread costs many times what serving an access does, so after some work it polls for more: it lingers.
/// But it is a guest in the application's process, and the peer or the application may need the very CPU that it holds.
/// It never yields to them, since that costs a whole time slice if they spin. It learns not to linger instead.
class Lingering {
 public:
  /// Polls for a while if that has been paying. True if more work came.
  bool finds_work(Engine& engine) noexcept {
    const Waiting waiting = engine.waiting();
    if (waiting == Waiting::sleep) return false;
    if (forgone_ != 0) {
      --forgone_;
      return false;
    }
    const os::Time start = os::Clock::now();
    if (start < banned_until_) return false;
    const auto patience = waiting == Waiting::spin ? 100us : 50us;
    bool found = false;
    os::Time now = start;
    while (!found && now - start < patience) {
      for (unsigned polls = std::min(engine.polls_per_check(), 16U); polls != 0 && !found; --polls) {
        found = engine.poll();
      }
      now = os::Clock::now();
      found ? engine.check_in_passing(now) : engine.check(now, false);
    }
    if (now - start > patience + time_slice) stand_back_if_preempted(now, now - start);
    forgone_ = found ? 0 : penalty_;
    penalty_ = found ? penalty_ / 2 : std::min(4 * penalty_ + 3, max_penalty);
    return found;
  }

 private:
  static constexpr unsigned max_penalty = 1023;
  static constexpr auto time_slice = 500us;
  static constexpr int ban_factor = 50;

  // A thread that has used up its share waits for a whole slice of its rival, whereas a sleeper is woken at once.
  void stand_back_if_preempted(os::Time now, os::Clock::duration lost) noexcept {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    if (std::exchange(preemptions_, usage.ru_nivcsw) == usage.ru_nivcsw) return;
    banned_until_ = now + std::min<os::Clock::duration>(lost * ban_factor, 1s);
  }

  unsigned penalty_ = 0;  // How many chances to linger the next fruitless one will cost.
  unsigned forgone_ = 0;  // How many are still to be passed over.
  long preemptions_ = 0;  // Of the thread, when they were last counted.
  os::Time banned_until_;
};

}  // namespace

class LibraryThread::Runner {
 public:
  Runner() {
    engine.open();
    thread_ = os::start_thread("hetcomm", [this] { run(); });
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() {
    is_stopping_ = true;
    engine.interrupt();
    thread_.join();
  }

  void configure(const ThreadOptions& options) { os::schedule(thread_.native_handle(), options); }

  void warm_up() noexcept {
    if (thread_.get_id() == std::this_thread::get_id() || is_warm_) return;
    wants_warmth_ = true;
    engine.interrupt();
    is_warm_.wait(false);
  }

  Engine engine{0};
  std::size_t users = 0;

 private:
  void run() noexcept {
    auto is_called = [this] { return is_stopping_ || wants_warmth_; };
    Lingering lingering;
    unsigned busy_rounds = 0;
    for (bool worked = false; !is_stopping_;) {
      if (wants_warmth_) [[unlikely]] {
        os::fault_in_stack();
        wants_warmth_ = false;
        is_warm_ = true;
        is_warm_.notify_all();
      }
      if (engine.poll()) {
        worked = true;
        if (++busy_rounds % busy_rounds_per_check == 0) engine.check_in_passing(os::Clock::now());
      } else if (worked = worked && lingering.finds_work(engine); !worked) {
        engine.sleep(os::never, Condition(&is_called));
      }
    }
  }

  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> wants_warmth_{false};
  std::atomic<bool> is_warm_{false};
  std::thread thread_;
};

struct LibraryThread::Shared {
  std::mutex mutex;
  Runner* runner = nullptr;
  // A child has neither the thread, nor any other that held the lock. It starts its own, if it needs one.
  os::ForkHook fork_hook{[this] {
    std::construct_at(&mutex);
    if (runner != nullptr) parents = std::exchange(runner, nullptr);
  }};
  const Runner* parents = nullptr;  // Never destroyed, and so kept where a leak checker sees it.
};

LibraryThread::Shared& LibraryThread::shared() {
  static auto* const instance = new Shared;  // Never freed: static Endpoints may need it after it would be.
  return *instance;
}

LibraryThread::LibraryThread() {
  const std::scoped_lock lock(shared().mutex);
  if (shared().runner == nullptr) shared().runner = new Runner;
  runner_ = shared().runner;
  ++runner_->users;
}

LibraryThread::LibraryThread(Runner& runner) noexcept : runner_(&runner) { ++runner.users; }

LibraryThread::~LibraryThread() {
  const std::scoped_lock lock(shared().mutex);
  if (runner_ == shared().runner && --runner_->users == 0) delete std::exchange(shared().runner, nullptr);
}

void LibraryThread::configure(const ThreadOptions& options) {
  const LibraryThread thread;
  thread.runner_->configure(options);
  const std::scoped_lock lock(shared().mutex);
  ++thread.runner_->users;
}

void LibraryThread::warm_up() noexcept {
  std::unique_lock lock(shared().mutex);
  if (shared().runner == nullptr) return;
  const LibraryThread thread(*shared().runner);
  lock.unlock();
  thread.runner_->warm_up();
}

Engine& LibraryThread::engine() const noexcept { return runner_->engine; }

}  // namespace hetcomm::detail

void hetcomm::configure_library_thread(const ThreadOptions& options) { detail::LibraryThread::configure(options); }
