#include "protocol/memory.hpp"

#include <sys/mman.h>

#include "base/internals.hpp"
#include "channel/stage.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {

Pages::Pages(std::size_t size) : pages_(nullptr, {size}) {
  // Populated, or each of the first hundred packets would wait for its buffer's page faults.
  void* const pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) os::throw_error("allocate the buffers of an endpoint");
  pages_.reset(static_cast<std::byte*>(pages));
  // Before Linux 5.12, a fork would leave the adapter with the child's copy of these pages.
  ::madvise(pages, size, MADV_DONTFORK);
}

void Pages::condemn() noexcept {
  if (const std::size_t size = bytes().size(); pages_) ::madvise(pages_.release(), size, MADV_DONTNEED);
}

void Pages::Unmap::operator()(std::byte* pages) const noexcept {
  if (owner == ::getpid()) ::munmap(pages, size);
}

Registration register_region(Rdma& rdma, Region& region, Access access) {
  if (region.size() == 0) return {};
  if (!region.device()) return rdma.register_memory({region.address(), region.size()}, access);
  const std::optional<AdapterView> view = region.export_to_adapter();
  return view ? rdma.register_device(region, *view, access) : Registration();
}

const Registry::Entry* Registry::entry_for(const Region& region) const noexcept {
  for (auto [each, end] = entries_.equal_range(region.address()); each != end; ++each) {
    if (each->second.region == &region && !each->second.alive.expired()) return &each->second;
  }
  return nullptr;
}

void Registry::add(Region& region) {
  // Unless an adapter does the work, a transfer may go on after its request, so the library must be able to keep this.
  if (!traits_.is_offloaded && !region.is_owned()) return;
  auto* entry = const_cast<Entry*>(entry_for(region));
  if (entry != nullptr && (entry->registration || region.device())) return;
  std::erase_if(entries_, [](const auto& each) { return each.second.alive.expired(); });
  if (entry == nullptr) entry = &entries_.emplace(region.address(), Entry{&region, region.weak_from_this()})->second;
  // The peer learns the key only when a receive into this buffer is advertised.
  entry->registration = register_region(rdma_, region, Access::write);
}

bool Registry::covers(std::span<const Block> blocks) noexcept try {
  return std::ranges::all_of(blocks, [this](const Block& block) {
    if (block.size() == 0) return true;
    Region* const region = Internals::region(block);
    // A refusal is not asked for again with each transfer.
    if (region != nullptr && entry_for(*region) == nullptr) add(*region);
    return find(block).handle != nullptr;
  });
} catch (const std::exception&) {
  return false;
}

bool Registry::reaches_device(const Operation& op) noexcept {
  return op.stage != nullptr && may_go_direct(op) && covers(op.stage->blocks());
}

Registry::Place Registry::find(const Block& block) const noexcept {
  const std::byte* const start = Internals::address(block);
  const Region* const region = Internals::region(block);
  const Entry* entry = region != nullptr ? entry_for(*region) : nullptr;
  // Plain memory is matched by address only where the library owns it: the application's may have been mapped anew.
  // The library's Buffers do not overlap each other, but a wrapped one may lie inside one of them.
  if (region == nullptr && traits_.is_offloaded) {
    for (auto each = entries_.upper_bound(start); each != entries_.begin() && entry == nullptr;) {
      const Entry& before = (--each)->second;
      if (!before.alive.expired() && before.region->shared() != nullptr) entry = &before;
    }
  }
  if (entry == nullptr || !entry->registration) return {};
  const auto offset = static_cast<std::size_t>(start - entry->region->address());
  if (offset + block.size() > entry->region->size()) return {};
  const Registration& whole = entry->registration;
  return {whole.handle.get(), whole.local + offset, whole.remote + offset};
}

Rdma::Transfer Registry::transfer(Operation::Kind kind, std::span<const Block> blocks, std::uint64_t offset,
                                  std::uint64_t size, RemoteMemory remote) const noexcept {
  for (; offset >= blocks.front().size(); blocks = blocks.subspan(1)) offset -= blocks.front().size();
  const Place place = find(blocks.front());
  size = std::min({size, blocks.front().size() - offset, traits_.max_transfer});
  return {kind, place.handle, {place.local + offset, size}, remote};
}

}  // namespace hetcomm::detail
