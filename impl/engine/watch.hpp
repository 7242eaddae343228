#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "engine/source.hpp"
#include "os/poll.hpp"

namespace hetcomm::detail {

class Engine;

/// One source in one Engine. The engine's user derives from it to say what it wants of the source.
class Watch : public Sleeper {
 public:
  enum class Cause : std::uint8_t {
    notice,  ///< Some thread has used the source, or called `notify`.
    descriptor,
    timer,
  };

  /// One that can be parked, and keeps its source alive. Throws `std::bad_alloc`.
  explicit Watch(std::shared_ptr<Source> source);
  /// One that is never parked. It allocates nothing, and its source need only be there while the engine runs.
  explicit Watch(Source& source) noexcept : source_(source) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() override = default;

  [[nodiscard]] Source& source() const noexcept { return source_; }
  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }

  // Any thread may call these two, under the source's lock.

  /// Has the engine look at the source soon.
  void notify() noexcept;
  /// Has the engine destroy this watch, which the caller must then forget.
  void retire() noexcept;

 protected:
  // The engine calls these under the source's lock, and no longer once the watch is retired.

  /// Advances the source, and takes what has ended. True if anything moved.
  virtual bool advance() noexcept { return source_.poll(); }
  /// Whether `advance` would find something to take, although the source is idle.
  virtual bool has_result() noexcept = 0;
  /// The engine is being cleared.
  virtual void detach() noexcept {}

  /// Called without the lock, when a watch that is not being polled has reason to be. It may put that off until a later
  /// time, or with `never` until the next notice.
  virtual std::optional<os::Time> postpone(Cause /*cause*/) noexcept { return std::nullopt; }

  /// How the engine should wait on account of this source.
  [[nodiscard]] virtual Waiting waiting() const noexcept { return source_.traits().waiting; }

  bool is_satisfied() noexcept override;

 private:
  friend class Engine;
  using Timers = std::multimap<os::Time, Watch*>;

  void wake() noexcept final { notify(); }

  Source& source_;
  std::shared_ptr<Source> owned_source_;
  Engine* engine_ = nullptr;
  std::atomic<bool> is_retired_{false};  // Stored under the source's lock. Relaxed: a notice publishes it.

  // Under the engine's mutex.
  std::uint32_t slot_ = 0;
  Waiting counted_as_ = Waiting::sleep;
  bool is_noticed_ = false;
  Watch* next_noticed_ = nullptr;

  // The rest belongs to the thread that runs the engine.
  bool is_active_ = false;
  bool has_joined_ = false;
  bool was_woken_ = false;  // By a descriptor or a timer, and not advanced since.
  bool has_moved_ = true;   // Since the last check.
  os::Time moved_at_;
  os::Time next_check_;
  Watch* next_active_ = nullptr;
  os::PollSet wanted_;
  os::PollSet in_epoll_;  // What the kernel has been asked for, and has not reported yet.
  std::optional<Timers::iterator> timer_;
  Timers::node_type spare_timer_;  // So that setting the timer does not allocate.
};

}  // namespace hetcomm::detail
