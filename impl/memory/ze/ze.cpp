// The memory kind "ze": Level Zero, which drives Intel's GPUs.
#include <array>
#include <map>

#include "memory/ze/ze_device.hpp"
#include "os/module.hpp"

namespace hetcomm::detail::ze {
namespace {

/// For the calls that are asked first for a count, and then for the items.
template <class Item>
std::vector<Item> list_by(auto ask) {
  std::uint32_t count = 0;
  check(ask(&count, nullptr), "list its devices");
  std::vector<Item> items(count);
  check(ask(&count, items.data()), "list its devices");
  items.resize(count);
  return items;
}

std::string line_of(ze_device_handle_t device) {
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  check(::zeDeviceGetProperties(device, &properties), "describe a device");
  const char* const type = properties.type == ZE_DEVICE_TYPE_GPU   ? "gpu"
                           : properties.type == ZE_DEVICE_TYPE_CPU ? "cpu"
                                                                   : "accelerator";
  return std::string(properties.name) + " (" + type + ")";
}

std::vector<Installed> find_installed() {
  std::vector<Installed> found;
  if (::zeInit(0) == ZE_RESULT_SUCCESS) {
    for (ze_driver_handle_t driver : list_by<ze_driver_handle_t>(::zeDriverGet)) {
      const auto ask = [&](std::uint32_t* count, ze_device_handle_t* all) { return ::zeDeviceGet(driver, count, all); };
      for (ze_device_handle_t device : list_by<ze_device_handle_t>(ask))
        found.push_back({driver, device, line_of(device)});
    }
  }
  if (found.empty()) {
    throw Error(Status::unsupported,
                "ze memory is not available: there is no Level Zero device; it needs an Intel GPU, its driver "
                "libze-intel-gpu1, and access to /dev/dri");
  }
  return found;
}

std::vector<std::string> list_devices() {
  std::vector<std::string> lines;
  for (const Installed& one : installed()) lines.push_back(one.line);
  return lines;
}

/// For `Buffer::allocate`. Never destroyed: the driver may have ended before this would be.
ze_context_handle_t own_context(ze_driver_handle_t driver) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<ze_driver_handle_t, ze_context_handle_t>;
  const std::scoped_lock lock(mutex);
  ze_context_handle_t& context = (*contexts)[driver];
  const ze_context_desc_t wanted{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  if (context == nullptr) check(::zeContextCreate(driver, &wanted, &context), "create a context");
  return context;
}

std::shared_ptr<Region> allocate(std::size_t size, unsigned index) {
  const Installed& chosen = installed().at(index);
  return ZeDevice::in(own_context(chosen.driver), chosen.device)->allocate(size);
}

std::shared_ptr<Region> from_native(const Native& native) {
  installed();
  auto* const context = static_cast<ze_context_handle_t>(native.context);
  auto* device = static_cast<ze_device_handle_t>(native.device);
  if (context == nullptr || (native.memory == nullptr && device == nullptr)) {
    throw Error(Status::invalid_argument, "that Level Zero context or device is null");
  }
  if (native.memory == nullptr) return ZeDevice::in(context, device)->allocate(native.size);

  ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  check(::zeMemGetAllocProperties(context, native.memory, &properties, &device), "examine a pointer");
  if (properties.type == ZE_MEMORY_TYPE_UNKNOWN) {
    throw Error(Status::invalid_argument,
                "that pointer is not memory of that Level Zero context; for host memory, use Buffer::wrap");
  }
  auto* const start = static_cast<std::byte*>(native.memory);
  const std::span<std::byte> whole = allocation_of(context, start);
  if (whole.empty() || native.size > static_cast<std::size_t>(whole.data() + whole.size() - start)) {
    throw Error(Status::invalid_argument,
                std::to_string(native.size) + " bytes reach past the end of the Level Zero memory at that pointer");
  }
  // Shared memory that belongs to no device is the CPU's to copy, as host memory is.
  if (properties.type == ZE_MEMORY_TYPE_HOST || device == nullptr) return std::make_shared<Region>(start, native.size);
  return std::make_shared<ZeRegion>(start, native.size, ZeDevice::in(context, device), nullptr,
                                    properties.type == ZE_MEMORY_TYPE_DEVICE);
}

constexpr std::array<MemoryKind, 1> kinds{{{"ze", list_devices, allocate, from_native}}};

}  // namespace

const std::vector<Installed>& installed() {
  static const auto* const all = new std::vector(find_installed());
  return *all;
}

}  // namespace hetcomm::detail::ze

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::ze::kinds);
