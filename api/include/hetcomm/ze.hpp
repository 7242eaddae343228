// Level Zero memory in the application's own context, which must outlive the Buffers and the endpoints that have used
// them. Level Zero has no default queue, so finish the work on a block before its transfer starts.
#pragma once

#include <level_zero/ze_api.h>

#include <cstddef>

#include <hetcomm/device.hpp>

namespace hetcomm {

/// Device, shared or host memory, which must outlive the Buffer and its copies. Another process can open device memory
/// that was allocated for export as a dma-buf. Throws Error.
[[nodiscard]] inline Buffer wrap_ze(ze_context_handle_t context, void* pointer, std::size_t size) {
  if (pointer == nullptr) throw Error(Status::invalid_argument, "cannot wrap a null pointer");
  return detail::from_native("ze", {.memory = pointer, .size = size, .context = context});
}

/// New, zeroed device memory. Throws Error.
[[nodiscard]] inline Buffer allocate_ze(ze_context_handle_t context, ze_device_handle_t device, std::size_t size) {
  return detail::from_native("ze", {.size = size, .context = context, .device = device});
}

/// Where a block is. Its address is `device_pointer(block)`.
struct ZePlace {
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
};

/// Throws Error unless the block is in Level Zero's device or shared memory.
[[nodiscard]] inline ZePlace ze_place(Block block) {
  const detail::Native native = detail::to_native("ze", block);
  return {static_cast<ze_context_handle_t>(native.context), static_cast<ze_device_handle_t>(native.device)};
}

}  // namespace hetcomm
