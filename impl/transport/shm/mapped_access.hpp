#pragma once

#include <memory>

#include "channel/grant.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// One-sided access to memory that the peer can reach itself: each exposure has a Permit in its owner's lane.
/// Rights are kept by the peer's copy of this library, not by the kernel: the peer maps the whole buffer.
class MappedAccess {
 public:
  explicit MappedAccess(Link& link) noexcept : link_(link) {}

  /// False if the peer cannot reach `region`, or no permit is free.
  bool expose(Region& region, Grant& grant) noexcept;
  void withdraw(const Grant& grant) noexcept;
  std::unique_ptr<PeerMapping> attach(const Grant& grant);

  /// The same for device memory, which only the peer's devices can use.
  bool expose_to_devices(Region& region, Grant& grant) noexcept;
  std::unique_ptr<PeerMapping> attach_for_devices(const Grant& grant);

  /// Revokes the permits of both sides. Any thread may call this.
  void revoke_all() const noexcept;
  /// Waits until the other thread has left the memory behind our revoked permits.
  void await_all() const noexcept;

 private:
  bool issue_permit(const Place& place, Grant& grant) noexcept;
  void await(const Permit& permit) const noexcept;

  Link& link_;
  std::size_t next_ = 0;
  std::atomic<bool> used_{false};
};

}  // namespace hetcomm::detail::shm
