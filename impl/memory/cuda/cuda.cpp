// Where CUDA differs from HIP. A few calls are the driver's, which the runtime finds, so nothing links to libcuda.
#include <cudaTypedefs.h>
#include <unistd.h>

#include "memory/gpu/gpu_device.hpp"

namespace hetcomm::detail::gpu {
namespace {

/// Null if the driver lacks it. `version` is the one in the name of the function's type.
template <class Function>
Function find_in_driver(const char* name, unsigned version) noexcept {
  void* found = nullptr;
  succeeded(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableDefault, nullptr));
  return reinterpret_cast<Function>(found);
}

struct Driver {
  PFN_cuCtxGetCurrent_v4000 get_context = find_in_driver<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent", 4000);
  PFN_cuCtxSetCurrent_v4000 set_context = find_in_driver<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent", 4000);
  PFN_cuMemGetAddressRange_v3020 get_range =
      find_in_driver<PFN_cuMemGetAddressRange_v3020>("cuMemGetAddressRange", 3020);
  PFN_cuPointerSetAttribute_v6000 set_attribute =
      find_in_driver<PFN_cuPointerSetAttribute_v6000>("cuPointerSetAttribute", 6000);
  PFN_cuMemGetHandleForAddressRange_v11070 get_dma_buf =
      find_in_driver<PFN_cuMemGetHandleForAddressRange_v11070>("cuMemGetHandleForAddressRange", 11070);
};

const Driver& driver() noexcept {
  static const Driver found;
  return found;
}

int attribute_of(int device, cudaDeviceAttr attribute) noexcept {
  int value = 0;
  return succeeded(cudaDeviceGetAttribute(&value, attribute, device)) ? value : 0;
}

}  // namespace

const std::string_view cure_for_no_device =
    "it needs an NVIDIA GPU, and a driver for CUDA " GPU_QUOTE(GPU_MAJOR_VERSION) " or later";

const unsigned event_flags = cudaEventDisableTiming;

// It is the context that is put back. cudaSetDevice would make one on device 0 for a thread that had none, and would
// replace one that the application made with the driver API.
DeviceScope::DeviceScope() noexcept {
  CUcontext context = nullptr;
  if (driver().get_context != nullptr) driver().get_context(&context);
  before_ = reinterpret_cast<std::uintptr_t>(context);
}

DeviceScope::~DeviceScope() {
  restore_capture_mode();
  CUcontext now = nullptr;
  if (driver().get_context == nullptr || driver().get_context(&now) != CUDA_SUCCESS) return;
  if (const auto before = reinterpret_cast<CUcontext>(before_); now != before) driver().set_context(before);
}

Location locate(const void* pointer) noexcept {
  const DeviceScope scope;
  cudaPointerAttributes attributes{};
  if (!succeeded(cudaPointerGetAttributes(&attributes, pointer))) return {};
  switch (attributes.type) {
    case cudaMemoryTypeHost:
      return {Location::Type::pinned};
    case cudaMemoryTypeDevice:
      return {Location::Type::device, attributes.device};
    case cudaMemoryTypeManaged:
      return {Location::Type::managed, attributes.device};
    default:
      return {};
  }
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
  if (driver().get_range == nullptr ||
      driver().get_range(&base, &size, reinterpret_cast<CUdeviceptr>(pointer)) != CUDA_SUCCESS) {
    return {};
  }
  return {reinterpret_cast<std::byte*>(base), size};
}

std::optional<AdapterView> view_for_adapter(int device, std::span<std::byte> bytes) noexcept {
  if (attribute_of(device, cudaDevAttrGPUDirectRDMASupported) == 0) return std::nullopt;
  const auto start = reinterpret_cast<CUdeviceptr>(bytes.data());
  // Without this, a cudaMemcpy of the application's may return before an adapter would see its bytes.
  const unsigned on = 1;
  if (driver().set_attribute == nullptr ||
      driver().set_attribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, start) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  AdapterView view{AdapterView::Runtime::cuda, device, bytes.data()};
  const auto page = static_cast<std::size_t>(::getpagesize());
  view.dma_buf_offset = start % page;
  const std::size_t pages = (view.dma_buf_offset + bytes.size() + page - 1) / page * page;
  if (int file = -1;
      driver().get_dma_buf != nullptr && driver().get_dma_buf(&file, start - view.dma_buf_offset, pages,
                                                              CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0) == CUDA_SUCCESS) {
    view.dma_buf = os::Fd(file);
  }
  return view;
}

// Launching work orders it after the writes whose completion the CPU has seen, so a device that has no flush needs
// none.
bool flush_adapter_writes(int device) noexcept {
  const bool is_ordered =
      attribute_of(device, cudaDevAttrGPUDirectRDMAWritesOrdering) >= cudaGPUDirectRDMAWritesOrderingOwner;
  const bool can_flush =
      (attribute_of(device, cudaDevAttrGPUDirectRDMAFlushWritesOptions) & cudaFlushGPUDirectRDMAWritesOptionHost) != 0;
  return is_ordered || !can_flush ||
         succeeded(cudaDeviceFlushGPUDirectRDMAWrites(cudaFlushGPUDirectRDMAWritesTargetCurrentDevice,
                                                      cudaFlushGPUDirectRDMAWritesToOwner));
}

}  // namespace hetcomm::detail::gpu
