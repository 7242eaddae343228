#include "endpoint/background_work.hpp"

#include <algorithm>

#include "endpoint/endpoint_state.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

using namespace std::chrono_literals;

/// Messages and accesses come by the same descriptors, and waking the thread for each message would take a CPU from the
/// application. So once no access has come for a while, the thread stands back for as long as the application keeps
/// polling, which serves accesses too. The first after such a pause may then wait a millisecond or two.
class BackgroundWork::Server final : public Watch {
 public:
  explicit Server(BackgroundWork& work) : Watch(work.endpoint_.shared()), work_(work) {}

 private:
  static constexpr auto pause_in_accesses = 100ms;
  static constexpr auto standing_back = 1ms;

  [[nodiscard]] Waiting waiting() const noexcept override {
    return work_.endpoint_.has(EndpointState::serves) ? Watch::waiting() : Waiting::sleep;
  }

  bool advance() noexcept override {
    const bool moved = work_.endpoint_.poll();
    tickets_seen_ = work_.endpoint_.tickets_;
    polls_seen_ = work_.polls_.load(std::memory_order_relaxed);
    return moved && (has_served() || work_.advances_everything_.load(std::memory_order_relaxed));
  }

  bool has_result() noexcept override { return false; }

  bool is_satisfied() noexcept override {
    has_served();
    // A request that was started for this thread to advance must not be advanced by arming the endpoint for it.
    const bool has_new_request = std::exchange(tickets_seen_, work_.endpoint_.tickets_) != work_.endpoint_.tickets_;
    return work_.advances_everything_.load(std::memory_order_relaxed) ? has_new_request : stands_back();
  }

  std::optional<os::Time> postpone(Cause cause) noexcept override {
    const std::uint32_t polls = work_.polls_.load(std::memory_order_relaxed);
    const bool is_in_use = std::exchange(polls_seen_, polls) != polls || cause == Cause::notice;
    if (std::exchange(is_new_, false) || !is_in_use || !stands_back()) return std::nullopt;
    return os::deadline_after(standing_back);
  }

  /// Whether any thread has served an access since the last call.
  bool has_served() noexcept {
    Connection* const connection = work_.endpoint_.connection();
    const std::uint64_t count = connection != nullptr ? connection->access().times_served() : times_served_;
    if (std::exchange(times_served_, count) == count) return false;
    has_served_lately_.store(true, std::memory_order_relaxed);
    return true;
  }

  [[nodiscard]] bool stands_back() noexcept {
    const os::Time now = os::rough_now();
    if (has_served_lately_.exchange(false, std::memory_order_relaxed)) served_by_.store(now, std::memory_order_relaxed);
    return !work_.advances_everything_.load(std::memory_order_relaxed) &&
           now - served_by_.load(std::memory_order_relaxed) > pause_in_accesses;
  }

  BackgroundWork& work_;
  std::uint64_t times_served_ = 0;
  std::uint64_t tickets_seen_ = 0;
  // Relaxed: they only choose when to take the lock.
  std::atomic<bool> has_served_lately_{false};
  std::atomic<os::Time> served_by_;
  // The library thread's own.
  std::uint32_t polls_seen_ = 0;
  bool is_new_ = true;
};

/// It is only a timer, and is never polled. Waiting lets short writes share a system call. A push costs some ten
/// microseconds, so when many endpoints are due each waits longer, to leave the CPU to the application.
class BackgroundWork::Pusher final : public Watch {
 public:
  explicit Pusher(BackgroundWork& work) : Watch(work.endpoint_.shared()), work_(work) {}
  ~Pusher() override { count_as_due(false); }

 private:
  bool has_result() noexcept override { return false; }

  std::optional<os::Time> postpone(Cause cause) noexcept override {
    // A target that is slow to confirm is asked less and less often.
    tries_ = cause == Cause::timer ? std::min(2 * tries_, 64) : 1;
    const bool is_due = cause != Cause::timer || push();
    const int due = count_as_due(is_due);
    return is_due ? os::deadline_after(250us * std::clamp(due * tries_, 4, 80)) : os::never;
  }

  /// True if it must be done again.
  bool push() noexcept {
    EndpointState& endpoint = work_.endpoint_;
    const Source::Guard guard(endpoint);
    Connection* const connection = endpoint.connection();
    if (connection != nullptr && connection->access().holds_writes_back()) tries_ = 1;
    work_.is_push_due_ = connection != nullptr && connection->access().push_writes();
    return work_.is_push_due_;
  }

  /// Returns how many of this process's are due.
  int count_as_due(bool is_due) noexcept {
    static std::atomic<int> all{0};  // Relaxed: only a hint.
    const int change = int{is_due} - int{std::exchange(is_counted_, is_due)};
    return all.fetch_add(change, std::memory_order_relaxed) + change;
  }

  BackgroundWork& work_;
  int tries_ = 1;
  bool is_counted_ = false;
};

/// This too is only a timer. It pushes the end of a burst, and a backlog whose turns have stopped, and goes on trying
/// while there is no room for them.
class BackgroundWork::BurstPusher final : public Watch {
 public:
  /// Throws Error.
  explicit BurstPusher(BackgroundWork& work)
      : Watch(work.endpoint_.shared()), work_(work), alarms_(work.thread_->engine().alarms()) {
    alarms_.open();
  }
  ~BurstPusher() override { alarms_.cancel(alarm_); }

  bool set(os::Time time) noexcept {
    // Until it has run once, the thread may have to wait for a whole time slice of the caller.
    if (!has_run_.load(std::memory_order_relaxed)) {
      std::this_thread::yield();
      return false;
    }
    alarms_.set(alarm_, time);
    return true;
  }

 private:
  bool has_result() noexcept override { return false; }

  std::optional<os::Time> postpone(Cause /*cause*/) noexcept override {
    if (!has_run_.load(std::memory_order_relaxed)) {
      os::ask_for_short_slices();
      has_run_.store(true, std::memory_order_relaxed);
      return os::deadline_after(1ms);  // For a push that was demanded meanwhile.
    }
    const std::uint32_t turns = work_.backlog_turns.load(std::memory_order_relaxed);
    const bool is_wanted = work_.is_wanted.load(std::memory_order_relaxed);
    if (std::exchange(turns_seen_, turns) != turns && turns > 1 && !is_wanted) return os::deadline_after(1ms);
    const Pushed pushed = is_wanted || turns != 0 ? push() : Pushed::all;
    pause_ = std::clamp<std::chrono::microseconds>(pushed == Pushed::none ? 2 * pause_ : 0us, 50us, 16ms);
    return pushed == Pushed::all ? os::never : os::deadline_after(pause_);
  }

  Pushed push() noexcept {
    EndpointState& endpoint = work_.endpoint_;
    const Source::Guard guard(endpoint);
    if (endpoint.has(EndpointState::aborted | EndpointState::ended)) return Pushed::all;
    const Pushed pushed = endpoint.channel_->push();
    turns_seen_ = work_.backlog_turns.load(std::memory_order_relaxed);
    return pushed;
  }

  BackgroundWork& work_;
  Alarms& alarms_;
  Alarms::Alarm alarm_{*this};
  std::atomic<bool> has_run_{false};  // Relaxed: it publishes nothing.
  std::chrono::microseconds pause_{};
  std::uint32_t turns_seen_ = 0;
};

template <class Job>
void BackgroundWork::begin(Watch*& job) {
  if (job != nullptr) return;
  if (!thread_) thread_ = std::make_unique<LibraryThread>();
  job = &thread_->engine().add(std::make_unique<Job>(*this));
}

bool BackgroundWork::is_dependable() const noexcept { return !os::is_real_time(); }

bool BackgroundWork::set(os::Time time) noexcept {
  if (time < next_try_) return false;
  try {
    if (is_dependable()) {
      push_bursts();
      return static_cast<BurstPusher*>(burst_pusher_)->set(time);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each send then leaves by itself.
  }
  next_try_ = time + 100ms;
  return false;
}

void BackgroundWork::advance_everything() {
  serve_accesses();
  if (!advances_everything_.exchange(true, std::memory_order_relaxed)) server_->notify();
}

void BackgroundWork::serve_accesses() { begin<Server>(server_); }

void BackgroundWork::push_bursts() { begin<BurstPusher>(burst_pusher_); }

void BackgroundWork::push_posted_writes() { begin<Pusher>(pusher_); }

void BackgroundWork::schedule_push() noexcept {
  is_push_due_ = endpoint_.connection_->access().holds_writes_back();
  if (is_push_due_) pusher_->notify();
}

std::unique_ptr<LibraryThread> BackgroundWork::stop() noexcept {
  for (Watch** job : {&server_, &pusher_, &burst_pusher_}) {
    if (*job != nullptr) std::exchange(*job, nullptr)->retire();
  }
  return std::move(thread_);
}

}  // namespace hetcomm::detail
