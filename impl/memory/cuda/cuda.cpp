// Where CUDA differs from HIP, but for virtual_memory.cpp.
#include <unistd.h>

#include <bit>

#include "memory/cuda/driver.hpp"
#include "memory/gpu/gpu_device.hpp"

namespace hetcomm::detail::gpu {

const std::string_view cure_for_no_device =
    "it needs an NVIDIA GPU, and a driver for CUDA " GPU_QUOTE(GPU_MAJOR_VERSION) " or later";

const std::string_view cure_for_no_waits =
    "use a driver for CUDA 11.7 or later, or leave the request with the default stream";

const unsigned event_flags = cudaEventDisableTiming;

// It is the context that is put back. cudaSetDevice would make one on device 0 for a thread that had none, and would
// replace one that the application made with the driver API.
DeviceScope::DeviceScope() noexcept {
  CUcontext context = nullptr;
  driver().get_context(&context);
  before_ = reinterpret_cast<std::uintptr_t>(context);
}

DeviceScope::~DeviceScope() {
  restore_capture_mode();
  CUcontext now = nullptr;
  if (!driver().get_context(&now)) return;
  if (const auto before = reinterpret_cast<CUcontext>(before_); now != before) driver().set_context(before);
}

// The runtime's own call would start a context on device 0 for a thread that has none, which takes hundreds of MiB
// there.
Location locate(const void* pointer) noexcept {
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> values{&type, &is_managed, &device};
  if (!driver().get_attributes(unsigned{names.size()}, names.data(), values.data(), address_of(pointer))) return {};
  if (is_managed != 0) return {Location::Type::managed, device};
  if (type == CU_MEMORYTYPE_HOST) return {Location::Type::pinned, std::max(device, 0)};
  return type == CU_MEMORYTYPE_DEVICE ? Location{Location::Type::device, device} : Location();
}

std::string name_of(int device) {
  // Asking takes milliseconds, and every allocation lists the devices.
  static const auto* const names = [] {
    std::vector<std::string> all;
    for (int each = 0, count = count_devices(); each < count; ++each) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, each), "describe device " + std::to_string(each));
      all.emplace_back(properties.name);
    }
    return new std::vector(std::move(all));
  }();
  return names->at(device);
}

std::span<std::byte> allocation_of(void* pointer) noexcept {
  CUdeviceptr base = 0;
  std::size_t size = 0;
  if (!driver().get_range(&base, &size, address_of(pointer))) return {};
  return {reinterpret_cast<std::byte*>(base), size};
}

bool are_default_streams_idle() noexcept {
  return succeeded(cudaStreamQuery(cudaStreamLegacy)) && succeeded(cudaStreamQuery(cudaStreamPerThread));
}

std::vector<Counter> allocate_counters() {
  constexpr std::size_t count = 512;
  void* on_host = nullptr;
  void* on_device = nullptr;
  check(cudaHostAlloc(&on_host, count * sizeof(std::uint64_t), cudaHostAllocMapped), "pin memory for a stream");
  check(cudaHostGetDevicePointer(&on_device, on_host, 0), "map memory for a stream");
  std::vector<Counter> counters;
  for (std::size_t index = 0; index < count; ++index) {
    counters.push_back({static_cast<std::uint64_t*>(on_host) + index, static_cast<std::uint64_t*>(on_device) + index});
    *counters.back().on_host = 0;
  }
  return counters;
}

// Not every device has the wait for 64 bits. This one compares the lower half cyclically, so that may wrap.
bool wait_for_counter(cudaStream_t stream, const Counter& counter, std::uint64_t value) noexcept {
  static_assert(std::endian::native == std::endian::little);
  const auto wait = [&](const auto& call) {
    return call(stream, address_of(counter.on_device), static_cast<cuuint32_t>(value), CU_STREAM_WAIT_VALUE_GEQ);
  };
  return driver().wait_for_value ? wait(driver().wait_for_value) : wait(driver().wait_for_value_v1);
}

std::optional<AdapterView> view_for_adapter(int device, std::span<std::byte> bytes) noexcept {
  // The first is for the kernel's module nvidia-peermem. A device may have either without the other.
  const bool has_dma_buf = attribute_of(device, Driver::dma_buf_attribute) != 0;
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED) == 0 && !has_dma_buf) return std::nullopt;
  const CUdeviceptr start = address_of(bytes.data());
  // Without this, a cudaMemcpy of the application's into exposed memory may return before an adapter would see its
  // bytes. Memory from cuMemCreate refuses it, and a transfer does without, since it waits for the default stream.
  const unsigned on = 1;
  driver().set_attribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, start);
  AdapterView view{AdapterView::Runtime::cuda, device, bytes.data()};
  const auto page = static_cast<std::size_t>(::getpagesize());
  view.dma_buf_offset = start % page;
  const std::size_t pages = (view.dma_buf_offset + bytes.size() + page - 1) / page * page;
  if (int file = -1; has_dma_buf && driver().get_range_handle(&file, start - view.dma_buf_offset, pages,
                                                              Driver::dma_buf_handle_type, 0U)) {
    view.dma_buf = os::Fd(file);
  }
  return view;
}

// Launching work orders it after the writes whose completion the CPU has seen, so a device that has no flush needs
// none.
bool flush_adapter_writes(int device) noexcept {
  const bool is_ordered =
      attribute_of(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >= cudaGPUDirectRDMAWritesOrderingOwner;
  const bool can_flush = (attribute_of(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
                          cudaFlushGPUDirectRDMAWritesOptionHost) != 0;
  return is_ordered || !can_flush ||
         succeeded(cudaDeviceFlushGPUDirectRDMAWrites(cudaFlushGPUDirectRDMAWritesTargetCurrentDevice,
                                                      cudaFlushGPUDirectRDMAWritesToOwner));
}

}  // namespace hetcomm::detail::gpu
