// The application's streams and queues, with which a request can be ordered. See docs/reference/memory.md.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include <hetcomm/result.hpp>

namespace hetcomm {

namespace detail {
class UserStream;
struct Internals;
}  // namespace detail

/// Names a CUDA or HIP stream, or an OpenCL or SYCL queue, for `Request::order_with`. Any number of requests may use
/// it.
class Stream {
 public:
  /// No stream at all: a request that is given this waits for no device work, not even the default stream's.
  Stream() noexcept = default;

 private:
  friend struct detail::Internals;
  explicit Stream(std::shared_ptr<detail::UserStream> stream) noexcept : stream_(std::move(stream)) {}

  std::shared_ptr<detail::UserStream> stream_;
};

/// A `cudaStream_t` or `hipStream_t` of the thread's current device; null is its default stream. The stream must
/// outlive the starts of its requests. Both throw Error.
[[nodiscard]] HETCOMM_API Stream wrap_cuda_stream(void* stream);
[[nodiscard]] HETCOMM_API Stream wrap_hip_stream(void* stream);

namespace detail {
/// `stream` is in the terms of that kind's runtime. Throws Error.
HETCOMM_API Stream from_native_stream(std::string_view kind, void* stream);
}  // namespace detail

}  // namespace hetcomm
