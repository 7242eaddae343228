#include "transport/verbs/memory.hpp"

#include <sys/mman.h>

#include "base/internals.hpp"
#include "channel/grant.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::verbs {

Registration register_memory(ibv_pd* domain, std::span<std::byte> bytes, unsigned access) {
  Registration registration(::ibv_reg_mr_iova2(domain, bytes.data(), bytes.size(), address_of(bytes.data()), access));
  if (const int error = errno; !registration) {
    throw_refusal("register " + std::to_string((bytes.size() + 1023) / 1024) + " KiB with the RDMA adapter", error);
  }
  return registration;
}

Registration register_device_memory(ibv_pd* domain, Region& region, unsigned access) noexcept {
  const std::optional<AdapterView> view = region.size() != 0 ? region.export_to_adapter() : std::nullopt;
  if (!view) return nullptr;
  const std::uint64_t address = address_of(region.address());
  Registration registration;
  if (view->dma_buf) {
    registration.reset(::ibv_reg_dmabuf_mr(domain, view->dma_buf_offset, region.size(), address, view->dma_buf.get(),
                                           static_cast<int>(access)));
  }
  // The older way, through a kernel module such as nvidia-peermem.
  if (!registration) registration.reset(::ibv_reg_mr_iova2(domain, view->address, region.size(), address, access));
  return registration;
}

unsigned flags_for(Access access, const Port& port) noexcept {
  unsigned flags = 0;
  if (allows(access, Access::read)) flags |= IBV_ACCESS_REMOTE_READ;
  if (allows(access, Access::write)) flags |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
  if (access == Access::read_write && port.device.atomic_cap != IBV_ATOMIC_NONE) flags |= IBV_ACCESS_REMOTE_ATOMIC;
  return flags;
}

Pages::Pages(ibv_pd* domain, std::size_t size, unsigned access) : memory_(nullptr, {size}) {
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) os::throw_error("allocate the buffers of a queue pair");
  memory_.reset(static_cast<std::byte*>(memory));
  // Before Linux 5.12, a fork would leave the adapter with the child's copy of these pages.
  ::madvise(memory, size, MADV_DONTFORK);
  registration_ = register_memory(domain, {data(), size}, access);
}

void Pages::Unmap::operator()(std::byte* memory) const noexcept {
  if (owner == ::getpid()) ::munmap(memory, size);
}

Registry::Entry& Registry::entry_for(Region& region, bool& is_new) {
  for (auto [each, end] = entries_.equal_range(region.address()); each != end; ++each) {
    if (each->second.region == &region && !each->second.alive.expired()) return each->second;
  }
  std::erase_if(entries_, [](const auto& each) { return each.second.alive.expired(); });
  is_new = true;
  return entries_.emplace(region.address(), Entry{&region, region.weak_from_this(), region.shared() != nullptr})
      ->second;
}

void Registry::enrol(Entry& entry) const {
  // The peer learns the remote key only when a receive into this buffer is advertised.
  constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  Region& region = *entry.region;
  entry.registration = region.device() ? register_device_memory(domain_, region, access)
                                       : register_memory(domain_, {region.address(), region.size()}, access);
}

void Registry::add(Region& region) {
  if (region.size() == 0) return;
  bool is_new = false;
  if (Entry& entry = entry_for(region, is_new); !entry.registration && (is_new || !region.device())) enrol(entry);
}

bool Registry::covers(std::span<const Block> blocks) noexcept {
  try {
    for (const Block& block : blocks) {
      if (block.size() == 0 || find(block) != nullptr) continue;
      Region* const region = Internals::region(block);
      if (region == nullptr) return false;
      bool is_new = false;
      Entry& entry = entry_for(*region, is_new);
      if (!is_new) return false;  // A refusal is not asked for again with each transfer.
      enrol(entry);
      if (!entry.registration) return false;
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

const ibv_mr* Registry::find(const Block& block) const noexcept {
  if (const Region* const region = Internals::region(block)) {
    for (auto [each, end] = entries_.equal_range(region->address()); each != end; ++each) {
      if (each->second.region == region && !each->second.alive.expired()) return each->second.registration.get();
    }
    return nullptr;
  }
  // Plain memory is matched by address only where the library owns it: the application's may have been mapped anew.
  // The library's Buffers do not overlap each other, but a wrapped one may lie inside one of them.
  const std::byte* const start = Internals::address(block);
  for (auto each = entries_.upper_bound(start); each != entries_.begin();) {
    const auto& [address, entry] = *--each;
    if (!entry.library_owned || entry.alive.expired()) continue;
    const ibv_mr* const keys = entry.registration.get();
    return keys != nullptr && start + block.size() <= address + keys->length ? keys : nullptr;
  }
  return nullptr;
}

}  // namespace hetcomm::detail::verbs
