#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/watchlist.hpp"

namespace hetcomm::detail {

/// Waits on so many endpoints that a system call for each would cost more than all else. It makes them only for those
/// whose descriptors are ready, and tends the others a few at a time.
class Crowd {
 public:
  /// Up to this many, `wait_until` is as fast.
  static constexpr std::size_t few = 16;

  /// As `wait_until`. Throws `std::bad_alloc`, before it waits.
  bool wait(std::span<EndpointState* const> endpoints, Waiting waiting, Timeout timeout,
            const std::function<bool()>& done);

 private:
  struct Armed {
    EndpointState* endpoint;
    std::size_t end_of_fds;
    os::Time wake_by;
  };

  void tend_some(std::span<EndpointState* const> endpoints) noexcept;
  bool sweep(std::span<EndpointState* const> endpoints) noexcept;
  bool sleep(std::span<EndpointState* const> endpoints, os::Time deadline, const std::function<bool()>& done) noexcept;

  /// Returns when the endpoint must be looked at, whatever its descriptors say.
  os::Time arm(EndpointState& endpoint) noexcept;
  /// Disarms all, and advances those that have reason. True if anything moved.
  bool attend() noexcept;

  Watchlist watchlist_;
  os::PollSet set_{1};
  std::vector<Armed> armed_;
  std::vector<int> fds_;
  os::Time tended_;
  std::size_t next_to_tend_ = 0;
};

}  // namespace hetcomm::detail
