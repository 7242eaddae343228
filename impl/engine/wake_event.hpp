#pragma once

#include <optional>

#include "os/poll.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

/// What another thread raises to end one sleep. It is borrowed from a pool, so a process has as many of these
/// descriptors as it has had threads asleep at once, and not one for each endpoint.
class WakeEvent {
 public:
  /// The pool keeps its events for as long as one of these exists.
  class PoolUser {
   public:
    /// For a real-time user, the pool opens events beforehand. Throws Error.
    explicit PoolUser(bool is_real_time);
    PoolUser(const PoolUser&) = delete;
    PoolUser& operator=(const PoolUser&) = delete;
    ~PoolUser();

   private:
    bool is_real_time_;
  };

  /// There must be a PoolUser, or have been one.
  explicit WakeEvent(bool may_open = true) noexcept;
  WakeEvent(const WakeEvent&) = delete;
  WakeEvent& operator=(const WakeEvent&) = delete;
  ~WakeEvent();

  /// If it has no descriptor, the sleep is cut to a millisecond instead.
  void arm(os::PollSet& set) const noexcept;

  /// The caller keeps this from racing with the destructor.
  void raise() noexcept;

 private:
  std::optional<os::Event> event_;
  bool is_raised_ = false;
};

}  // namespace hetcomm::detail
