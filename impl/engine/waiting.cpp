#include "engine/waiting.hpp"

#include <sched.h>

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

}  // namespace

Pacer::Step Pacer::look(bool moved) noexcept {
  const os::Time now = os::Clock::now();
  if (!started_) deadline_ = os::deadline_after(timeout_, now);
  if (!started_ || moved) idle_since_ = now;
  started_ = true;
  dozed_ = dozed_ && !moved;

  // A sleep that ended with nothing to move was ended by something that only tending sees.
  const bool unexplained_wake = std::exchange(slept_, false) && !moved;
  for (EndpointState* endpoint : endpoints_) endpoint->check_liveness(now, unexplained_wake);

  if (now >= deadline_) return Step::stop;
  if (moved || unexplained_wake || deadline_ - now < near_deadline) return Step::poll;
  if (waiting_ == Waiting::adaptive) return adapt(now);
  return waiting_ == Waiting::spin ? Step::spin : Step::sleep;
}

Pacer::Step Pacer::adapt(os::Time now) const noexcept {
  const auto idle = now - idle_since_;
  if (idle < spin_alone) return Step::spin;
  if (idle >= spin_politely || now < yield_banned_until) return Step::sleep;
  ::sched_yield();
  if (const auto lost = os::Clock::now() - now; lost > costly_yield) {
    yield_banned_until = now + std::min<os::Clock::duration>(lost * yield_ban_factor, 1s);
  }
  return Step::poll;
}

bool Pacer::sleep_in_receive() noexcept {
  // The kernel's ticks are too coarse for a near deadline. And only the other way sees all that could end a long wait.
  if (endpoints_.size() != 1 || deadline_ - idle_since_ < 2 * Channel::longest_sleep_in_receive) return false;
  return !std::exchange(dozed_, true) && endpoints_.front()->channel().sleep_in_receive();
}

bool Pacer::arm(os::PollSet& set) noexcept {
  set.reset(deadline_);
  bool idle = true;
  for (EndpointState* endpoint : endpoints_) idle &= endpoint->arm(set);
  return idle;
}

void Pacer::sleep(os::PollSet& set, bool really) noexcept {
  if (really) set.sleep();
  slept_ = really;
  for (EndpointState* endpoint : endpoints_) endpoint->channel().disarm();
}

}  // namespace hetcomm::detail
