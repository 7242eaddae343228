#include <mutex>

#include <hetcomm/poller.hpp>

#include "endpoint/polled_requests.hpp"
#include "endpoint/ready_source.hpp"

namespace hetcomm::detail {

/// A listener, a connector or a subscriber in a Poller.
class PollerEntry final : public Watch {
 public:
  PollerEntry(ReadySource& source, EventSink& sink) : Watch(source.shared_from_this()), source_(source), sink_(sink) {}

  void remove() noexcept {
    detach();
    retire();
  }

  std::uint64_t key = 0;

 private:
  bool advance() noexcept override {
    const bool moved = source_.poll();
    const std::optional<Status> event = source_.event();
    if (event && !sink_.is_full()) sink_.add(engine(), {key, {*event}});
    return moved || event;
  }
  bool has_result() noexcept override { return source_.event().has_value(); }
  void detach() noexcept override { source_.entry_ = nullptr; }

  [[nodiscard]] Waiting waiting() const noexcept override { return source_.waiting_in_poller(); }

  ReadySource& source_;
  EventSink& sink_;
};

void ReadySource::leave_poller() noexcept {
  const Guard guard(*this);
  if (entry_ != nullptr) entry_->remove();
}

class PollerState {
 public:
  PollerState() { open(); }

  void add(RequestState* request, std::uint64_t key) {
    if (request == nullptr) throw Error(Status::invalid_argument, "cannot add an empty Request; prepare it first");
    EndpointState& endpoint = *request->endpoint;
    reopen_if_inherited();
    const Source::Guard guard(endpoint);
    if (request->poller == nullptr) requests_of(endpoint).add(*request);
    require_own(*request->poller);
    request->key = key;
  }

  void add(ReadySource* source, std::uint64_t key) {
    if (source == nullptr)
      throw Error(Status::invalid_argument, "cannot add a Listener, Connector or Subscriber that was moved from");
    reopen_if_inherited();
    const Source::Guard guard(*source);
    if (source->entry_ == nullptr) source->entry_ = &engine_.add(std::make_unique<PollerEntry>(*source, sink_));
    require_own(*source->entry_);
    source->entry_->key = key;
  }

  void remove(RequestState* request) noexcept {
    if (request == nullptr) return;
    const Source::Guard guard(*request->endpoint);
    PolledRequests* const requests = request->poller;
    if (!is_own(requests)) return;
    PolledRequests::remove(*request);
    requests->retire_if_unused();
  }

  void remove(ReadySource* source) noexcept {
    if (source == nullptr) return;
    const Source::Guard guard(*source);
    if (is_own(source->entry_)) source->entry_->remove();
  }

  std::size_t wait(std::span<Poller::Event> events, Timeout timeout) noexcept {
    if (events.empty() || !try_reopening() || !take_turn(timeout)) return 0;
    const std::unique_lock turn(turn_, std::adopt_lock);
    sink_ = {events};
    if (timeout.duration().count() != 0) timer_->set(os::never);  // Once it had expired, it would end every sleep.
    engine_.check_in_passing(os::Clock::now());
    run_until(engine_, timeout, [this] { return sink_.count != 0 || is_woken_.load(std::memory_order_relaxed); });
    if (sink_.count == 0) is_woken_.exchange(false, std::memory_order_acquire);  // Pairs with `wake`.
    if (is_exported_) rest();
    return sink_.count;
  }

  int fd() noexcept {
    if (!try_reopening()) return -1;
    if (!is_exported_.exchange(true)) {
      const std::unique_lock turn(turn_, std::try_to_lock);
      if (turn) sink_ = {};
      turn ? rest() : engine_.interrupt();
    }
    return engine_.epoll().fd();
  }

  void wake() noexcept {
    const int error = errno;
    is_woken_.store(true, std::memory_order_release);
    engine_.interrupt();
    errno = error;
  }

 private:
  void open() {
    os::Timer timer;
    engine_.open();
    if (!engine_.epoll().watch(timer.fd(), EPOLLIN, Engine::no_watch)) os::throw_error("watch a timer");
    timer_ = std::move(timer);
  }

  void reopen_if_inherited() {
    if (!engine_.is_inherited()) return;
    std::construct_at(&turn_);
    open();
    engine_.interrupt();
  }

  bool try_reopening() noexcept try {
    reopen_if_inherited();
    return true;
  } catch (const std::exception&) {
    return false;
  }

  /// Lowers `timeout` by the time that another thread's wait took.
  bool take_turn(Timeout& timeout) noexcept {
    if (turn_.try_lock()) return true;
    if (timeout == forever) {
      turn_.lock();
      return true;
    }
    const os::Time deadline = os::deadline_after(timeout);
    // By the system's clock, which is the only one that ThreadSanitizer follows here.
    const bool has_turn = turn_.try_lock_until(std::chrono::system_clock::now() + timeout.duration());
    timeout = os::time_left(deadline);
    return has_turn;
  }

  /// Leaves the waiting to another event loop. While there are events, or may be, the descriptor stays readable.
  void rest() noexcept {
    constexpr int most_tries = 4;
    for (int tries = 0; tries != most_tries && sink_.count == 0; ++tries) {
      if (!engine_.rest(*timer_)) {
        engine_.poll();
      } else if (!is_woken_) {
        return;
      }
    }
    engine_.interrupt();
  }

  PolledRequests& requests_of(EndpointState& endpoint) {
    for (const RequestState& other : endpoint.requests()) {
      if (is_own(other.poller)) return *other.poller;
    }
    return engine_.add(std::make_unique<PolledRequests>(endpoint, sink_));
  }

  [[nodiscard]] bool is_own(const Watch* watch) const noexcept {
    return watch != nullptr && &watch->engine() == &engine_;
  }

  void require_own(const Watch& watch) const {
    if (!is_own(&watch)) throw Error(Status::invalid_argument, "that is in another Poller; remove it there first");
  }

  std::atomic<bool> is_woken_{false};
  std::atomic<bool> is_exported_{false};
  std::timed_mutex turn_;  // Held by the thread that runs the engine. It guards the next two.
  EventSink sink_;
  std::optional<os::Timer> timer_;
  Engine engine_{1};
};

}  // namespace hetcomm::detail

namespace hetcomm {
namespace {

using detail::Internals;
using detail::RequestState;

detail::PollerState& usable(const std::shared_ptr<detail::PollerState>& state) {
  if (!state) throw Error(Status::closed, "this Poller was moved from");
  return *state;
}

}  // namespace

Poller::Poller() : state_(std::make_shared<detail::PollerState>()) {}
Poller::Poller(Poller&& other) noexcept = default;
Poller& Poller::operator=(Poller&& other) noexcept = default;
Poller::~Poller() = default;

void Poller::add(Request& request, std::uint64_t key) { usable(state_).add(RequestState::of(request), key); }
void Poller::add(Listener& listener, std::uint64_t key) { usable(state_).add(Internals::source(listener), key); }
void Poller::add(Connector& connector, std::uint64_t key) { usable(state_).add(Internals::source(connector), key); }
void Poller::add(Subscriber& subscriber, std::uint64_t key) { usable(state_).add(Internals::source(subscriber), key); }

void Poller::remove(Request& request) noexcept {
  if (state_) state_->remove(RequestState::of(request));
}

void Poller::remove(Listener& listener) noexcept {
  if (state_) state_->remove(Internals::source(listener));
}

void Poller::remove(Connector& connector) noexcept {
  if (state_) state_->remove(Internals::source(connector));
}

void Poller::remove(Subscriber& subscriber) noexcept {
  if (state_) state_->remove(Internals::source(subscriber));
}

std::size_t Poller::wait(std::span<Event> events, Timeout timeout) noexcept {
  return state_ ? state_->wait(events, timeout) : 0;
}

int Poller::fd() const noexcept { return state_ ? state_->fd() : -1; }

void Poller::wake() noexcept {
  if (state_) state_->wake();
}

}  // namespace hetcomm
