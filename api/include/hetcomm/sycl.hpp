// SYCL unified shared memory. The queue that a Buffer was made with is its default stream: a transfer waits for what
// that has been given. Use the SYCL runtime that the library's module was built with.
#pragma once

#include <cstddef>
#include <sycl/sycl.hpp>

#include <hetcomm/device.hpp>
#include <hetcomm/stream.hpp>

namespace hetcomm {

/// Device, shared or host USM of the queue's context, which must outlive the Buffer and its copies. Throws Error.
[[nodiscard]] inline Buffer wrap_sycl(sycl::queue queue, void* pointer, std::size_t size) {
  if (pointer == nullptr) throw Error(Status::invalid_argument, "cannot wrap a null pointer");
  return detail::from_native("sycl", {.memory = pointer, .size = size, .context = &queue});
}

/// New, zeroed device USM. Throws Error.
[[nodiscard]] inline Buffer allocate_sycl(sycl::queue queue, std::size_t size) {
  return detail::from_native("sycl", {.size = size, .context = &queue});
}

/// For `Request::order_with`. The queue may be out of order. Throws Error.
/// A host task holds the queue. To hold several at once, set SYCL_QUEUE_THREAD_POOL_SIZE to their number.
[[nodiscard]] inline Stream wrap_sycl_queue(sycl::queue queue) { return detail::from_native_stream("sycl", &queue); }

/// The queue that the block's Buffer was made with. Throws Error unless the block is in SYCL memory.
[[nodiscard]] inline sycl::queue sycl_queue(Block block) {
  return *static_cast<const sycl::queue*>(detail::to_native("sycl", block).context);
}

}  // namespace hetcomm
