// Serves requests in rounds: one sweep marks all that have finished, and they are handed over before the next sweep.
// So none starves, and the cost of polling every endpoint is shared by all that a sweep finds.
#include "endpoint/wait_any.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <vector>

#include "base/reserve.hpp"
#include "endpoint/endpoint_state.hpp"
#include "engine/engine.hpp"

namespace hetcomm::detail {
namespace {

using Requests = std::span<Request* const>;

RequestState* started_state(const Request* request) noexcept {
  RequestState* state = request != nullptr ? RequestState::of(*request) : nullptr;
  return state != nullptr && state->started() ? state : nullptr;
}

/// An endpoint, on behalf of those of its requests that the present round lists.
class ListedEndpoint final : public Watch {
 public:
  template <class Held>
  ListedEndpoint(Held&& endpoint, const std::atomic<std::uint64_t>& round)
      : Watch(std::forward<Held>(endpoint)), round_(round) {}

 private:
  [[nodiscard]] EndpointState& endpoint() const noexcept { return static_cast<EndpointState&>(source()); }

  bool advance() noexcept override {
    endpoint().put_in_order();
    return endpoint().poll();
  }

  bool has_result() noexcept override {
    const std::uint64_t round = round_.load(std::memory_order_relaxed);
    for (const RequestState& request : endpoint().requests()) {
      if (request.awaited_in.load(std::memory_order_relaxed) == round && request.op.done()) return true;
    }
    return endpoint().is_out_of_order();
  }

  const std::atomic<std::uint64_t>& round_;
};

/// Keeps an engine in step with a list of endpoints that is much the same from one call to the next.
class EndpointSet {
 public:
  /// Up to this many, polling each is as fast as parking the idle ones, and the set holds on to none of them.
  static constexpr std::size_t few = 16;

  /// An endpoint's address may be reused, and its Waiting is all that an engine remembers of one that it does not hold.
  using Member = std::pair<EndpointState*, Waiting>;

  /// `members` may have repeats. Throws `std::bad_alloc`.
  void assign(const std::vector<Member>& members) {
    if (engine.is_inherited()) clear();
    if (members == listed_) return;
    listed_.clear();
    sorted_ = members;
    std::ranges::sort(sorted_);
    sorted_.erase(std::ranges::unique(sorted_).begin(), sorted_.end());
    if (is_few() || held_.empty()) clear();
    is_few() ? borrow_all() : hold_all();
    listed_ = members;
  }

  void reserve(std::size_t members) {
    reserve_pages(listed_, members);
    reserve_pages(sorted_, members);
    engine.reserve(few);
  }

  [[nodiscard]] bool is_few() const noexcept { return sorted_.size() <= few; }

  /// No other thread's rounds have the same numbers.
  std::atomic<std::uint64_t> round{sets_made.fetch_add(1, std::memory_order_relaxed) << 44};

 private:
  static inline std::atomic<std::uint64_t> sets_made{0};

  void clear() noexcept {
    engine.clear();
    held_.clear();
    listed_.clear();
  }

  void borrow_all() {
    for (std::size_t index = 0; index < sorted_.size(); ++index) {
      engine.add(borrowed_[index].emplace(*sorted_[index].first, round));
    }
  }

  void hold_all() {
    std::erase_if(held_, [this](const auto& held) {
      if (std::ranges::binary_search(sorted_, held.first)) return false;
      const Source::Guard guard(*held.first.first);
      held.second->retire();
      return true;
    });
    for (const Member& member : sorted_) {
      const auto [place, is_new] = held_.try_emplace(member, nullptr);
      try {
        if (is_new) place->second = &engine.add(std::make_unique<ListedEndpoint>(member.first->shared(), round));
      } catch (...) {
        held_.erase(place);
        throw;
      }
    }
  }

  std::vector<Member> listed_;
  std::vector<Member> sorted_;
  std::array<std::optional<ListedEndpoint>, few> borrowed_;
  std::map<Member, Watch*> held_;

 public:
  Engine engine{few};  // Last, so that it lets go of the watches first.
};

/// A thread's own, and kept, so that the steady state does not allocate. The marks in the requests are what counts:
/// the queue only saves looking for them, and is dropped if the caller's list turns out to have changed.
class Rounds {
 public:
  void reserve(std::size_t requests) {
    reserve_pages(queue_, requests);
    reserve_pages(members_, requests);
    endpoints_.reserve(requests);
  }

  /// Throws `std::bad_alloc`, before it has changed any request.
  Ready wait(Requests requests, Timeout timeout) {
    for (Ready ready = serve(requests);; ready = serve(requests)) {
      if (ready.index != Ready::none) return ready;
      if (!survey(requests)) return {.result = {Status::invalid_argument}};
      if (queue_.empty() && !sweep(requests, timeout)) return {.result = {Status::timed_out}};
      std::ranges::sort(queue_, std::greater(), [](const Marked& each) { return std::pair(each.ticket, each.index); });
    }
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
    if (state != next.state || state->started_as() != next.ticket || state->marked_ticket != next.ticket) return {};
    const Result result = requests[next.index]->wait(std::chrono::seconds(0));
    state->marked_ticket = 0;
    return state->started() ? Ready() : Ready{next.index, result};  // Its message has gone to an earlier receive.
  }

  /// Finds the endpoints, and the requests that are still marked from an earlier round. False if none is started.
  bool survey(Requests requests) {
    queue_.clear();
    members_.clear();
    queue_.reserve(requests.size());
    members_.reserve(requests.size());
    const std::uint64_t round = endpoints_.round.load(std::memory_order_relaxed) + 1;
    endpoints_.round.store(round, std::memory_order_relaxed);
    bool any = false;
    for (std::size_t index = 0; index < requests.size(); ++index) {
      RequestState* const state = requests[index] != nullptr ? RequestState::of(*requests[index]) : nullptr;
      // Among many, an idle request keeps its endpoint in the set, which then need not change at each call.
      if (state == nullptr || (!state->started() && endpoints_.is_few())) continue;
      EndpointState& endpoint = *state->endpoint;
      members_.emplace_back(&endpoint, endpoint.traits().waiting);
      if (!state->started()) continue;
      any = true;
      state->awaited_in.store(round, std::memory_order_relaxed);
      if (endpoint.has(EndpointState::ended | EndpointState::returns_messages)) [[unlikely]] {
        const Source::Guard guard(endpoint);
        endpoint.catch_up(*state);
      }
      if (state->marked_ticket == state->started_as()) queue_.push_back({state->marked_ticket, index, state});
    }
    return any;
  }

  bool sweep(Requests requests, Timeout timeout) {
    endpoints_.assign(members_);
    // Busy endpoints end each wait before its first check, which would hide a quiet one's message or its peer's death.
    endpoints_.engine.check_in_passing(endpoints_.is_few() ? os::rough_now() : os::Clock::now());
    return run_until(endpoints_.engine, timeout, [&] { return mark_finished(requests); });
  }

  bool mark_finished(Requests requests) noexcept {
    // Another thread may finish an older request just behind the sweep, and it must not be left for the next round.
    for (bool again = true; std::exchange(again, false);) {
      for (std::size_t index = 0; index < requests.size(); ++index) {
        RequestState* state = started_state(requests[index]);
        if (state == nullptr || !state->op.done() || state->marked_ticket == state->started_as()) continue;
        state->marked_ticket = state->started_as();
        queue_.push_back({state->marked_ticket, index, state});
        again = again || state->endpoint->is_shared();
      }
    }
    return !queue_.empty();
  }

  std::vector<Marked> queue_;  // The oldest start last, since the messages of an endpoint come in order.
  std::vector<EndpointSet::Member> members_;
  EndpointSet endpoints_;
};

/// The destructors of static objects run after those of the thread's own, and may still wait.
struct ThreadsRounds {
  ~ThreadsRounds() { is_gone = true; }
  static inline thread_local bool is_gone = false;
  std::unique_ptr<Rounds> rounds;  // On the heap, since a library that is loaded late gets little room in each thread.
};

Rounds& own_rounds() {
  thread_local ThreadsRounds own;
  if (!own.rounds) own.rounds = std::make_unique<Rounds>();
  return *own.rounds;
}

}  // namespace

void prepare_wait_any() {
  if (!ThreadsRounds::is_gone) own_rounds().reserve(1024);
}

}  // namespace hetcomm::detail

hetcomm::Ready hetcomm::wait_any(std::span<Request* const> requests, Timeout timeout) noexcept try {
  using namespace detail;
  return ThreadsRounds::is_gone ? Rounds().wait(requests, timeout) : own_rounds().wait(requests, timeout);
} catch (const std::bad_alloc&) {
  return {.result = {Status::failed}};
}
