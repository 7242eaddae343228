#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "channel/operation.hpp"
#include "memory/device.hpp"

namespace hetcomm::detail {

/// What long transfers of one kind pass through, piece by piece. There are two, so that one transfer can begin while
/// the last is ending.
struct Rings {
  [[nodiscard]] Block ring(std::size_t index) const noexcept {
    const std::size_t size = region->size() / holders.size();
    return Internals::part(Internals::whole(*region), index * size, size);
  }

  std::shared_ptr<Device> device;
  Operation::Kind kind;
  std::shared_ptr<Region> region;
  std::array<Stage*, 2> holders{};
  std::size_t last_taken = 0;
};

/// The pinned host memory of one endpoint. Pinning is slow, and shareable memory takes a descriptor, so leases share a
/// slab, and a slab that nothing uses any more serves again.
class PinnedPool {
 public:
  struct Lease {
    std::shared_ptr<Region> slab;
    std::shared_ptr<Device> device;
    Block block;
  };

  explicit PinnedPool(bool shareable) noexcept : shareable_(shareable) {}
  PinnedPool(const PinnedPool&) = delete;
  PinnedPool& operator=(const PinnedPool&) = delete;
  ~PinnedPool();

  [[nodiscard]] bool is_shareable() const noexcept { return shareable_; }

  /// Throws Error.
  Lease take(const std::shared_ptr<Device>& device, std::size_t size);

  /// Each kind has its own, so that a message which waits for the peer holds up nothing else. Throws Error.
  Rings& rings(const std::shared_ptr<Device>& device, Operation::Kind kind);

 private:
  struct Slab {
    std::shared_ptr<Device> device;
    std::shared_ptr<Region> region;
    std::size_t used = 0;

    [[nodiscard]] bool is_idle() const noexcept { return region.use_count() == 1; }
    Lease cut(std::size_t size) noexcept;
  };

  [[nodiscard]] std::shared_ptr<Region> allocate(Device& device, std::size_t size) const {
    return shareable_ ? device.allocate_shareable(size) : device.allocate_pinned(size);
  }

  bool shareable_;
  std::vector<Slab> slabs_;
  std::list<Rings> rings_;
};

}  // namespace hetcomm::detail
