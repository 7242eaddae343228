#pragma once

#include <atomic>
#include <memory>

#include "channel/burst.hpp"
#include "engine/library_thread.hpp"

namespace hetcomm::detail {

class EndpointState;

/// What the library's thread does for one endpoint. Every call needs the endpoint's lock.
class BackgroundWork final : public PushTimer {
 public:
  explicit BackgroundWork(EndpointState& endpoint) noexcept : endpoint_(endpoint) {}

  // Each starts a job, unless it is being done. They throw Error.

  /// `Progress::thread`: it does whatever a wait would (R10).
  void advance_everything();
  /// It serves the peer's accesses (R9), and keeps out of the way while the endpoint carries only messages.
  void serve_accesses();
  /// It sends the posted writes that no later call has.
  void push_posted_writes();
  /// It sends the end of a burst, when the time that was `set` has come.
  void push_bursts();

  /// The first call starts the job that pushes bursts, and is refused, as are the next until that job has run.
  bool set(os::Time time) noexcept override;
  [[nodiscard]] bool is_dependable() const noexcept override;

  /// The endpoint calls these after it has started a send or an access, and after it has polled its layers.
  void note_start() noexcept {
    if (pusher_ != nullptr && !is_push_due_) schedule_push();
  }
  void note_poll() noexcept {
    polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    note_start();
  }

  [[nodiscard]] bool is_running() const noexcept { return thread_ != nullptr; }

  /// The caller destroys the result once it has let go of the lock.
  [[nodiscard]] std::unique_ptr<LibraryThread> stop() noexcept;

 private:
  class Server;
  class Pusher;
  class BurstPusher;

  template <class Job>
  void begin(Watch*& job);
  void schedule_push() noexcept;

  EndpointState& endpoint_;
  std::unique_ptr<LibraryThread> thread_;
  Watch* server_ = nullptr;
  Watch* pusher_ = nullptr;
  Watch* burst_pusher_ = nullptr;
  bool is_push_due_ = false;
  os::Time next_try_;  // To start the job for bursts.
  // The thread reads these two without the lock. Relaxed: they only choose when it takes that.
  std::atomic<bool> advances_everything_{false};
  std::atomic<std::uint32_t> polls_{0};
};

}  // namespace hetcomm::detail
