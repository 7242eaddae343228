// The three kinds of memory of a GPU's runtime.
#include "memory/gpu/gpu_device.hpp"
#include "memory/gpu/gpu_streams.hpp"
#include "os/module.hpp"

namespace hetcomm::detail::gpu {
namespace {

// The driver carves smaller allocations out of a block of this size, and sharing one would share its neighbours.
constexpr std::size_t sharing_unit = std::size_t{2} << 20;

std::vector<std::string> list_devices() {
  std::vector<std::string> lines(count_devices());
  for (std::size_t index = 0; index < lines.size(); ++index) lines[index] = name_of(static_cast<int>(index)) + " (gpu)";
  return lines;
}

std::shared_ptr<void> allocate_managed(int device, std::size_t size, const std::string& action) {
  void* pointer = nullptr;
  check(GPU(MallocManaged)(&pointer, size, GPU(MemAttachGlobal)), action);
  return own(pointer, device, GPU(Free));
}

template <bool managed>
std::shared_ptr<Region> allocate(std::size_t size, unsigned index) {
  std::shared_ptr<GpuDevice> device = GpuDevice::at(static_cast<int>(index));
  const std::string action = "allocate " + std::to_string(size) + " bytes on device " + std::to_string(index);
  if (size > SIZE_MAX - sharing_unit) check(GPU(ErrorMemoryAllocation), action);
  std::size_t whole = std::max<std::size_t>(size, 1);
  if (!managed) whole = (whole + sharing_unit - 1) / sharing_unit * sharing_unit;

  const DeviceScope scope(device->index());
  check(scope.entered(), action);
  std::shared_ptr<void> allocation =
      managed ? allocate_managed(device->index(), whole, action) : device->allocate(whole, action);
  void* const pointer = allocation.get();
  const GPU(Stream_t) stream = device->stream(Direction::to_device);
  check(GPU(MemsetAsync)(pointer, 0, whole, stream), "clear new memory");
  check(GPU(StreamSynchronize)(stream), "clear new memory");
  return std::make_shared<GpuRegion>(std::span(static_cast<std::byte*>(pointer), size), std::move(device),
                                     std::move(allocation), !managed);
}

/// To the library this is host memory, as shareable as any. Devices may know it by another address.
class PinnedRegion final : public Region {
 public:
  PinnedRegion(std::span<std::byte> bytes, int device, std::shared_ptr<os::SharedMemory> shared) noexcept
      : Region(bytes.data(), bytes.size(), std::move(shared)) {
    const DeviceScope scope(device);
    if (!succeeded(scope.entered()) || !succeeded(GPU(HostGetDevicePointer)(&on_device_, bytes.data(), 0))) {
      on_device_ = nullptr;
    }
  }

  [[nodiscard]] std::byte* kernel_address() const noexcept override { return static_cast<std::byte*>(on_device_); }

 private:
  void* on_device_ = nullptr;
};

std::shared_ptr<Region> allocate_pinned(std::size_t size, unsigned index) {
  const auto device = static_cast<int>(index);
  std::shared_ptr<os::SharedMemory> memory = os::SharedMemory::create(size);
  GpuDevice::at(device)->pin(*memory);
  const std::span<std::byte> bytes = memory->bytes().first(size);
  if (locate(bytes.data()).type != Location::Type::pinned) {
    throw Error(Status::failed, GPU_RUNTIME " cannot pin " + std::to_string(size) + " bytes of host memory");
  }
  return std::make_shared<PinnedRegion>(bytes, device, std::move(memory));
}

std::shared_ptr<Region> wrap(const Native& native) {
  count_devices();
  const std::span bytes(static_cast<std::byte*>(native.memory), native.size);
  const Location location = locate(bytes.data());
  if (location.type == Location::Type::unknown) {
    throw Error(Status::invalid_argument, GPU_RUNTIME
                " does not know that pointer; device memory must be in its device's primary context, and for host "
                "memory, use Buffer::wrap");
  }
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  if (!bytes.empty() && (bytes.size() > UINTPTR_MAX - start || locate(&bytes.back()) != location)) {
    throw Error(Status::invalid_argument, std::to_string(bytes.size()) + " bytes reach past the end of the " GPU_RUNTIME
                                                                         " memory at that pointer");
  }
  if (location.type == Location::Type::pinned) return std::make_shared<PinnedRegion>(bytes, location.device, nullptr);
  return std::make_shared<GpuRegion>(bytes, GpuDevice::at(location.device), nullptr,
                                     location.type == Location::Type::device);
}

constexpr std::array<MemoryKind, 3> kinds{{
    {GPU_RUNTIME, list_devices, allocate<false>, wrap, wrap_stream},
    {GPU_RUNTIME "-pinned", list_devices, allocate_pinned},
    {GPU_RUNTIME "-managed", list_devices, allocate<true>},
}};

}  // namespace
}  // namespace hetcomm::detail::gpu

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::gpu::kinds);
