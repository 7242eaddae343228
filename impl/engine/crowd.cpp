#include "engine/crowd.hpp"

#include "engine/waiting.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Well within a quarter of the shortest `peer_timeout`, at which a lifeline pings.
constexpr os::Clock::duration tending_period = 50ms;
// A channel that asks to be woken this soon is polling for something that no descriptor shows.
constexpr auto soon = 2ms;
constexpr os::Time at_once;

/// Whether polling the channel is a system call, and its descriptors tell all that a poll would.
bool is_costly(EndpointState& endpoint) noexcept {
  return endpoint.polls_per_check() <= 4 && !endpoint.has_progress_thread() && !endpoint.channel().serves_when_polled();
}

}  // namespace

bool Crowd::wait(std::span<EndpointState* const> endpoints, Waiting waiting, Timeout timeout,
                 const std::function<bool()>& done) {
  armed_.reserve(endpoints.size());
  fds_.reserve(os::PollSet::watches_per_endpoint * endpoints.size());
  const os::Time deadline = os::deadline_after(timeout);
  Pacer pacer({}, waiting, timeout);
  for (bool woke_to_work = false;;) {
    tend_some(endpoints);
    const bool moved = sweep(endpoints) || woke_to_work;
    if (done()) return true;
    const Pacer::Step step = pacer.look(moved);
    if (step == Pacer::Step::stop || os::Clock::now() >= deadline) return false;
    woke_to_work = step == Pacer::Step::sleep && sleep(endpoints, deadline, done);
    if (woke_to_work && done()) return true;
  }
}

void Crowd::tend_some(std::span<EndpointState* const> endpoints) noexcept {
  const os::Time now = os::Clock::now();
  const auto share = tending_period / std::ssize(endpoints);
  for (tended_ = std::max(tended_, now - tending_period); tended_ + share <= now; tended_ += share) {
    endpoints[next_to_tend_++ % endpoints.size()]->check_liveness(now);
  }
}

bool Crowd::sweep(std::span<EndpointState* const> endpoints) noexcept {
  bool moved = false;
  for (EndpointState* endpoint : endpoints) {
    if (is_costly(*endpoint)) {
      arm(*endpoint);
    } else {
      moved |= endpoint->channel().progress();
    }
  }
  if (armed_.empty()) return moved;
  watchlist_.wait(at_once);
  return attend() || moved;
}

bool Crowd::sleep(std::span<EndpointState* const> endpoints, os::Time deadline,
                  const std::function<bool()>& done) noexcept {
  for (EndpointState* endpoint : endpoints) deadline = std::min(deadline, arm(*endpoint));
  watchlist_.wait(done() ? at_once : deadline);
  tended_ = os::Clock::now();  // Whatever tending would find has ended the sleep.
  return attend();
}

os::Time Crowd::arm(EndpointState& endpoint) noexcept {
  if (armed_.empty()) watchlist_.begin();
  set_.reset(os::never);
  const bool idle = endpoint.arm(set_);
  for (const pollfd& wanted : set_.watches()) {
    watchlist_.watch(wanted, endpoint);
    fds_.push_back(wanted.fd);
  }
  armed_.push_back({&endpoint, fds_.size(), idle ? set_.deadline() : at_once});
  return armed_.back().wake_by;
}

bool Crowd::attend() noexcept {
  const os::Time now = os::Clock::now();
  bool moved = false;
  std::size_t fd = 0;
  for (const auto& [endpoint, end_of_fds, wake_by] : armed_) {
    endpoint->channel().disarm();
    bool ready = false;
    for (; fd != end_of_fds; ++fd) ready |= watchlist_.is_ready(fds_[fd]);
    if (!ready && wake_by > now + soon) continue;
    if (endpoint->channel().progress()) {
      moved = true;
    } else {
      endpoint->check_liveness(now, ready || wake_by <= now);
      moved |= endpoint->channel().progress();
    }
  }
  armed_.clear();
  fds_.clear();
  return moved;
}

}  // namespace hetcomm::detail
