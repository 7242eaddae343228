#include "channel/burst.hpp"

#include <algorithm>

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// A burst may go on after a push, and a wait, of this long.
constexpr auto longest_pause = 50us;
// A sender that is still at work pushes by itself, this long before the timer would wake the thread.
constexpr auto margin = 25us;
// The timer's delay is made up for by this many system calls that were saved.
constexpr std::uint32_t worth_the_timer = 32;
constexpr std::uint32_t max_penalty = 1023;

}  // namespace

Burst::Step Burst::consider(std::uint32_t least_run) noexcept {
  const os::Time now = os::Clock::now();
  const os::Clock::duration gap = now - std::exchange(last_, now);
  if (std::exchange(goes_on_, false) && gap <= longest_pause) {
    run_ = least_run + 1;
  } else if (gap > cost_ / 2) {
    run_ = 2;
  }
  if (run_ <= least_run) return Step::send;
  if (forgone_ == 0) return start_holding() ? Step::hold : Step::send;
  --forgone_;
  return Step::send;
}

void Burst::time_send() noexcept {
  const os::Time now = os::Clock::now();
  cost_ = std::clamp<os::Clock::duration>(now - std::exchange(last_, now), 2us, 40us);
}

// The clock is read after the store, so a timer that is not yet due will see that.
bool Burst::start_holding() noexcept {
  timer_->is_wanted.store(true, std::memory_order_relaxed);
  last_ = os::Clock::now();
  if (due_ < last_ + margin + margin / 2) {
    if (!timer_->set(last_ + longest_hold)) {
      timer_->is_wanted.store(false, std::memory_order_relaxed);
      return false;
    }
    due_ = last_ + longest_hold;
    last_ = os::Clock::now();
  }
  held_ = 1;
  return true;
}

Burst::Step Burst::look() noexcept {
  const os::Time now = os::Clock::now();
  // Holding only delays the messages of a sender that leaves time for a system call each.
  has_slowed_ = now - std::exchange(last_, now) > (sends_per_look - 1) * cost_;
  return has_slowed_ || now + margin >= due_ ? Step::push : Step::hold;
}

void Burst::note_pushed(Pusher pusher) noexcept {
  const std::uint32_t held = std::exchange(held_, 0);
  const bool has_paid = !std::exchange(has_slowed_, false) && held >= (pusher == Pusher::timer ? worth_the_timer : 2);
  forgone_ = has_paid ? 0 : penalty_;
  penalty_ = has_paid ? penalty_ / 2 : std::min(4 * penalty_ + 3, max_penalty);
  goes_on_ = has_paid;
  run_ = 0;
  last_ = os::Clock::now();
  timer_->is_wanted.store(false, std::memory_order_relaxed);
}

void Burst::demand_push() noexcept {
  if (held_ != 0 || timer_ == nullptr) return;
  if (!start_holding()) timer_->is_wanted.store(true, std::memory_order_relaxed);
  held_ = 1;
}

void Burst::note_backlog() noexcept {
  if (timer_ == nullptr) return;
  const bool begins = backlog_turns_ == 0;
  backlog_turns_ = std::max(backlog_turns_ + 1, 1U);
  timer_->backlog_turns.store(backlog_turns_, std::memory_order_relaxed);
  if (!begins || is_holding()) return;
  if (const os::Time due = os::deadline_after(longest_hold); timer_->set(due)) due_ = due;
}

}  // namespace hetcomm::detail
