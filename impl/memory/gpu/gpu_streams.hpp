// The application's streams, and the library's place in them.
#pragma once

#include <memory>

#include "memory/ordering.hpp"

namespace hetcomm::detail::gpu {

/// The end of the work of that device's default stream, and of the streams that it waits for. Null if there is none.
/// Throws Error.
std::unique_ptr<Fence> default_stream_fence(int device);

/// See `wrap_cuda_stream`.
std::shared_ptr<UserStream> wrap_stream(void* stream);

}  // namespace hetcomm::detail::gpu
