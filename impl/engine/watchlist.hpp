#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "endpoint/endpoint_state.hpp"

namespace hetcomm::detail {

/// Does what `poll` does, for many descriptors that are much the same from one round to the next. The kernel remembers
/// them, so that a round's system calls depend only on how many have changed or are ready.
class Watchlist {
 public:
  /// A round is `begin`, `watch` for each descriptor, `wait`, and then `is_ready`.
  void begin() noexcept;
  void watch(const pollfd& wanted, const EndpointState& owner) noexcept;
  void wait(os::Time deadline) noexcept;
  [[nodiscard]] bool is_ready(int fd) const noexcept {
    const auto index = static_cast<std::size_t>(fd);
    return fd >= 0 && (index >= entries_.size() || entries_[index].ready_in == round_);
  }

 private:
  struct Entry {
    // A number is reused once its descriptor is closed, so the owner tells which is meant.
    const EndpointState* owner = nullptr;
    std::uint64_t watched_in = 0;
    std::uint64_t ready_in = 0;
    std::uint32_t events = 0;
    std::uint32_t serial = 0;                  // Of the registration.
    std::weak_ptr<const EndpointState> claim;  // Keeps the owner's address from being reused.
  };

  bool make_room(std::size_t index) noexcept;
  bool enrol(int fd, Entry& entry) noexcept;

  os::Fd epoll_;
  pid_t process_ = 0;  // That made `epoll_`; or zero, to have it made again.
  std::uint64_t round_ = 0;
  bool is_incomplete_ = false;
  std::vector<Entry> entries_;  // By descriptor.
  std::vector<epoll_event> events_;
};

}  // namespace hetcomm::detail
