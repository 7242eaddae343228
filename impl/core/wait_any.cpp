// Serves requests in rounds: one sweep marks all that have finished, and they are handed over before the next sweep.
// So none starves, and the cost of polling every endpoint is shared by all that a sweep finds.
#include <algorithm>
#include <utility>
#include <vector>

#include <hetcomm/request.hpp>

#include "core/internals.hpp"
#include "core/request_state.hpp"
#include "core/waiting.hpp"

namespace hetcomm {
namespace {

using detail::EndpointState;
using detail::RequestState;

RequestState* started_state(const Request* request) noexcept {
  RequestState* state = request != nullptr ? detail::Internals::state(*request) : nullptr;
  return state != nullptr && state->started() ? state : nullptr;
}

/// The first marked request or, since messages come in order, the oldest marked one of its endpoint.
Ready serve_marked(std::span<Request* const> requests) noexcept {
  RequestState* best = nullptr;
  std::size_t best_index = Ready::none;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    RequestState* state = started_state(requests[index]);
    if (state == nullptr || state->marked_ticket != state->ticket) continue;
    if (best == nullptr || (state->endpoint == best->endpoint && state->ticket < best->ticket)) {
      best = state;
      best_index = index;
    }
  }
  return best != nullptr ? Ready{best_index, best->collect()} : Ready{};
}

bool mark_finished(std::span<Request* const> requests) noexcept {
  bool any = false;
  // A progress thread may finish an older request just behind the sweep, and it must not be left for the next round.
  for (bool again = true; std::exchange(again, false);) {
    for (const Request* request : requests) {
      RequestState* state = started_state(request);
      if (state == nullptr || !state->op.done()) continue;
      any = true;
      const bool is_news = std::exchange(state->marked_ticket, state->ticket) != state->ticket;
      again = again || (is_news && state->endpoint->has_progress_thread());
    }
  }
  return any;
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

}  // namespace

Ready wait_any(std::span<Request* const> requests, Timeout timeout) noexcept {
  if (const Ready ready = serve_marked(requests); ready.index != Ready::none) return ready;

  // Kept, so that the steady state does not allocate.
  thread_local std::vector<EndpointState*> endpoints;
  thread_local os::PollSet set;
  set.reserve(requests.size());
  endpoints.clear();
  endpoints.reserve(requests.size());
  for (const Request* request : requests) {
    if (const RequestState* state = started_state(request)) endpoints.push_back(state->endpoint.get());
  }
  if (endpoints.empty()) return {.result = {Status::invalid_argument}};
  std::ranges::sort(endpoints);
  endpoints.erase(std::ranges::unique(endpoints).begin(), endpoints.end());

  if (!detail::wait_until(endpoints, set, common_waiting(endpoints), 1, timeout,
                          [&] { return mark_finished(requests); })) {
    return {.result = {Status::timed_out}};
  }
  return serve_marked(requests);
}

}  // namespace hetcomm
