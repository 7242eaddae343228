// The stand-in's calls of CUDA's driver, for which it is also found as libcuda.so.1. A context is its device's number
// plus one.
#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <map>
#include <memory>

#include "os/fd.hpp"
#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"

namespace {

using namespace hetcomm::simulator;
using hetcomm::os::Fd;
using Type = Allocation::Type;

constexpr std::size_t granularity = std::size_t{2} << 20;
constexpr auto dma_buf_supported = 124;

/// What cuMemCreate makes.
struct Physical {
  ~Physical() {
    if (is_own) refund(size);
  }

  Fd file;
  std::size_t size = 0;
  int device = 0;
  bool is_own = false;
  bool is_exportable = false;
};
/// A handle is the address of one of these.
using Reference = std::shared_ptr<Physical>;

struct Mappings {
  std::mutex mutex;
  std::map<CUdeviceptr, Reference> by_start;
};

Mappings& mappings() {
  static auto* const instance = new Mappings;
  return *instance;
}

/// Null if nothing is mapped there.
std::pair<CUdeviceptr, Reference> mapping_at(CUdeviceptr pointer) {
  const std::scoped_lock lock(mappings().mutex);
  auto next = mappings().by_start.upper_bound(pointer);
  if (next == mappings().by_start.begin()) return {};
  --next;
  if (pointer - next->first >= next->second->size) return {};
  return *next;
}

std::optional<Allocation> find_at(CUdeviceptr pointer) {
  const auto found = find(reinterpret_cast<void*>(pointer));
  return found && found->type == Type::reserved && !mapping_at(pointer).second ? std::nullopt : found;
}

std::byte* backing_of(CUdeviceptr pointer, std::size_t size) {
  const auto range = find(reinterpret_cast<void*>(pointer));
  const std::size_t offset = range ? pointer - reinterpret_cast<CUdeviceptr>(range->bytes.data()) : 0;
  if (!range || range->type != Type::reserved || size > range->bytes.size() - offset)
    misuse("that range is not reserved");
  return range->backing + offset;
}

CUresult hand_out(CUmemGenericAllocationHandle* handle, Reference memory) {
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(new Reference(std::move(memory)));
  return CUDA_SUCCESS;
}

const Reference& memory_of(CUmemGenericAllocationHandle handle) { return *reinterpret_cast<Reference*>(handle); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(std::intptr_t{current_device()} + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_device() = static_cast<int>(reinterpret_cast<std::intptr_t>(context) - 1);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

// Device 0 claims GPUDirect by nvidia-peermem alone, and device 1 by dma-buf alone. No adapter can register either's
// memory: as on a host whose kernel lacks the modules.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int offered = device == 0 ? CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED : dma_buf_supported;
  *value = int{attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED ||
               (attribute == offered && !is_jetson())};
  return CUDA_SUCCESS;
}

// Of a reserved range, it tells only of the one allocation that is mapped there.
CUresult cuMemGetAddressRange(CUdeviceptr* base, std::size_t* size, CUdeviceptr pointer) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const auto found = find_at(pointer);
  if (!found) return CUDA_ERROR_NOT_FOUND;
  const auto [start, mapped] = mapping_at(pointer);
  *base = mapped ? start : reinterpret_cast<CUdeviceptr>(found->bytes.data());
  *size = mapped ? mapped->size : found->bytes.size();
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values, CUdeviceptr pointer) {
  const auto found = find_at(pointer);
  for (unsigned index = 0; index < count; ++index) {
    int& value = *static_cast<int*>(values[index]);
    if (names[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      value = !found ? 0 : found->type == Type::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    } else if (names[index] == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
      value = int{found && found->type == Type::managed};
    } else if (names[index] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      value = found ? found->device : CU_DEVICE_INVALID;
    } else {
      misuse("the stand-in lacks that attribute");
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* /*value*/, CUpointer_attribute /*attribute*/, CUdeviceptr pointer) {
  const auto found = find_at(pointer);
  return !found ? CUDA_ERROR_INVALID_VALUE : found->type == Type::reserved ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr pointer, std::size_t size, CUmemRangeHandleType type,
                                       unsigned long long /*flags*/) {
  const auto found = find_at(pointer);
  const auto page = static_cast<std::size_t>(::getpagesize());
  if (!found || type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || pointer % page != 0 || size % page != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (found->device != 1) misuse("a dma-buf was asked of a device that has none");
  *static_cast<int*>(handle) = ::memfd_create("no-dma-buf", MFD_CLOEXEC);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr pointer, cuuint32_t value, unsigned flags) {
  void* const counter = as_host_address(reinterpret_cast<void*>(pointer));
  if (reinterpret_cast<CUdeviceptr>(counter) == pointer) misuse("a stream was to wait on an address of the CPU's");
  if (flags != CU_STREAM_WAIT_VALUE_GEQ) misuse("the stand-in waits only until a value is reached");
  enqueue_wait(stream, static_cast<const std::uint64_t*>(counter), value);
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(std::size_t* unit, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *unit = granularity;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* properties,
                     unsigned long long /*flags*/) {
  if (size % granularity != 0) return CUDA_ERROR_INVALID_VALUE;
  if (properties->allocFlags.gpuDirectRDMACapable != 0) return CUDA_ERROR_INVALID_DEVICE;
  if (!charge(size)) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto memory = std::make_shared<Physical>();
  memory->file = Fd(::memfd_create("simulated-device", MFD_CLOEXEC));
  memory->size = size;
  memory->device = properties->location.id;
  memory->is_own = true;
  memory->is_exportable = properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const bool is_made =
      ::ftruncate(memory->file.get(), static_cast<off_t>(size)) == 0 && ::write(memory->file.get(), "\xee", 1) == 1;
  return is_made ? hand_out(handle, memory) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  const Reference memory = mapping_at(reinterpret_cast<CUdeviceptr>(pointer)).second;
  return memory ? hand_out(handle, memory) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  delete &memory_of(handle);
  return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long /*flags*/) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || !memory_of(handle)->is_exportable) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const int copy = *static_cast<int*>(file) = ::fcntl(memory_of(handle)->file.get(), F_DUPFD_CLOEXEC, 0);
  return copy >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file,
                                        CUmemAllocationHandleType /*type*/) {
  const auto memory = std::make_shared<Physical>();
  memory->file = Fd(::fcntl(static_cast<int>(reinterpret_cast<std::intptr_t>(file)), F_DUPFD_CLOEXEC, 0));
  struct stat status{};
  if (::fstat(memory->file.get(), &status) != 0) return CUDA_ERROR_OPERATING_SYSTEM;
  memory->size = static_cast<std::size_t>(status.st_size);
  memory->device = std::max(current_device(), 0);
  return hand_out(handle, memory);
}

CUresult cuMemAddressReserve(CUdeviceptr* start, std::size_t size, std::size_t /*alignment*/, CUdeviceptr /*hint*/,
                             unsigned long long /*flags*/) {
  if (size == 0 || size % granularity != 0 || size > std::size_t{1} << 40) return CUDA_ERROR_INVALID_VALUE;
  *start = reinterpret_cast<CUdeviceptr>(reserve(size));
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr start, std::size_t size) {
  for (std::size_t at = 0; at < size; at += granularity) {
    if (mapping_at(start + at).second) misuse("addresses were freed while memory was mapped there");
  }
  release(reinterpret_cast<void*>(start), Type::reserved);
  return CUDA_SUCCESS;
}

// A copy faults until cuMemSetAccess has been called.
CUresult cuMemMap(CUdeviceptr start, std::size_t size, std::size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long /*flags*/) {
  const Reference& memory = memory_of(handle);
  if (offset != 0 || size != memory->size) return CUDA_ERROR_NOT_SUPPORTED;
  if (::mmap(backing_of(start, size), size, PROT_NONE, MAP_SHARED | MAP_FIXED, memory->file.get(), 0) == MAP_FAILED) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  assign(reinterpret_cast<void*>(start), memory->device);
  const std::scoped_lock lock(mappings().mutex);
  mappings().by_start[start] = memory;
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr start, std::size_t size) {
  ::mprotect(backing_of(start, size), size, PROT_NONE);
  const std::scoped_lock lock(mappings().mutex);
  const auto node = mappings().by_start.extract(start);
  if (!node || node.mapped()->size != size) misuse("the stand-in unmaps one whole allocation at a time");
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr start, std::size_t size, const CUmemAccessDesc* /*access*/, std::size_t /*count*/) {
  return ::mprotect(backing_of(start, size), size, PROT_READ | PROT_WRITE) == 0 ? CUDA_SUCCESS
                                                                                : CUDA_ERROR_INVALID_VALUE;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
