// The two kinds of OpenCL memory: buffer objects, and shared virtual memory.
#include <array>
#include <cstring>
#include <vector>

#include "memory/opencl/opencl_device.hpp"
#include "os/module.hpp"

namespace hetcomm::detail::opencl {
namespace {

template <class Handle>
std::string text_of(cl_int (*ask)(Handle, cl_uint, std::size_t, void*, std::size_t*), Handle handle, cl_uint what) {
  std::size_t size = 0;
  check(ask(handle, what, 0, nullptr, &size), "name a device");
  std::string text(size, '\0');
  check(ask(handle, what, size, text.data(), nullptr), "name a device");
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::string type_of(cl_device_id device) {
  cl_device_type type = 0;
  check(::clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr), "describe a device");
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "cpu";
  return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? "accelerator" : "custom";
}

struct Installed {
  cl_platform_id platform;
  cl_device_id device;
  std::string line;
  Context context{};  ///< For `Buffer::allocate`, once that has been called.
};

std::vector<Installed> find_installed() {
  cl_uint count = 0;
  // With none, the loader's answer is an error.
  if (::clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS) count = 0;
  std::vector<cl_platform_id> platforms(count);
  if (count != 0) check(::clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");

  std::vector<Installed> found;
  for (cl_platform_id platform : platforms) {
    if (::clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    std::vector<cl_device_id> devices(count);
    check(::clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr), "list its devices");
    for (cl_device_id device : devices) {
      found.push_back({platform, device,
                       text_of(::clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ": " +
                           text_of(::clGetDeviceInfo, device, CL_DEVICE_NAME) + " (" + type_of(device) + ")"});
    }
  }
  if (found.empty()) {
    throw Error(Status::unsupported, std::string("opencl memory is not available: there is no OpenCL ") +
                                         (platforms.empty() ? "platform" : "device") +
                                         "; install the device's driver, or pocl-opencl-icd for the CPU");
  }
  return found;
}

/// Never destroyed: a runtime may have ended before this would be.
std::vector<Installed>& installed() {
  static auto* const all = new std::vector(find_installed());
  return *all;
}

std::vector<std::string> list_devices() {
  std::vector<std::string> lines;
  for (const Installed& one : installed()) lines.push_back(one.line);
  return lines;
}

cl_context own_context(unsigned index) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Installed& chosen = installed().at(index);
  if (!chosen.context) {
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          reinterpret_cast<cl_context_properties>(chosen.platform), 0};
    cl_int code = CL_SUCCESS;
    chosen.context.reset(::clCreateContext(properties.data(), 1, &chosen.device, nullptr, nullptr, &code));
    check(code, "create a context on " + chosen.line);
  }
  return chosen.context.get();
}

class OpenClRegion final : public Region {
 public:
  /// `memory` is the handle or the pointer, which `owner` keeps, if anything does.
  OpenClRegion(void* address, std::size_t size, const std::shared_ptr<OpenClDevice>& device, void* memory,
               std::shared_ptr<void> owner) noexcept
      : Region(address, size, device, owner ? Lifetime::owned : Lifetime::borrowed),
        native_{.memory = memory, .context = device->context(), .device = device->id()},
        owner_(std::move(owner)) {}

  [[nodiscard]] Native native() const noexcept override { return native_; }

 private:
  Native native_;
  std::shared_ptr<void> owner_;
};

template <class Value>
Value ask_about(cl_mem object, cl_mem_info what) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
  if (::clGetMemObjectInfo(object, what, sizeof(Value), &value, nullptr) != CL_SUCCESS) {
    throw Error(Status::invalid_argument, "that is not an OpenCL memory object");
  }
  return value;
}

std::string allocating(std::size_t size) { return "allocate " + std::to_string(size) + " bytes"; }

constexpr cl_uchar zero = 0;

std::shared_ptr<Region> buffer_from(const Native& native) {
  auto* object = static_cast<cl_mem>(native.memory);
  const auto device = OpenClDevice::in(
      object != nullptr ? ask_about<cl_context>(object, CL_MEM_CONTEXT) : static_cast<cl_context>(native.context),
      static_cast<cl_device_id>(native.device), Storage::buffer);
  std::size_t size = native.size;
  BufferObject owner;
  if (object != nullptr) {
    if (ask_about<cl_mem_object_type>(object, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER ||
        (ask_about<cl_mem_flags>(object, CL_MEM_FLAGS) & CL_MEM_HOST_NO_ACCESS) != 0) {
      throw Error(Status::invalid_argument, "only a buffer object, made without CL_MEM_HOST_NO_ACCESS, can be wrapped");
    }
    size = ask_about<std::size_t>(object, CL_MEM_SIZE);
    check(::clRetainMemObject(object), "retain a buffer object");
    owner.reset(object);
  } else {
    const std::size_t whole = std::max<std::size_t>(size, 1);
    cl_int code = CL_SUCCESS;
    owner.reset(object = ::clCreateBuffer(device->context(), CL_MEM_READ_WRITE, whole, nullptr, &code));
    check(code, allocating(size));
    // A runtime may put off the allocation until its first use, so this is also where exhaustion shows.
    const Queue queue = device->make_queue();
    check(::clEnqueueFillBuffer(queue.get(), object, &zero, 1, 0, whole, 0, nullptr, nullptr), allocating(size));
    check(::clFinish(queue.get()), allocating(size));
  }
  return std::make_shared<OpenClRegion>(Region::no_address(), size, device, object, std::move(owner));
}

std::shared_ptr<Region> svm_from(const Native& native) {
  const auto device =
      OpenClDevice::in(static_cast<cl_context>(native.context), static_cast<cl_device_id>(native.device), Storage::svm);
  void* pointer = native.memory;
  std::shared_ptr<void> owner;
  if (pointer == nullptr) {
    const std::size_t whole = std::max<std::size_t>(native.size, 1);
    pointer = ::clSVMAlloc(device->context(), CL_MEM_READ_WRITE, whole, 0);
    if (pointer == nullptr) check(CL_MEM_OBJECT_ALLOCATION_FAILURE, allocating(native.size));
    owner.reset(pointer, [device](void* owned) { ::clSVMFree(device->context(), owned); });
    const Queue queue = device->make_queue();
    check(::clEnqueueSVMMemFill(queue.get(), pointer, &zero, 1, whole, 0, nullptr, nullptr), allocating(native.size));
    check(::clFinish(queue.get()), allocating(native.size));
  }
  return std::make_shared<OpenClRegion>(pointer, native.size, device, pointer, std::move(owner));
}

template <auto from_native>
std::shared_ptr<Region> allocate(std::size_t size, unsigned index) {
  return from_native({.size = size, .context = own_context(index)});
}

constexpr std::array<MemoryKind, 2> kinds{{
    {"opencl", list_devices, allocate<buffer_from>, buffer_from, wrap_queue},
    {"opencl-svm", list_devices, allocate<svm_from>, svm_from},
}};

}  // namespace
}  // namespace hetcomm::detail::opencl

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::opencl::kinds);
