// The stand-in's calls that only CUDA has. A context is its device's number plus one.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <string_view>

#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"

namespace {

using namespace hetcomm::simulator;

CUresult get_context(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(std::intptr_t{current_device()} + 1);
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  current_device() = static_cast<int>(reinterpret_cast<std::intptr_t>(context) - 1);
  return CUDA_SUCCESS;
}

CUresult get_range(CUdeviceptr* base, std::size_t* size, CUdeviceptr pointer) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const auto found = find(reinterpret_cast<void*>(pointer));
  if (!found) return CUDA_ERROR_NOT_FOUND;
  *base = reinterpret_cast<CUdeviceptr>(found->bytes.data());
  *size = found->bytes.size();
  return CUDA_SUCCESS;
}

CUresult set_attribute(const void* /*value*/, CUpointer_attribute /*attribute*/, CUdeviceptr pointer) {
  return find(reinterpret_cast<void*>(pointer)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  const std::string_view name = symbol;
  *function = nullptr;
  if (name == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(&get_context);
  if (name == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(&set_context);
  if (name == "cuMemGetAddressRange") *function = reinterpret_cast<void*>(&get_range);
  if (name == "cuPointerSetAttribute") *function = reinterpret_cast<void*>(&set_attribute);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::snprintf(properties->name, sizeof properties->name, "Simulated GPU %c", 'A' + device);
  return cudaSuccess;
}

// It claims GPUDirect, and no adapter can register its addresses: as on a host whose kernel lacks the module for that.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrGPUDirectRDMASupported ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceFlushGPUDirectRDMAWrites(cudaFlushGPUDirectRDMAWritesTarget /*target*/,
                                               cudaFlushGPUDirectRDMAWritesScope /*scope*/) {
  return cudaErrorNotSupported;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {.type = cudaMemoryTypeUnregistered};
  if (const auto found = find(pointer)) {
    attributes->device = found->device;
    attributes->type = found->type == Allocation::Type::pinned    ? cudaMemoryTypeHost
                       : found->type == Allocation::Type::managed ? cudaMemoryTypeManaged
                                                                  : cudaMemoryTypeDevice;
  }
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
