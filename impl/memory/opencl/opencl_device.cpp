#include "memory/opencl/opencl_device.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <vector>

namespace hetcomm::detail::opencl {
namespace {

class OpenClQueue final : public CopyQueue {
 public:
  OpenClQueue(Queue queue, Storage storage) noexcept : queue_(std::move(queue)), storage_(storage) {}

  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    cl_event event = nullptr;
    if (enqueue(to, from, &event) != CL_SUCCESS) return false;
    events_[slot].reset(event);
    // Asking an event for its status does not send the command to the device.
    if (::clFlush(queue_.get()) == CL_SUCCESS) return true;
    wait(slot);
    return false;
  }

  CopyState test(std::size_t slot) noexcept override {
    const CopyState state = state_of(events_[slot].get());
    if (state != CopyState::running) events_[slot].reset();
    return state;
  }

  CopyState wait(std::size_t slot) noexcept override { return wait_for(std::exchange(events_[slot], nullptr).get()); }

 private:
  static cl_mem object_of(const Block& block) noexcept {
    return static_cast<cl_mem>(Internals::region(block)->native().memory);
  }

  cl_int enqueue(const Block& to, const Block& from, cl_event* event) const noexcept {
    cl_command_queue queue = queue_.get();
    const std::size_t size = to.size();
    if (storage_ == Storage::svm) {
      return ::clEnqueueSVMMemcpy(queue, CL_FALSE, Internals::address(to), Internals::address(from), size, 0, nullptr,
                                  event);
    }
    if (!Internals::on_device(to)) {
      return ::clEnqueueReadBuffer(queue, object_of(from), CL_FALSE, offset_of(from), size, Internals::address(to), 0,
                                   nullptr, event);
    }
    if (!Internals::on_device(from)) {
      return ::clEnqueueWriteBuffer(queue, object_of(to), CL_FALSE, offset_of(to), size, Internals::address(from), 0,
                                    nullptr, event);
    }
    return ::clEnqueueCopyBuffer(queue, object_of(from), object_of(to), offset_of(from), offset_of(to), size, 0,
                                 nullptr, event);
  }

  Queue queue_;
  Storage storage_;
  std::array<Event, slots> events_;
};

/// OpenCL has no call to pin memory, but runtimes do pin a buffer object that is in host memory.
class PinnedRegion final : public Region {
 public:
  PinnedRegion(void* mapped, std::size_t size, Queue queue, BufferObject object) noexcept
      : Region(mapped, size, nullptr, Lifetime::owned), queue_(std::move(queue)), object_(std::move(object)) {}
  ~PinnedRegion() override {
    ::clEnqueueUnmapMemObject(queue_.get(), object_.get(), address(), 0, nullptr, nullptr);
    ::clFinish(queue_.get());
  }

 private:
  Queue queue_;
  BufferObject object_;
};

std::vector<cl_device_id> devices_of(cl_context context) {
  std::size_t size = 0;
  if (context == nullptr || ::clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &size) != CL_SUCCESS) {
    throw Error(Status::invalid_argument, "that is not an OpenCL context, or not a buffer object of one");
  }
  std::vector<cl_device_id> devices(size / sizeof(cl_device_id));
  check(::clGetContextInfo(context, CL_CONTEXT_DEVICES, size, devices.data(), nullptr), "list a context's devices");
  return devices;
}

}  // namespace

void check(cl_int code, const std::string& action) {
  if (code == CL_SUCCESS) return;
  const bool exhausted = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
                         code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  throw Error(Status::failed, "OpenCL cannot " + action + ": " + (exhausted ? "out of memory, " : "") + "error " +
                                  std::to_string(code));
}

CopyState state_of(cl_event event) noexcept {
  cl_int status = CL_QUEUED;
  const cl_int code = ::clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  // Only a wait is a synchronisation point, after which other queues are sure to see the bytes. It returns at once.
  return code == CL_SUCCESS && status > CL_COMPLETE ? CopyState::running : wait_for(event);
}

CopyState wait_for(cl_event event) noexcept {
  return ::clWaitForEvents(1, &event) == CL_SUCCESS ? CopyState::done : CopyState::failed;
}

std::shared_ptr<OpenClDevice> OpenClDevice::in(cl_context context, cl_device_id device, Storage storage) {
  const std::vector<cl_device_id> devices = devices_of(context);
  if (device == nullptr) device = devices.at(0);
  if (std::ranges::count(devices, device) == 0) {
    throw Error(Status::invalid_argument, "that OpenCL device is not in the memory's context");
  }
  static std::mutex mutex;
  static auto* const known = new std::map<std::tuple<cl_context, cl_device_id, Storage>, std::weak_ptr<OpenClDevice>>;
  const std::scoped_lock lock(mutex);
  std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<OpenClDevice>& entry = (*known)[{context, device, storage}];
  std::shared_ptr<OpenClDevice> found = entry.lock();
  if (!found) entry = found = std::make_shared<OpenClDevice>(context, device, storage);
  return found;
}

OpenClDevice::OpenClDevice(cl_context context, cl_device_id device, Storage storage)
    : Device("opencl"), id_(device), storage_(storage) {
  cl_device_svm_capabilities svm = 0;
  if (storage == Storage::svm &&
      (::clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr) != CL_SUCCESS || svm == 0)) {
    throw Error(Status::unsupported, "that OpenCL device has no shared virtual memory; use a buffer object");
  }
  check(::clRetainContext(context), "retain a context");
  context_.reset(context);
  copies_ = make_queue();
}

Queue OpenClDevice::make_queue() const {
  cl_int code = CL_SUCCESS;
  // Its successor is missing from OpenCL 1.2, which is what FPGA runtimes offer.
  Queue queue(::clCreateCommandQueue(context(), id_, 0, &code));
  check(code, "create a command queue");
  return queue;
}

std::unique_ptr<CopyQueue> OpenClDevice::open_queue(Direction /*direction*/) {
  check(::clRetainCommandQueue(copies_.get()), "retain a command queue");
  return std::make_unique<OpenClQueue>(Queue(copies_.get()), storage_);
}

bool OpenClDevice::reaches(const Device& other) const noexcept {
  if (other.runtime() != runtime()) return false;
  const auto& theirs = static_cast<const OpenClDevice&>(other);
  return theirs.context() == context() && theirs.storage_ == storage_;
}

std::shared_ptr<Region> OpenClDevice::allocate_pinned(std::size_t size) {
  // A runtime on the CPU has nothing to pin. It would take the memory from the application's heap, where such large
  // aligned blocks, coming and going with their endpoints, leave holes that are never given back.
  cl_device_type type = 0;
  check(::clGetDeviceInfo(id_, CL_DEVICE_TYPE, sizeof type, &type, nullptr), "describe a device");
  if ((type & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU) return allocate_shareable(size);
  cl_int code = CL_SUCCESS;
  BufferObject object(::clCreateBuffer(context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, nullptr, &code));
  if (code != CL_SUCCESS) return allocate_shareable(size);
  Queue queue = make_queue();
  void* const mapped = ::clEnqueueMapBuffer(queue.get(), object.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0,
                                            nullptr, nullptr, &code);
  check(code, "pin " + std::to_string(size) + " bytes of host memory");
  std::fill_n(static_cast<std::byte*>(mapped), size, std::byte{0});  // Its page faults belong here, not in a transfer.
  return std::make_shared<PinnedRegion>(mapped, size, std::move(queue), std::move(object));
}

// The drivers of AMD's and Intel's GPUs use the host's pages for such an object, pinned. Others keep a copy on the
// device, which gains nothing.
std::shared_ptr<const void> OpenClDevice::pin_bytes(std::span<std::byte> bytes) noexcept try {
  constexpr cl_uint amd = 0x1002;
  constexpr cl_uint intel = 0x8086;
  cl_uint vendor = 0;
  cl_device_type type = 0;
  ::clGetDeviceInfo(id_, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, nullptr);
  ::clGetDeviceInfo(id_, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  if ((type & CL_DEVICE_TYPE_GPU) == 0 || (vendor != amd && vendor != intel)) return nullptr;
  cl_int code = CL_SUCCESS;
  BufferObject object(
      ::clCreateBuffer(context(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes.size(), bytes.data(), &code));
  if (code != CL_SUCCESS) return nullptr;
  Queue queue = make_queue();
  // The bytes may be in use, and with any other flag a driver that had made a copy would write it back over them.
  void* const mapped = ::clEnqueueMapBuffer(queue.get(), object.get(), CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0,
                                            bytes.size(), 0, nullptr, nullptr, &code);
  if (code != CL_SUCCESS) return nullptr;
  return std::make_shared<PinnedRegion>(mapped, bytes.size(), std::move(queue), std::move(object));
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace hetcomm::detail::opencl
