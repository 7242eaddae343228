// The stand-in's calls that only HIP has.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <list>

#include "tests/devices/simulator.hpp"
#include "tests/devices/stand_in.hpp"

using namespace hetcomm::simulator;

namespace {

struct Signals {
  std::mutex mutex;
  std::list<std::uint64_t> words;
};

Signals& signals() {
  static auto* const instance = new Signals;
  return *instance;
}

// HIP 6 renamed the field.
hipMemoryType& type_in(auto& attributes) {
  if constexpr (requires { attributes.type; }) {
    return attributes.type;
  } else {
    return attributes.memoryType;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

hipError_t hipDeviceGetName(char* name, int size, hipDevice_t device) {
  std::snprintf(name, static_cast<std::size_t>(size), "Simulated GPU %c", 'A' + device);
  return hipSuccess;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* base, std::size_t* size, hipDeviceptr_t pointer) {
  const auto found = find(pointer);
  if (!found) return hipErrorInvalidDevicePointer;
  *base = found->bytes.data();
  *size = found->bytes.size();
  return hipSuccess;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  const auto found = find(pointer);
  if (!found) return hipErrorInvalidValue;
  // As the older runtimes may.
  if (found->type == Allocation::Type::device && found->device != std::max(current_device(), 0)) {
    return hipErrorOutOfMemory;
  }
  *attributes = {};
  type_in(*attributes) = found->type == Allocation::Type::pinned ? hipMemoryTypeHost : hipMemoryTypeDevice;
  attributes->device = found->device;
  attributes->isManaged = found->type == Allocation::Type::managed ? 1 : 0;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int /*device*/) {
  *value = attribute == hipDeviceAttributeCanUseStreamWaitValue ? 1 : 0;
  return hipSuccess;
}

hipError_t hipExtMallocWithFlags(void** pointer, std::size_t size, unsigned flags) {
  if (flags != hipMallocSignalMemory || size != sizeof(std::uint64_t)) return hipErrorInvalidValue;
  const std::scoped_lock lock(signals().mutex);
  *pointer = &signals().words.emplace_back(1);
  return hipSuccess;
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void* pointer, std::uint64_t value, unsigned flags,
                                std::uint64_t mask) {
  const std::scoped_lock lock(signals().mutex);
  const bool is_signal = std::ranges::any_of(signals().words, [&](const auto& word) { return &word == pointer; });
  if (!is_signal || flags != hipStreamWaitValueGte || mask != UINT64_MAX) return hipErrorInvalidValue;
  enqueue_wait(stream, static_cast<const std::uint64_t*>(pointer), value);
  return hipSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
