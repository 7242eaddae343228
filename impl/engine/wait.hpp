// The one loop in which every call waits: on one source, or on an Engine's many.
#pragma once

#include <hetcomm/options.hpp>
#include <hetcomm/timeout.hpp>

#include "engine/source.hpp"
#include "os/poll.hpp"
#include "os/spin_hint.hpp"

namespace hetcomm::detail {

/// Decides, between fruitless polls, whether to poll again, give up the CPU, sleep, or stop.
class Pacer {
 public:
  enum class Step {
    spin,  ///< Poll many times.
    poll,  ///< Poll once.
    sleep,
    stop,
  };

  Pacer(Waiting waiting, Timeout timeout) noexcept : timeout_(timeout), waiting_(waiting) {}

  /// Reads the clock. `moved` tells whether any poll since the last call did something.
  Step next(bool moved) noexcept;

  [[nodiscard]] os::Time now() const noexcept { return now_; }
  [[nodiscard]] os::Time deadline() const noexcept { return deadline_; }

  /// The last sleep ended with nothing to move, so its reason is one that only a check sees.
  [[nodiscard]] bool woke_for_nothing() const noexcept { return woke_for_nothing_; }
  void note_sleep() noexcept { slept_ = true; }

  /// Whether `Source::sleep_briefly` may be tried: once in a row, and not near the deadline.
  bool allows_brief_sleep() noexcept;

 private:
  [[nodiscard]] Step adapt() const noexcept;

  Timeout timeout_;
  Waiting waiting_;
  bool started_ = false;  // The clock is first read in `next`, so that a short wait never reads it.
  bool slept_ = false;
  bool slept_briefly_ = false;
  bool woke_for_nothing_ = false;
  os::Time now_;
  os::Time deadline_;
  os::Time idle_since_;
};

/// Refers to a function that tells whether a wait is over.
class Condition {
 public:
  template <class Done>
  explicit Condition(Done* done) noexcept
      : done_(done), call_([](void* any) noexcept { return (*static_cast<Done*>(any))(); }) {}
  bool operator()() const noexcept { return call_(done_); }

 private:
  void* done_;
  bool (*call_)(void*) noexcept;
};

/// Advances `sources` until `done()`, which must then stay true; or returns false at the deadline.
template <class Sources, class Done>
bool run_until(Sources& sources, Timeout timeout, Done done) noexcept {
  const Waiting waiting = sources.waiting();
  Pacer pacer(waiting, timeout);
  // A finite timeout counts from the first reading of the clock, so that one comes at once.
  unsigned polls = timeout == forever && waiting != Waiting::sleep ? sources.polls_per_check() : 1;
  for (bool last = false;;) {
    bool moved = false;
    for (; polls != 0 && !moved; --polls) {
      moved = sources.poll();
      if (done()) return true;
      sources.give_way();
      if (!moved) os::spin_hint();
    }
    if (last) return done();
    const Pacer::Step step = pacer.next(moved);
    last = step == Pacer::Step::stop;  // The check may find the peer gone, which one more poll reports.
    sources.check(pacer, last);
    if (step == Pacer::Step::sleep) {
      sources.sleep(pacer, Condition(&done));
      if (done()) return true;
    }
    polls = step == Pacer::Step::spin ? sources.polls_per_check() : 1;
  }
}

/// Sleeps on a source whose lock is held, and which other threads may use meanwhile.
void sleep_on(Source& source, Pacer& pacer, Condition done) noexcept;

/// The same wait on one source, whose lock is held. Other threads get their turns meanwhile, and may call `done` too.
template <class Exact, class Done>
bool wait_until(Exact& source, Timeout timeout, Done done) noexcept {
  struct One {
    [[nodiscard]] Waiting waiting() const noexcept { return only.traits().waiting; }
    [[nodiscard]] unsigned polls_per_check() const noexcept { return only.traits().polls_per_check; }
    [[nodiscard]] bool poll() const noexcept { return only.poll(); }
    void give_way() const noexcept { only.give_way(); }
    void check(const Pacer& pacer, bool /*last*/) const noexcept { only.check(pacer.now(), pacer.woke_for_nothing()); }
    void sleep(Pacer& pacer, Condition over) const noexcept { sleep_on(only, pacer, over); }
    Exact& only;
  } one{source};
  return run_until(one, timeout, done);
}

}  // namespace hetcomm::detail
