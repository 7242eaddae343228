// The stand-in's calls that only CUDA's runtime has.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <new>

#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"

using namespace hetcomm::simulator;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::snprintf(properties->name, sizeof properties->name, "Simulated GPU %c", 'A' + device);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pointer, std::size_t size, unsigned /*flags*/) {
  start_context();
  *pointer = std::memset(::operator new(size), 0xee, size);
  return cudaSuccess;
}

cudaError_t cudaDeviceFlushGPUDirectRDMAWrites(cudaFlushGPUDirectRDMAWritesTarget /*target*/,
                                               cudaFlushGPUDirectRDMAWritesScope /*scope*/) {
  return cudaErrorNotSupported;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  start_context();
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
