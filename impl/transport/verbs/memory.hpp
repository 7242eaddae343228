// Memory that the adapter may use.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "channel/operation.hpp"
#include "memory/region.hpp"
#include "transport/verbs/port.hpp"

namespace hetcomm::detail::verbs {

using Registration = Owned<ibv_mr, ::ibv_dereg_mr>;

/// Throws Error.
Registration register_memory(ibv_pd* domain, std::span<std::byte> bytes, unsigned access);

/// GPUDirect RDMA. Null if the runtime, the kernel or the adapter cannot do it, and the memory has to be staged.
Registration register_device_memory(ibv_pd* domain, Region& region, unsigned access) noexcept;

/// The flags that give a peer `access`, with atomics where it may both read and write and the adapter has them.
unsigned flags_for(Access access, const Port& port) noexcept;

inline std::uint64_t address_of(const void* pointer) noexcept { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Zeroed pages of the transport's own, registered.
class Pages {
 public:
  Pages(ibv_pd* domain, std::size_t size, unsigned access);
  [[nodiscard]] std::byte* data() const noexcept { return memory_.get(); }
  [[nodiscard]] const ibv_mr& keys() const noexcept { return *registration_; }

 private:
  struct Unmap {
    std::size_t size;
    pid_t owner = ::getpid();  // A forked child lacks the pages, and may have put others there.
    void operator()(std::byte* memory) const noexcept;
  };
  std::unique_ptr<std::byte, Unmap> memory_;
  Registration registration_;
};

/// The application's buffers that one endpoint has used. Each is registered once, and let go after it has ended.
class Registry {
 public:
  explicit Registry(ibv_pd* domain) noexcept : domain_(domain) {}

  /// Throws Error.
  void add(Region& region);

  /// Whether the adapter can reach all the blocks, registering the Buffers that are new. If not, they are copied.
  bool covers(std::span<const Block> blocks) noexcept;
  bool covers(const Operation& op) noexcept { return covers(op.blocks); }

  /// Null unless the block is in registered memory.
  [[nodiscard]] const ibv_mr* find(const Block& block) const noexcept;

 private:
  struct Entry {
    Region* region;
    std::weak_ptr<Region> alive;
    bool library_owned;
    Registration registration;  // Null if that was refused.
  };
  Entry& entry_for(Region& region, bool& is_new);
  void enrol(Entry& entry) const;

  ibv_pd* domain_;
  std::multimap<const std::byte*, Entry> entries_;
};

}  // namespace hetcomm::detail::verbs
