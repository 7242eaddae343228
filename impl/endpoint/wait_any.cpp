// Serves requests in rounds: one sweep marks all that have finished, and they are handed over before the next sweep.
// So none starves, and the cost of polling every endpoint is shared by all that a sweep finds.
#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include <hetcomm/request.hpp>

#include "engine/crowd.hpp"
#include "base/internals.hpp"
#include "endpoint/request_state.hpp"
#include "engine/waiting.hpp"

namespace hetcomm {
namespace {

using detail::EndpointState;
using detail::RequestState;
using Requests = std::span<Request* const>;

RequestState* started_state(const Request* request) noexcept {
  RequestState* state = request != nullptr ? RequestState::of(*request) : nullptr;
  return state != nullptr && state->started() ? state : nullptr;
}

/// A spinning endpoint's peer does not wake it, so one of those makes the whole wait spin.
Waiting common_waiting(std::span<EndpointState* const> endpoints) noexcept {
  Waiting common = Waiting::sleep;
  for (const EndpointState* endpoint : endpoints) {
    if (endpoint->waiting() == Waiting::spin) return Waiting::spin;
    if (endpoint->waiting() == Waiting::adaptive) common = Waiting::adaptive;
  }
  return common;
}

/// A thread's own, and kept, so that the steady state does not allocate. The marks in the requests are what counts:
/// the queue only saves looking for them, and is dropped if the caller's list turns out to have changed.
class Rounds {
 public:
  /// Throws `std::bad_alloc`, before it has changed any request.
  Ready wait(Requests requests, Timeout timeout) {
    if (const Ready ready = serve(requests); ready.index != Ready::none) return ready;
    survey(requests);
    if (owners_.empty()) return {.result = {Status::invalid_argument}};
    if (queue_.empty() && !sweep(requests, timeout)) return {.result = {Status::timed_out}};
    std::ranges::sort(queue_, std::greater(), [](const Marked& each) { return std::pair(each.ticket, each.index); });
    return serve(requests);
  }

 private:
  struct Marked {
    std::uint64_t ticket;
    std::size_t index;
    const RequestState* state;
  };

  Ready serve(Requests requests) noexcept {
    if (queue_.empty()) return {};
    const Marked next = queue_.back();
    queue_.pop_back();
    RequestState* state = next.index < requests.size() ? started_state(requests[next.index]) : nullptr;
    if (state != next.state || state->ticket != next.ticket || state->marked_ticket != next.ticket) return {};
    return {next.index, state->collect()};
  }

  /// Finds the endpoints, and the requests that are still marked from an earlier round.
  void survey(Requests requests) {
    queue_.clear();
    owners_.clear();
    queue_.reserve(requests.size());
    for (auto* list : {&owners_, &last_owners_, &endpoints_}) list->reserve(requests.size());
    for (std::size_t index = 0; index < requests.size(); ++index) {
      RequestState* state = started_state(requests[index]);
      if (state == nullptr) continue;
      state->catch_up();
      owners_.push_back(state->endpoint.get());
      if (state->marked_ticket == state->ticket) queue_.push_back({state->ticket, index, state});
    }
  }

  bool sweep(Requests requests, Timeout timeout) {
    if (owners_ != last_owners_) {
      last_owners_ = owners_;
      endpoints_ = owners_;
      std::ranges::sort(endpoints_);
      endpoints_.erase(std::ranges::unique(endpoints_).begin(), endpoints_.end());
    }
    const Waiting waiting = common_waiting(endpoints_);
    const auto done = [this, &requests] { return mark_finished(requests); };
    if (endpoints_.size() > detail::Crowd::few) return crowd_.wait(endpoints_, waiting, timeout, done);
    // Busy endpoints end each wait before it tends, which would hide the death of a quiet one's peer.
    const os::Time now = os::rough_now();
    for (EndpointState* endpoint : endpoints_) endpoint->check_liveness(now);
    return detail::wait_until(endpoints_, set_, waiting, 1, timeout, done);
  }

  bool mark_finished(Requests requests) noexcept {
    // A progress thread may finish an older request just behind the sweep, and it must not be left for the next round.
    for (bool again = true; std::exchange(again, false);) {
      for (std::size_t index = 0; index < requests.size(); ++index) {
        RequestState* state = started_state(requests[index]);
        if (state == nullptr || !state->op.done() || state->marked_ticket == state->ticket) continue;
        state->marked_ticket = state->ticket;
        queue_.push_back({state->ticket, index, state});
        again = again || state->endpoint->has_progress_thread();
      }
    }
    return !queue_.empty();
  }

  std::vector<Marked> queue_;           // The oldest start last, since the messages of an endpoint come in order.
  std::vector<EndpointState*> owners_;  // Of each started request.
  std::vector<EndpointState*> last_owners_;
  std::vector<EndpointState*> endpoints_;  // Those of `last_owners_`, once each.
  os::PollSet set_{detail::Crowd::few};
  detail::Crowd crowd_;
};

/// The destructors of static objects run after those of the thread's own, and may still wait.
struct ThreadsRounds : Rounds {
  ~ThreadsRounds() { is_gone = true; }
  static inline thread_local bool is_gone = false;
};

}  // namespace

Ready wait_any(std::span<Request* const> requests, Timeout timeout) noexcept try {
  if (ThreadsRounds::is_gone) return Rounds().wait(requests, timeout);
  thread_local ThreadsRounds rounds;
  return rounds.wait(requests, timeout);
} catch (const std::bad_alloc&) {
  return {.result = {Status::failed}};
}

}  // namespace hetcomm
