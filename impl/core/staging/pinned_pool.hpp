#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/device.hpp"

namespace hetcomm::detail {

/// The pinned host memory of one endpoint. Pinning is slow, and shareable memory takes a descriptor, so short
/// messages share a slab, and a slab that nothing uses any more serves again.
class PinnedPool {
 public:
  struct Lease {
    std::shared_ptr<Region> slab;
    std::shared_ptr<Device> device;
    Block block;
  };

  explicit PinnedPool(bool shareable) noexcept : shareable_(shareable) {}

  /// Throws Error.
  Lease take(const std::shared_ptr<Device>& device, std::size_t size) {
    const std::size_t room = (size + alignment - 1) / alignment * alignment;
    for (Slab& slab : slabs_) {
      if (slab.is_idle()) slab.used = 0;
      if (slab.device == device && room <= slab.region->size() - slab.used) return slab.cut(size, room);
    }
    std::erase_if(slabs_, [&](const Slab& slab) { return slab.device == device && slab.is_idle(); });
    const std::size_t whole = (room + slab_unit - 1) / slab_unit * slab_unit;
    slabs_.push_back({device, shareable_ ? device->allocate_shareable(whole) : device->allocate_pinned(whole)});
    return slabs_.back().cut(size, room);
  }

 private:
  static constexpr std::size_t alignment = 256;
  static constexpr std::size_t slab_unit = std::size_t{2} << 20;

  struct Slab {
    std::shared_ptr<Device> device;
    std::shared_ptr<Region> region;
    std::size_t used = 0;

    [[nodiscard]] bool is_idle() const noexcept { return region.use_count() == 1; }
    Lease cut(std::size_t size, std::size_t room) noexcept {
      used += room;
      return {region, device, Internals::part(Internals::whole(*region), used - room, size)};
    }
  };

  bool shareable_;
  std::vector<Slab> slabs_;
};

}  // namespace hetcomm::detail
