// Memory from cuMemCreate, which is shared by descriptors. Jetson has no other way, and PyTorch's expandable segments
// are made of it: one range of addresses, onto which many allocations of one size are mapped.
#include <fcntl.h>

#include "memory/cuda/driver.hpp"

namespace hetcomm::detail::gpu {
namespace {

constexpr auto by_file = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// A reference to physical memory. A mapping and a descriptor each keep one of their own.
struct Allocation {
  Allocation() noexcept = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    if (is_held) driver().release(handle);
  }

  CUmemGenericAllocationHandle handle = 0;
  bool is_held = false;
};

CUmemLocation location_of(int device) noexcept {
  CUmemLocation location{};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = device;
  return location;
}

/// Addresses, onto which chunks of one size are mapped in order.
class Range {
 public:
  Range(int device, std::size_t chunk_size, std::size_t count) noexcept
      : device_(device), chunk_size_(chunk_size), size_(chunk_size * count) {
    if (!driver().reserve_addresses(&start_, size_, 0U, 0U, 0U)) start_ = 0;
  }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() {
    const DeviceScope scope(device_);
    while (mapped_ != 0) driver().unmap(start_ + (mapped_ -= chunk_size_), chunk_size_);
    if (start_ != 0) driver().free_addresses(start_, size_);
  }

  bool append(const Allocation& chunk) noexcept {
    if (start_ == 0 || !chunk.is_held || !driver().map(start_ + mapped_, chunk_size_, 0U, chunk.handle, 0U))
      return false;
    mapped_ += chunk_size_;
    return true;
  }

  /// Lets the device use the whole range, which the result keeps. Null if it cannot.
  static std::shared_ptr<void> open(const std::shared_ptr<Range>& range) noexcept {
    const CUmemAccessDesc access{location_of(range->device_), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (!driver().set_access(range->start_, range->size_, &access, 1U)) return nullptr;
    return {range, reinterpret_cast<void*>(range->start_)};
  }

 private:
  int device_;
  std::size_t chunk_size_;
  std::size_t size_;
  CUdeviceptr start_ = 0;
  std::size_t mapped_ = 0;
};

os::Fd export_chunk(void* start) noexcept {
  Allocation chunk;
  chunk.is_held = driver().retain(&chunk.handle, start);
  int file = -1;
  if (!chunk.is_held || !driver().export_file(&file, chunk.handle, by_file, 0U)) return {};
  ::fcntl(file, F_SETFD, FD_CLOEXEC);
  return os::Fd(file);
}

}  // namespace

std::shared_ptr<void> allocate_chunk(int device, std::size_t size) {
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) == 0) return nullptr;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = by_file;
  properties.location = location_of(device);
  properties.allocFlags.gpuDirectRDMACapable =
      attribute_of(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0 ? 1 : 0;
  std::size_t unit = 0;
  if (!driver().get_granularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) || size > SIZE_MAX - unit) {
    return nullptr;
  }
  size = (size + unit - 1) / unit * unit;
  Allocation chunk;
  chunk.is_held = driver().create(&chunk.handle, size, &properties, 0U);
  if (!chunk.is_held) return nullptr;
  const auto range = std::make_shared<Range>(device, size, 1);
  return range->append(chunk) ? Range::open(range) : nullptr;
}

std::optional<Chunks> export_chunks(std::span<std::byte> bytes) {
  const std::span<std::byte> first = allocation_of(bytes.data());
  if (first.empty()) return std::nullopt;
  Chunks chunks{first.data(), first.size()};
  std::byte* start = first.data();
  do {
    const std::span<std::byte> chunk = allocation_of(start);
    if (chunk.data() != start || chunk.size() != chunks.size || chunks.files.size() == max_exported_files ||
        !chunks.files.emplace_back(export_chunk(start))) {
      return std::nullopt;
    }
    start += chunks.size;
  } while (start < bytes.data() + bytes.size());
  return chunks;
}

std::shared_ptr<void> import_chunks(int device, std::span<const os::Fd> files, std::size_t chunk_size) {
  const auto range = std::make_shared<Range>(device, chunk_size, files.size());
  for (const os::Fd& file : files) {
    Allocation chunk;
    chunk.is_held = driver().import_file(&chunk.handle, reinterpret_cast<void*>(std::intptr_t{file.get()}), by_file);
    if (!range->append(chunk)) return nullptr;
  }
  return Range::open(range);
}

}  // namespace hetcomm::detail::gpu
