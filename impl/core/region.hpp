// The seam between the core and the kinds of memory.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <hetcomm/buffer.hpp>

#include "os/shared_memory.hpp"

namespace hetcomm::detail {

/// The memory behind a Buffer. A kind of memory derives from it to own what it allocated.
class Region : public std::enable_shared_from_this<Region> {
 public:
  Region(std::byte* address, std::size_t size, std::shared_ptr<os::SharedMemory> shared = nullptr) noexcept
      : address_(address), size_(size), shared_(std::move(shared)) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  [[nodiscard]] std::byte* address() const noexcept { return address_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The file that starts at `address()`, which another process can map; or null.
  [[nodiscard]] const os::SharedMemory* shared() const noexcept { return shared_.get(); }

 private:
  std::byte* address_;
  std::size_t size_;
  std::shared_ptr<os::SharedMemory> shared_;
};

/// What `Buffer::allocate` can allocate. Kinds are listed in memory/registry.cpp.
struct MemoryKind {
  std::string_view name;
  std::shared_ptr<Region> (*allocate)(std::size_t size, unsigned device);
};

/// Throws Error naming the choices.
const MemoryKind& find_memory_kind(std::string_view name);

}  // namespace hetcomm::detail
