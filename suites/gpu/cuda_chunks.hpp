#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>
#include <stdexcept>
#include <string>

#include "gpu/runtime.hpp"

namespace hetcomm::test {

/// Device memory as PyTorch's expandable segments have it: allocations from cuMemCreate, mapped one after another.
class CudaChunks {
 public:
  CudaChunks(int device, std::size_t count, bool is_exportable = true) : count_(count) {
    if (cudaSetDevice(device) != cudaSuccess) throw std::runtime_error("there is no such CUDA device");
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes =
        is_exportable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
#define DRIVER(name, ...) call<decltype(name)>(#name, __VA_ARGS__)
    DRIVER(cuMemGetAllocationGranularity, &chunk_size_, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    DRIVER(cuMemAddressReserve, &start_, count * chunk_size_, 0U, 0U, 0U);
    for (std::size_t index = 0; index < count; ++index) {
      CUmemGenericAllocationHandle handle = 0;
      DRIVER(cuMemCreate, &handle, chunk_size_, &properties, 0U);
      DRIVER(cuMemMap, start_ + index * chunk_size_, chunk_size_, 0U, handle, 0U);
      DRIVER(cuMemRelease, handle);
    }
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemSetAccess, start_, count * chunk_size_, &access, 1U);
  }
  CudaChunks(const CudaChunks&) = delete;
  CudaChunks& operator=(const CudaChunks&) = delete;
  ~CudaChunks() {  // NOLINT(bugprone-exception-escape): the check cannot go on after that.
    for (std::size_t index = 0; index < count_; ++index) DRIVER(cuMemUnmap, start_ + index * chunk_size_, chunk_size_);
    DRIVER(cuMemAddressFree, start_, count_ * chunk_size_);
#undef DRIVER
  }

  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(start_); }
  [[nodiscard]] std::size_t chunk_size() const { return chunk_size_; }

 private:
  /// The driver is looked up, so that the program starts where there is none.
  template <class Function>
  static void call(const char* name, auto... arguments) {
    void* const function = ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), name);
    const CUresult code =
        function != nullptr ? reinterpret_cast<Function*>(function)(arguments...) : CUDA_ERROR_NOT_FOUND;
    if (code != CUDA_SUCCESS) throw std::runtime_error(std::string(name) + " gave error " + std::to_string(code));
  }

  std::size_t count_;
  std::size_t chunk_size_ = 0;
  CUdeviceptr start_ = 0;
};

}  // namespace hetcomm::test
