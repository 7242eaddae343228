#pragma once

#include "base/ring.hpp"
#include "topic/slots.hpp"
#include "topic/subscription.hpp"

namespace hetcomm::detail::topic {

/// A subscriber whose frames come through an endpoint, into slots of its own. The library's thread receives them while
/// the application makes no call, so that `Keep::newest` has the newest, and datagrams do not overflow their socket.
class NetworkSubscription : public Subscription {
 public:
  /// Up to `arriving` frames may be on their way in at once. Throws Error.
  NetworkSubscription(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options, std::uint32_t arriving);

  /// Call it once the object is whole. Throws Error.
  void start();

  bool poll() noexcept final;

 protected:
  // These throw Error, which ends the subscription.

  /// One of its requests in `poller_` has ended.
  virtual void handle(std::uint64_t key, const Result& result) = 0;
  /// Starts the requests that there is room for.
  virtual void resume() = 0;
  /// Called at the end, while the endpoint is still open.
  virtual void say_goodbye() noexcept {}

  /// Whether another frame may begin to arrive, beside those that have.
  [[nodiscard]] bool has_room(std::uint32_t arriving) const noexcept {
    return keep_ == Keep::newest || queue_.size() + arriving < terms().slots;
  }
  std::uint32_t take_slot();
  void release(std::uint32_t slot) noexcept final { free_.push_back(slot); }
  /// Its hold is its slot.
  void enqueue(const Frame& frame) noexcept;

  bool arm(os::PollSet& set) noexcept override;

  const Keep keep_;
  Slots slots_;
  Poller poller_;
  Endpoint endpoint_;

 private:
  class Job;

  [[nodiscard]] bool has_frame() const noexcept final { return !queue_.empty(); }
  Frame take_frame() final;
  Block open_slot(std::uint32_t slot) final { return slots_[slot]; }
  void wait(Timeout timeout) noexcept final;
  std::unique_ptr<LibraryThread> leave() noexcept final;
  void hang_up() noexcept;

  Ring<Frame> queue_;
  std::vector<std::uint32_t> free_;  // The last is taken first, since it is still in the cache.
  std::unique_ptr<LibraryThread> thread_;
  Watch* job_ = nullptr;
  bool has_hung_up_ = false;
  // The library's thread reads these without the lock, with sequential consistency: it or the last waiter sees the
  // other.
  std::atomic<std::uint32_t> waiters_{0};
  std::atomic<bool> job_stands_back_{false};
};

}  // namespace hetcomm::detail::topic
