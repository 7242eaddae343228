#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include "memory/device.hpp"

namespace hetcomm::detail::opencl {

template <auto release>
struct Releaser {
  void operator()(auto* handle) const noexcept { release(handle); }
};
template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

using Context = Owned<cl_context, ::clReleaseContext>;
using Queue = Owned<cl_command_queue, ::clReleaseCommandQueue>;
using Event = Owned<cl_event, ::clReleaseEvent>;
using BufferObject = Owned<cl_mem, ::clReleaseMemObject>;

/// Throws Error as "OpenCL cannot <action>: <cause>".
void check(cl_int code, const std::string& action);

/// Without waiting.
CopyState state_of(cl_event event) noexcept;
CopyState wait_for(cl_event event) noexcept;

/// See `wrap_opencl_queue`.
std::shared_ptr<UserStream> wrap_queue(void* queue);

/// No command copies between a buffer object and shared virtual memory, so each counts as a device of its own.
enum class Storage : std::uint8_t { buffer, svm };

class OpenClDevice final : public Device {
 public:
  /// The one object for these, while anything uses it. A null `device` is the context's first. Throws Error.
  static std::shared_ptr<OpenClDevice> in(cl_context context, cl_device_id device, Storage storage);

  OpenClDevice(cl_context context, cl_device_id device, Storage storage);

  [[nodiscard]] cl_context context() const noexcept { return context_.get(); }
  [[nodiscard]] cl_device_id id() const noexcept { return id_; }
  /// Throws Error.
  [[nodiscard]] Queue make_queue() const;

  std::unique_ptr<CopyQueue> open_queue(Direction direction) override;
  [[nodiscard]] bool reaches(const Device& other) const noexcept override;
  std::shared_ptr<Region> allocate_pinned(std::size_t size) override;

 private:
  [[nodiscard]] const void* pinning_domain() const noexcept override { return context(); }
  std::shared_ptr<const void> pin_bytes(std::span<std::byte> bytes) noexcept override;

  Context context_;
  cl_device_id id_;
  Storage storage_;
  Queue copies_;  // One for all: two queues that change one buffer object at once are undefined.
};

}  // namespace hetcomm::detail::opencl
