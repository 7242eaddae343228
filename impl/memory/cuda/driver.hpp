// The calls of CUDA's driver that its runtime lacks, or makes only after starting a context. They are looked up by
// name, so nothing links to libcuda, and any toolkit from 11.4 will do.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "memory/gpu/vendor.hpp"

namespace hetcomm::detail::gpu {

/// Null if the driver lacks it; calling it then fails.
template <class Type>
class DriverCall {
 public:
  DriverCall(void* library, const char* name) noexcept
      : function_(library != nullptr ? reinterpret_cast<Type*>(::dlsym(library, name)) : nullptr) {}

  explicit operator bool() const noexcept { return function_ != nullptr; }
  /// True if it succeeded.
  bool operator()(auto... arguments) const noexcept {
    return function_ != nullptr && function_(arguments...) == CUDA_SUCCESS;
  }

 private:
  Type* function_;
};

// cuda.h turns some names into those of later versions, such as cuMemGetAddressRange_v2, before they are quoted.
// NOLINTBEGIN(*-macro-usage,*-macro-parentheses)
#define DRIVER_CALL(member, name) \
  DriverCall<decltype(::name)> member { library, GPU_QUOTE(name) }
// NOLINTEND(*-macro-usage,*-macro-parentheses)

struct Driver {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);  // Never unloaded, as the runtime uses it too.

  DRIVER_CALL(get_context, cuCtxGetCurrent);
  DRIVER_CALL(set_context, cuCtxSetCurrent);
  DRIVER_CALL(get_device, cuDeviceGet);
  DRIVER_CALL(get_device_attribute, cuDeviceGetAttribute);
  DRIVER_CALL(get_range, cuMemGetAddressRange);
  DRIVER_CALL(get_attributes, cuPointerGetAttributes);
  DRIVER_CALL(set_attribute, cuPointerSetAttribute);

  DRIVER_CALL(get_granularity, cuMemGetAllocationGranularity);
  DRIVER_CALL(create, cuMemCreate);
  DRIVER_CALL(retain, cuMemRetainAllocationHandle);
  DRIVER_CALL(release, cuMemRelease);
  DRIVER_CALL(export_file, cuMemExportToShareableHandle);
  DRIVER_CALL(import_file, cuMemImportFromShareableHandle);
  DRIVER_CALL(reserve_addresses, cuMemAddressReserve);
  DRIVER_CALL(free_addresses, cuMemAddressFree);
  DRIVER_CALL(map, cuMemMap);
  DRIVER_CALL(unmap, cuMemUnmap);
  DRIVER_CALL(set_access, cuMemSetAccess);

  // These came with CUDA 11.7, which a driver may have although the toolkit does not. The first version of the wait
  // needs an option of the kernel's module.
  DriverCall<CUresult(CUstream, CUdeviceptr, cuuint32_t, unsigned)> wait_for_value{library, "cuStreamWaitValue32_v2"};
  DriverCall<decltype(::cuStreamWaitValue32)> wait_for_value_v1{library, "cuStreamWaitValue32"};
  DriverCall<CUresult(void*, CUdeviceptr, std::size_t, int, unsigned long long)> get_range_handle{
      library, "cuMemGetHandleForAddressRange"};
  static constexpr int dma_buf_handle_type = 1;
  static constexpr int dma_buf_attribute = 124;
};

#undef DRIVER_CALL

/// For use once the runtime has counted the devices, which starts the driver.
inline const Driver& driver() noexcept {
  static const Driver found;
  return found;
}

/// Zero if the driver does not know it.
inline int attribute_of(int device, int attribute) noexcept {
  CUdevice handle = 0;
  int value = 0;
  const bool is_known = driver().get_device(&handle, device) &&
                        driver().get_device_attribute(&value, static_cast<CUdevice_attribute>(attribute), handle);
  return is_known ? value : 0;
}

inline CUdeviceptr address_of(const void* pointer) noexcept { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace hetcomm::detail::gpu
