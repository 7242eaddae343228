#include "transport/shm/link.hpp"

#include <algorithm>

#include "channel/stage.hpp"

namespace hetcomm::detail::shm {

void MappedLane::fault_in_for(std::uint64_t size) noexcept {
  if (!std::exchange(has_slots, true)) {
    os::SharedMemory::fault_in(std::as_writable_bytes(std::span(lane->slots)));
    os::SharedMemory::fault_in(std::as_writable_bytes(std::span(lane->cells)));
  }
  if (size <= inline_limit || std::exchange(has_ring, true)) return;
  os::SharedMemory::fault_in(lane->ring);
  os::SharedMemory::fault_in(std::as_writable_bytes(std::span(adverts, advert_mask + 1)));
}

bool Link::share(std::span<const Block> blocks, bool own_memory_too) noexcept {
  const auto is_shareable = [](const Block& block) {
    return Internals::region(block) != nullptr && Internals::region(block)->shared() != nullptr;
  };
  const bool own_memory_counts = own_memory_too && same_process;
  // All blocks are checked first, so that no buffer is shared for a message that cannot go this way.
  return std::ranges::all_of(
             blocks,
             [&](const Block& block) { return block.size() == 0 || is_shareable(block) || own_memory_counts; }) &&
         std::ranges::all_of(blocks, [&](const Block& block) {
           return block.size() == 0 || !is_shareable(block) || control.share(*Internals::region(block));
         });
}

bool Link::share_for(const Operation& op, bool own_memory_too) noexcept {
  const auto is_unshared = [&](const Block& block) {
    const Region* const region = Internals::region(block);
    return block.size() != 0 && region != nullptr && region->shared() != nullptr && !control.has_shared(*region);
  };
  const bool may_share = op.stage != nullptr || !(theirs.is_real_time || (ours.is_real_time && op.blocking));
  return (may_share || std::ranges::none_of(op.blocks, is_unshared)) && share(op.blocks, own_memory_too);
}

std::optional<Block> Link::block_at(const Place& place) const noexcept {
  if (place.size == 0) return Block();
  if (place.memory == 0) {
    return same_process ? std::optional(Block(reinterpret_cast<void*>(place.offset), place.size)) : std::nullopt;
  }
  const auto* memory = control.find(place.memory);
  if (memory == nullptr || !is_inside(place.offset, place.size, (*memory)->bytes().size())) return std::nullopt;
  return Block((*memory)->bytes().subspan(place.offset, place.size));
}

bool Link::resolve(const SharedPlace* places, std::size_t count, PeerBlocks& blocks) noexcept {
  const auto resolve_all = [&] {
    blocks.size = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const std::optional<Block> block = block_at(places[index].load());
      if (!block) return false;
      blocks.storage[index] = *block;
      blocks.size += block->size();
    }
    blocks.list = std::span(blocks.storage).first(count);
    return true;
  };
  if (resolve_all()) return true;
  // A buffer is shared before it is first used. Reading may also unmap one, so all are looked up again.
  control.read();
  return resolve_all();
}

Link::Listed Link::list_host_memory(Stage& stage, std::span<const SharedPlace> places) noexcept {
  Listed listed{.size = 0};
  for (const SharedPlace& shared : places) {
    const Place place = shared.load();
    if (place.size == 0) continue;
    std::shared_ptr<os::SharedMemory> memory = place.memory != 0 ? control.find_or_read(place.memory) : nullptr;
    const std::optional<Block> block = block_at(place);
    if (!block) return {};
    if (memory) stage.device().pin(*memory);
    listed = {*listed.size + place.size, listed.kept && memory};
    stage.list(*block, std::move(memory));
  }
  return listed;
}

std::uint64_t Link::name_device_memory(Region& region) noexcept {
  return same_process ? reinterpret_cast<std::uintptr_t>(&region) : control.share_device_memory(region);
}

std::shared_ptr<Region> Link::device_memory(std::uint64_t name, Device& device) noexcept {
  return same_process ? reinterpret_cast<Region*>(name)->shared_from_this() : control.open_device_memory(name, device);
}

}  // namespace hetcomm::detail::shm
