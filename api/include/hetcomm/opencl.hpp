// OpenCL memory in the application's own context. The library copies on a command queue of its own. OpenCL has no
// default queue, so finish the work on a block before its transfer starts, or give the request that work's queue.
//
// An endpoint keeps pinned memory for each context that it has used until it closes, so use the same contexts again.
#pragma once

#include <CL/cl.h>

#include <cstddef>

#include <hetcomm/device.hpp>
#include <hetcomm/stream.hpp>

namespace hetcomm {

/// The whole of a buffer object, which is retained. Copies run on `device`; by default, the first of its context.
/// Throws Error.
[[nodiscard]] inline Buffer wrap_opencl(cl_mem memory, cl_device_id device = nullptr) {
  return detail::from_native("opencl", {.memory = memory, .device = device});
}

/// Shared virtual memory of any granularity, which must be unmapped during transfers and outlive them. Throws Error.
[[nodiscard]] inline Buffer wrap_opencl_svm(cl_context context, void* pointer, std::size_t size,
                                            cl_device_id device = nullptr) {
  if (pointer == nullptr) throw Error(Status::invalid_argument, "cannot wrap a null pointer");
  return detail::from_native("opencl-svm", {.memory = pointer, .size = size, .context = context, .device = device});
}

/// A new, zeroed buffer object. Throws Error.
[[nodiscard]] inline Buffer allocate_opencl(cl_context context, std::size_t size, cl_device_id device = nullptr) {
  return detail::from_native("opencl", {.size = size, .context = context, .device = device});
}

/// For `Request::order_with`. The queue is retained, and may be out of order. Throws Error.
[[nodiscard]] inline Stream wrap_opencl_queue(cl_command_queue queue) {
  return detail::from_native_stream("opencl", queue);
}

/// Where a block is. The handles are not retained, and last as long as its Buffer.
struct OpenClPlace {
  cl_context context = nullptr;
  cl_device_id device = nullptr;
  cl_mem memory = nullptr;  ///< Null for shared virtual memory, which has a `device_pointer`.
  std::size_t offset = 0;
};

/// Throws Error unless the block is in OpenCL memory.
[[nodiscard]] inline OpenClPlace opencl_place(Block block) {
  const detail::Native native = detail::to_native("opencl", block);
  return {static_cast<cl_context>(native.context), static_cast<cl_device_id>(native.device),
          device_pointer(block) == nullptr ? static_cast<cl_mem>(native.memory) : nullptr, native.offset};
}

}  // namespace hetcomm
