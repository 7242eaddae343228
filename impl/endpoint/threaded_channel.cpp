#include "endpoint/threaded_channel.hpp"

#include <mutex>
#include <thread>

#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

// Only the thread arms the inner channel. The application sleeps on an event that the thread raises.
class ThreadedChannel final : public Channel {
 public:
  explicit ThreadedChannel(std::unique_ptr<Channel>&& inner) {
    const std::scoped_lock lock(mutex_);
    thread_ = os::start_thread("hetcomm-move", [this] { run(); });
    inner_ = std::move(inner);
  }

  ~ThreadedChannel() override {
    changing([&] { stopping_ = true; });
    thread_.join();
  }

  void prepare(Region& region) override {
    changing([&] { inner_->prepare(region); });
  }
  void prepare(Operation& op) override {
    changing([&] { inner_->prepare(op); });
  }
  void start_send(Operation& op) noexcept override { start(op, &Channel::start_send); }
  void start_recv(Operation& op) noexcept override { start(op, &Channel::start_recv); }
  void start_access(AccessOperation& op) noexcept override { start(op, &Channel::start_access); }
  bool cancel(Operation& op) noexcept override {
    return changing([&] { return !op.done() && inner_->cancel(op); });
  }
  void abandon(Operation& op) noexcept override {
    changing([&] {
      if (!op.done()) inner_->abandon(op);
    });
  }
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override {
    return changing([&] { return op.done() || inner_->relocate(op, copy); });
  }
  Block claim(Block own) noexcept override {
    return changing([&] { return inner_->claim(own); });
  }

  bool progress() noexcept override {
    const auto lock = enter();
    const bool moved = inner_->progress();
    if (moved) wake_thread();
    return moved;
  }
  void check_liveness() noexcept override {
    // The thread tends before it gives news. Waking it to answer would bring more news, and so on for ever.
    if (std::exchange(woken_by_news_, false)) return;
    changing([&] { inner_->check_liveness(); });
  }
  bool arm(os::PollSet& set) noexcept override {
    const auto lock = enter();
    if (!std::exchange(in_use_, true)) wake_thread();
    application_asleep_ = true;
    set.watch(news_.fd(), POLLIN);
    // Asking whether it has drained may give the inner channel a reason to wake that the thread is not armed for.
    if (draining_) set.wake_by(os::deadline_after(std::chrono::milliseconds(1)));
    return true;
  }
  void disarm() noexcept override {
    const auto lock = enter();
    woken_by_news_ = !std::exchange(application_asleep_, false);
    if (woken_by_news_) news_.clear();
  }

  Status status() noexcept override {
    const auto lock = enter();
    return inner_->status();
  }
  Report report() noexcept override {
    const auto lock = enter();
    return inner_->report();
  }
  bool flushed() noexcept override {
    const auto lock = enter();
    return inner_->flushed();
  }
  bool take_refusal() noexcept override {
    const auto lock = enter();
    return inner_->take_refusal();
  }
  void stop_receiving() noexcept override {
    const auto lock = enter();
    inner_->stop_receiving();
  }
  bool drained() noexcept override {
    const auto lock = enter();
    const bool all_gone = inner_->drained();
    if (!std::exchange(draining_, true)) wake_thread();
    return all_gone;
  }
  void say_goodbye() noexcept override {
    changing([&] { inner_->say_goodbye(); });
  }
  void hang_up() noexcept override { inner_->hang_up(); }
  void end(Status status) noexcept override {
    changing([&] { inner_->end(status); });
  }

  bool expose(Region& region, Grant& grant) override {
    return changing([&] {
      in_use_ = in_use_ || inner_->serves_when_polled();
      return inner_->expose(region, grant);
    });
  }
  void withdraw(const Grant& grant) noexcept override {
    changing([&] { inner_->withdraw(grant); });
  }
  std::unique_ptr<PeerMapping> attach(const Grant& grant) override {
    return changing([&] { return inner_->attach(grant); });
  }
  bool expose_to_devices(Region& region, Grant& grant) override {
    return changing([&] { return inner_->expose_to_devices(region, grant); });
  }
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant) override {
    return changing([&] { return inner_->attach_for_devices(grant); });
  }
  os::Fd take_answering_stream() override {
    return changing([&] { return inner_->take_answering_stream(); });
  }
  os::Fd take_asking_stream() override {
    return changing([&] { return inner_->take_asking_stream(); });
  }

 private:
  /// Takes the lock for the application. A mutex is not fair, so a busy thread has to be told to stand back.
  std::unique_lock<std::mutex> enter() noexcept {
    application_waits_.store(true, std::memory_order_relaxed);
    std::unique_lock lock(mutex_);
    application_waits_.store(false, std::memory_order_relaxed);
    return lock;
  }

  /// Runs a call that may change what the thread should be sleeping on.
  template <class Call>
  std::invoke_result_t<Call> changing(Call call) {
    const auto lock = enter();
    wake_thread();
    return call();
  }

  template <class Op>
  void start(Op& op, void (Channel::*how)(Op&) noexcept) noexcept {
    changing([&] {
      in_use_ = true;
      ((*inner_).*how)(op);
    });
  }

  void wake_thread() noexcept {
    if (std::exchange(thread_asleep_, false)) work_.raise();
  }

  void run() noexcept {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (in_use_ && !inner_->progress()) inner_->check_liveness();
      set_.reset(os::never);
      set_.watch(work_.fd(), POLLIN);
      const bool sleeps = !in_use_ || (!inner_->progress() && inner_->arm(set_));
      thread_asleep_ = sleeps;
      if (std::exchange(application_asleep_, false)) news_.raise();
      lock.unlock();
      if (sleeps) set_.sleep();
      if (application_waits_.load(std::memory_order_relaxed)) std::this_thread::yield();
      lock.lock();
      if (sleeps && !std::exchange(thread_asleep_, false)) work_.clear();
      inner_->disarm();
    }
  }

  std::unique_ptr<Channel> inner_;
  std::mutex mutex_;
  std::atomic<bool> application_waits_{false};  // Only a hint, so relaxed.
  os::Event work_;
  os::Event news_;
  os::PollSet set_{1};  // The thread's.
  // Whoever clears one of these from the other side raises the matching event.
  bool thread_asleep_ = false;
  bool application_asleep_ = false;
  bool in_use_ = false;  // Until then the handshake may still be reading the same socket.
  bool draining_ = false;
  bool stopping_ = false;
  bool woken_by_news_ = false;  // The application's alone, so it needs no lock.
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Channel> with_progress_thread(std::unique_ptr<Channel>&& inner) {
  return std::make_unique<ThreadedChannel>(std::move(inner));
}

}  // namespace hetcomm::detail
