// The one loop in which every call waits.
#pragma once

#include <span>

#include "endpoint/endpoint_state.hpp"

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

  Pacer(std::span<EndpointState* const> endpoints, Waiting waiting, Timeout timeout) noexcept
      : endpoints_(endpoints), timeout_(timeout), waiting_(waiting) {}

  /// Reads the clock and tends the endpoints. `moved` tells whether any poll since the last look did something.
  Step look(bool moved) noexcept;

  /// Tries the channel's own way of sleeping, once in a row.
  bool sleep_in_receive() noexcept;
  /// Any other sleep is `arm`, a last check by the caller, and `sleep`, which disarms.
  bool arm(os::PollSet& set) noexcept;
  void sleep(os::PollSet& set, bool really) noexcept;

 private:
  Step adapt(os::Time now) const noexcept;

  std::span<EndpointState* const> endpoints_;
  Timeout timeout_;
  Waiting waiting_;
  bool started_ = false;  // The clock is first read at the first look, so that a short wait never reads it.
  bool slept_ = false;
  bool dozed_ = false;
  os::Time deadline_;
  os::Time idle_since_;
};

/// Advances the endpoints until `done()`, which must then stay true; or returns false at the deadline.
template <class Done>
bool wait_until(std::span<EndpointState* const> endpoints, os::PollSet& set, Waiting waiting, unsigned polls_per_check,
                Timeout timeout, Done done) noexcept {
  Pacer pacer(endpoints, waiting, timeout);
  // A finite timeout counts from the first look, so that one comes at once.
  unsigned polls = timeout == forever && waiting != Waiting::sleep ? polls_per_check : 1;
  for (bool last = false;;) {
    bool moved = false;
    for (; polls != 0 && !moved; --polls) {
      for (EndpointState* endpoint : endpoints) moved |= endpoint->channel().progress();
      if (done()) return true;
    }
    if (last) return false;
    const Pacer::Step step = pacer.look(moved);
    if (step == Pacer::Step::sleep) {
      if (!pacer.sleep_in_receive()) {
        pacer.sleep(set, pacer.arm(set) && !done());
      } else if (done()) {
        return true;
      }
    }
    last = step == Pacer::Step::stop;  // Tending may have found the peer gone, which one more poll reports.
    polls = step == Pacer::Step::spin ? polls_per_check : 1;
  }
}

template <class Done>
bool wait_until(EndpointState& endpoint, Timeout timeout, Done done) noexcept {
  EndpointState* const only = &endpoint;
  return wait_until({&only, 1}, endpoint.poll_set(), endpoint.waiting(), endpoint.polls_per_check(), timeout, done);
}

}  // namespace hetcomm::detail
