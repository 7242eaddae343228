#include "topic/network_subscription.hpp"

namespace hetcomm::detail::topic {

using namespace std::chrono_literals;

/// A thread that waits in `take` receives for itself, and waking a second one for each packet would only take a CPU
/// from it. So the job stands back until that wait is over, and for a moment more, in which the next often begins.
class NetworkSubscription::Job final : public Watch {
 public:
  explicit Job(NetworkSubscription& owner) : Watch(owner.shared_from_this()), owner_(owner) {}

 private:
  [[nodiscard]] Waiting waiting() const noexcept override { return Waiting::sleep; }
  bool has_result() noexcept override { return false; }
  bool is_satisfied() noexcept override { return false; }

  std::optional<os::Time> postpone(Cause cause) noexcept override {
    if (std::exchange(has_stood_back_, false) && cause == Cause::notice) return os::deadline_after(250us);
    owner_.job_stands_back_.store(true);
    has_stood_back_ = owner_.waiters_.load() != 0;
    if (has_stood_back_) return os::never;
    owner_.job_stands_back_.store(false);
    return std::nullopt;
  }

  NetworkSubscription& owner_;
  bool has_stood_back_ = false;
};

namespace {

std::uint32_t slots_needed(const Terms& terms, Keep keep, std::uint32_t arriving) {
  return terms.max_held + (keep == Keep::newest ? 1 + arriving : terms.slots);
}

}  // namespace

NetworkSubscription::NetworkSubscription(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options,
                                         std::uint32_t arriving)
    : Subscription({.waiting = options.waiting, .uses_endpoints = true, .is_real_time = options.realtime}, terms),
      keep_(options.keep),
      // One is in the application's hands and one is ready, while the next arrive.
      slots_(terms.size, std::min(options.realtime ? UINT32_MAX : 2 + arriving, slots_needed(terms, keep_, arriving)),
             slots_needed(terms, keep_, arriving), options.memory),
      endpoint_(std::move(endpoint)),
      queue_(terms.slots) {
  free_.reserve(slots_.capacity());
  for (std::uint32_t slot = slots_.count(); slot != 0;) free_.push_back(--slot);
  expect_slots(slots_.count());
  (void)poller_.fd();
}

void NetworkSubscription::start() {
  auto thread = std::make_unique<LibraryThread>();
  if (traits().is_real_time) LibraryThread::warm_up();
  const Guard guard(*this);
  resume();
  job_ = &thread->engine().add(std::make_unique<Job>(*this));
  thread_ = std::move(thread);
}

bool NetworkSubscription::poll() noexcept {
  if (has_hung_up_ || is_inherited()) return false;
  std::array<Poller::Event, 32> room;
  const std::span events = std::span(room).first(poller_.wait(room, 0s));
  try {
    for (const auto& [key, result] : events) {
      if (end() == Status::ok) handle(key, result);
    }
    if (end() == Status::ok) resume();
  } catch (const std::exception& error) {
    finish(Status::failed, error.what());
  }
  if (end() != Status::ok) hang_up();
  return !events.empty() || has_hung_up_;
}

bool NetworkSubscription::arm(os::PollSet& set) noexcept {
  if (!has_hung_up_ && !is_inherited()) set.watch(poller_.fd(), POLLIN);
  return true;
}

std::uint32_t NetworkSubscription::take_slot() {
  if (free_.empty()) return slots_.add();
  const std::uint32_t slot = free_.back();
  free_.pop_back();
  return slot;
}

void NetworkSubscription::enqueue(const Frame& frame) noexcept {
  if (keep_ == Keep::newest && !queue_.empty()) release(queue_.pop().slot);
  queue_.push(frame);
}

Frame NetworkSubscription::take_frame() {
  const Frame frame = queue_.pop();
  if (!has_hung_up_) resume();
  return frame;
}

void NetworkSubscription::wait(Timeout timeout) noexcept {
  ++waiters_;
  wait_until(*this, timeout, [this] { return event().has_value(); });
  if (--waiters_ == 0 && job_stands_back_.exchange(false) && job_ != nullptr) job_->notify();
}

void NetworkSubscription::hang_up() noexcept {
  if (std::exchange(has_hung_up_, true)) return;
  say_goodbye();
  (void)endpoint_.close(0s);
}

std::unique_ptr<LibraryThread> NetworkSubscription::leave() noexcept {
  hang_up();
  if (job_ != nullptr) std::exchange(job_, nullptr)->retire();
  return std::move(thread_);
}

}  // namespace hetcomm::detail::topic
