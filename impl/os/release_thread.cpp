#include "os/release_thread.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "os/fork.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

constexpr std::chrono::seconds patience_at_exit{1};

class ReleaseThread {
 public:
  /// Throws, and then leaves `object` as it was; as it does once the process is exiting.
  void add(std::shared_ptr<const void>& object) {
    const std::scoped_lock lock(mutex_);
    if (is_exiting_) return;
    objects_.reserve(objects_.size() + 1);
    if (pauses_ == 0) start();
    objects_.push_back(std::move(object));
  }

  bool await(os::Time deadline) noexcept {
    std::unique_lock lock(mutex_);
    if (!thread_.joinable()) return false;
    if (ended_.wait_until(lock, deadline, [this] { return !is_running_; }) && thread_.joinable()) thread_.join();
    return true;
  }

  void pause() noexcept {
    const std::scoped_lock lock(mutex_);
    ++pauses_;
  }

  void resume() noexcept try {
    const std::scoped_lock lock(mutex_);
    if (pauses_ != 0) --pauses_;  // A forked child may end one of its parent's.
    if (pauses_ == 0 && !objects_.empty() && !is_exiting_) start();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next release tries again.
  }

  /// The runtimes end after this, and must not be in use by then.
  void exit() noexcept {
    await(os::deadline_after(patience_at_exit));
    const std::scoped_lock lock(mutex_);
    is_exiting_ = true;
  }

 private:
  void start();

  void run() noexcept {
    std::unique_lock lock(mutex_);
    while (pauses_ == 0 && !objects_.empty() && !is_exiting_) {
      std::shared_ptr<const void> object = std::move(objects_.back());
      objects_.pop_back();
      lock.unlock();
      object.reset();
      lock.lock();
    }
    is_running_ = false;
    ended_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<std::shared_ptr<const void>> objects_;
  std::thread thread_;
  int pauses_ = 0;
  bool is_running_ = false;
  bool is_exiting_ = false;
  // A child has no such thread, and what its parent had yet to release is not its own.
  os::ForkHook fork_hook_{[this] {
    std::construct_at(&mutex_);
    std::construct_at(&ended_);
    std::construct_at(&objects_);
    std::construct_at(&thread_);
    is_running_ = false;
    pauses_ = 0;
  }};
};

// Null in a process that has used no device. Never freed: static Endpoints may need it after it would be.
std::atomic<ReleaseThread*> made{nullptr};

// Relaxed: it is set as the module is loaded, under a lock that all its users take afterwards.
std::atomic<decltype(&release_later)> library_release{nullptr};

thread_local int unawaited = 0;

ReleaseThread& instance() {
  static ReleaseThread* const one = made = new ReleaseThread;
  return *one;
}

void ReleaseThread::start() {
  if (is_running_) return;
  [[maybe_unused]] static const int registered = std::atexit([] { instance().exit(); });
  if (thread_.joinable()) thread_.join();
  thread_ = os::start_thread("hetcomm-release", [this] { run(); });
  is_running_ = true;
}

}  // namespace

void release_later(std::shared_ptr<const void> object) noexcept try {
  if (const auto forward = library_release.load(std::memory_order_relaxed)) return forward(std::move(object));
  if (object) instance().add(object);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is released here instead.
}

void forward_releases(decltype(&release_later) to) noexcept { library_release.store(to, std::memory_order_relaxed); }

bool await_releases(os::Time deadline) noexcept {
  ReleaseThread* const thread = made;
  return thread != nullptr && thread->await(unawaited == 0 ? deadline : os::Time());
}

UnawaitedReleases::UnawaitedReleases() noexcept { ++unawaited; }

UnawaitedReleases::~UnawaitedReleases() { --unawaited; }

ReleasePause::ReleasePause() { instance(); }

void ReleasePause::set(bool on) noexcept {
  if (std::exchange(is_on_, on) != on) on ? made.load()->pause() : made.load()->resume();
}

}  // namespace hetcomm::detail
