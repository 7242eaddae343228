// In a burst, on TCP up to 4 KiB and on UDP up to 9,000 B, a started send stays pending and can no longer be cancelled.
// A blocking send on TCP goes to the kernel, which after 32 in a row is asked to hold it (MSG_MORE); on UDP it leaves
// at once. A thread with a real-time policy could starve the library's thread, so nothing that it sends is held.
//
// io_uring is not used. On a bare loopback socket of a two-CPU guest, it sent 64 B at 0.70 of the rate of `send` with
// MSG_MORE, and 64 linked sends reached 0.09 of one write that holds them all.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "os/poll.hpp"

namespace hetcomm::detail {

/// How much has left of the sends that were due.
enum class Pushed : std::uint8_t { all, some, none };

/// Calls `Channel::push`, from the library's thread, if the application makes no call in time.
class PushTimer {
 public:
  virtual ~PushTimer() = default;

  /// Replaces the last time that was set. False if that one cannot be kept.
  virtual bool set(os::Time time) noexcept = 0;
  /// False if the calling thread could keep it from going off.
  [[nodiscard]] virtual bool is_dependable() const noexcept { return true; }

  /// A timer that goes off without this leaves the endpoint's lock alone. Relaxed: see `Burst::start_holding`.
  std::atomic<bool> is_wanted{false};
  /// Zero, or how many turns a backlog has had: see `Burst::note_backlog`. Relaxed: it only chooses when to push.
  std::atomic<std::uint32_t> backlog_turns{0};
};

/// Decides which short sends are held back, to leave together with those that follow.
///
/// It holds only for a sender that spends most of its time in system calls, and has not waited for some messages. What
/// is held is pushed at the channel's next progress, when there is enough of it, or by the timer. After holding has not
/// paid, it is tried less and less often.
class Burst {
 public:
  enum class Step : std::uint8_t {
    send,  ///< Send it now, and call `note_sent`.
    hold,
    push,  ///< Hold it, and then push.
  };
  enum class Pusher : bool { application, timer };

  /// The timer goes off this long after a send at the latest, which leaves the thread 80 us to wake up.
  static constexpr std::chrono::microseconds longest_hold{120};

  /// So many sends leave at once, so that a message in a few parts is not taken for a burst.
  static constexpr std::uint32_t usual_run = 5;

  /// Until this call, it holds nothing.
  void use(PushTimer& timer) noexcept { timer_ = &timer; }

  /// Call it before each short send. The first after a wait does not even read the clock.
  Step next(std::uint32_t least_run = usual_run) noexcept {
    if (held_ != 0) return ++held_ % sends_per_look != 0 ? Step::hold : look();
    return (run_++ == 0 && !goes_on_) || timer_ == nullptr ? Step::send : consider(least_run);
  }
  void note_sent() noexcept {
    if (run_ > 1 && timer_ != nullptr) time_send();
  }
  void note_wait() noexcept { run_ = 0; }

  /// Whether a push is due. It is until `note_pushed`, which says that nothing is held any more.
  [[nodiscard]] bool is_holding() const noexcept { return held_ != 0; }
  /// For what costs too much to do at each send: true for the first that is held, and then for one in eight.
  [[nodiscard]] bool is_due_a_check() const noexcept { return held_ % sends_per_look == 1; }
  void note_pushed(Pusher pusher) noexcept;

  /// Makes a push due for bytes that are held for another reason.
  void demand_push() noexcept;

  /// Call it after each turn of sends that have begun, and that the timer is to finish if the turns stop.
  void note_backlog() noexcept;
  void end_backlog() noexcept {
    if (std::exchange(backlog_turns_, 0) != 0) timer_->backlog_turns.store(0, std::memory_order_relaxed);
  }
  /// Whether a send may be left as a backlog. An endpoint that has no timer has asked to do without.
  [[nodiscard]] bool allows_backlog() const noexcept { return timer_ == nullptr || timer_->is_dependable(); }
  [[nodiscard]] bool has_backlog() const noexcept { return backlog_turns_ != 0; }

 private:
  static constexpr std::uint32_t sends_per_look = 8;

  Step consider(std::uint32_t least_run) noexcept;
  Step look() noexcept;
  void time_send() noexcept;
  bool start_holding() noexcept;

  PushTimer* timer_ = nullptr;
  std::uint32_t held_ = 0;
  std::uint32_t run_ = 0;  // Sends since the last wait or pause.
  bool goes_on_ = false;   // The last push paid, so the next send may be held at once.
  bool has_slowed_ = false;
  std::uint32_t backlog_turns_ = 0;
  std::uint32_t penalty_ = 0;  // How many chances to hold the next push that does not pay will cost.
  std::uint32_t forgone_ = 0;  // How many are still to be passed over.
  os::Time last_;              // The last reading of the clock.
  os::Time due_;
  os::Clock::duration cost_ = std::chrono::microseconds(2);  // Of a send that is not held.
};

}  // namespace hetcomm::detail
