#pragma once

#include <memory>

#include "channel/grant.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// One-sided access to memory that the peer can reach itself: each exposure has a Gate in its owner's lane.
/// Rights are kept by the peer's copy of this library, not by the kernel: the peer maps the whole buffer.
class Gates {
 public:
  explicit Gates(Link& link) noexcept : link_(link) {}

  /// False if the peer cannot reach `region`, or no gate is free.
  bool expose(Region& region, Grant& grant) noexcept;
  void withdraw(const Grant& grant) noexcept;
  std::unique_ptr<PeerMapping> attach(const Grant& grant);

  /// The same for device memory, which only the peer's devices can use.
  bool expose_to_devices(Region& region, Grant& grant) noexcept;
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant);

  /// Shuts the gates of both sides. Any thread may call this.
  void shut_all() const noexcept;
  /// Waits until the other thread has left the memory behind our shut gates.
  void await_all() const noexcept;

 private:
  bool open_gate(const Place& place, Grant& grant) noexcept;
  void await(const Gate& gate) const noexcept;

  Link& link_;
  std::size_t next_ = 0;
  std::atomic<bool> used_{false};
};

}  // namespace hetcomm::detail::shm
