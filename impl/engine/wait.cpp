#include "engine/wait.hpp"

#include <sched.h>

#include <utility>

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Adaptive waiting polls, then polls while offering the CPU to others, then sleeps. Offering it is what keeps two
// ends on one CPU fast, and it is almost free when nobody else wants it.
constexpr auto spin_alone = 2us;
constexpr auto spin_politely = 50us;

// A thread that yields to an unrelated busy one loses a whole time slice, whereas a sleeper is woken at once.
constexpr auto costly_yield = 500us;
constexpr int yield_ban_factor = 100;
thread_local os::Time yield_banned_until;

// Longer than a run of polls, so that a timeout is not overshot by one.
constexpr auto near_deadline = 2us;

// A brief sleep is counted in the kernel's ticks, which are too coarse for a nearer deadline.
constexpr auto far_deadline = 100ms;

class SleepingThread final : public Sleeper {
 public:
  SleepingThread(Condition done, bool is_real_time) noexcept : event(!is_real_time), done_(done) {}
  bool is_satisfied() noexcept override { return done_(); }
  void wake() noexcept override { event.raise(); }

  WakeEvent event;

 private:
  Condition done_;
};

}  // namespace

Pacer::Step Pacer::next(bool moved) noexcept {
  now_ = os::Clock::now();
  if (!started_) deadline_ = os::deadline_after(timeout_, now_);
  if (!started_ || moved) idle_since_ = now_;
  started_ = true;
  slept_briefly_ = slept_briefly_ && !moved;
  woke_for_nothing_ = std::exchange(slept_, false) && !moved;

  if (now_ >= deadline_) return Step::stop;
  if (moved || woke_for_nothing_ || deadline_ - now_ < near_deadline) return Step::poll;
  if (waiting_ == Waiting::adaptive) return adapt();
  return waiting_ == Waiting::spin ? Step::spin : Step::sleep;
}

Pacer::Step Pacer::adapt() const noexcept {
  const auto idle = now_ - idle_since_;
  if (idle < spin_alone) return Step::spin;
  if (idle >= spin_politely || now_ < yield_banned_until) return Step::sleep;
  ::sched_yield();
  if (const auto lost = os::Clock::now() - now_; lost > costly_yield) {
    yield_banned_until = now_ + std::min<os::Clock::duration>(lost * yield_ban_factor, 1s);
  }
  return Step::poll;
}

// Only the other way of sleeping sees all that could end a long wait.
bool Pacer::allows_brief_sleep() noexcept {
  return deadline_ - now_ >= far_deadline && !std::exchange(slept_briefly_, true);
}

void sleep_on(Source& source, Pacer& pacer, Condition done) noexcept {
  if (done() || (pacer.allows_brief_sleep() && source.sleep_briefly())) return;
  SleepingThread thread(done, source.traits().is_real_time);
  os::PollSet sources;
  if (!source.join(thread, sources)) return;
  if (!done()) {
    // Other threads read the first set meanwhile, and must find there only what the source has asked for.
    os::PollSet copy;
    copy.reset(pacer.deadline());
    copy.add(sources);
    thread.event.arm(copy);
    source.unlocked([&] { copy.sleep(); });
    pacer.note_sleep();
  }
  source.quit(thread);
}

}  // namespace hetcomm::detail
