#include "channel/pinned_pool.hpp"

#include <algorithm>

#include "os/release_thread.hpp"

namespace hetcomm::detail {
namespace {

// Slabs grow from one to the other, so that a few requests pin little, and many take few descriptors.
constexpr std::size_t smallest_slab = std::size_t{128} << 10;
constexpr std::size_t usual_slab = std::size_t{2} << 20;

constexpr std::size_t room_for(std::size_t size) noexcept {
  constexpr std::size_t alignment = 256;
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

PinnedPool::~PinnedPool() {
  for (Slab& slab : slabs_) {
    if (slab.is_idle()) release_later(std::move(slab.region));
  }
  for (Rings& each : rings_) release_later(std::move(each.region));
}

PinnedPool::Lease PinnedPool::Slab::cut(std::size_t size) noexcept {
  return {region, device, Internals::part(Internals::whole(*region), std::exchange(used, used + room_for(size)), size)};
}

PinnedPool::Lease PinnedPool::take(const std::shared_ptr<Device>& device, std::size_t size) {
  std::size_t held = 0;
  for (Slab& slab : slabs_) {
    if (slab.device != device) continue;
    if (slab.is_idle()) slab.used = 0;
    if (room_for(size) <= slab.region->size() - slab.used) return slab.cut(size);
    held += slab.region->size();
  }
  for (Slab& slab : slabs_) {
    if (slab.device == device && slab.is_idle()) release_later(std::move(slab.region));
  }
  std::erase_if(slabs_, [](const Slab& slab) { return slab.region == nullptr; });
  slabs_.push_back({device, allocate(*device, std::max(room_for(size), std::clamp(held, smallest_slab, usual_slab)))});
  return slabs_.back().cut(size);
}

Rings& PinnedPool::rings(const std::shared_ptr<Device>& device, Operation::Kind kind) {
  for (Rings& each : rings_) {
    if (each.device == device && each.kind == kind) return each;
  }
  return rings_.emplace_back(Rings{device, kind, allocate(*device, Rings().holders.size() * device->ring_size())});
}

}  // namespace hetcomm::detail
