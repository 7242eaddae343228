#include "memory/ze/ze_device.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::ze {
namespace {

/// What a DeviceHandle holds. The allocation goes beside it, as a dma-buf: an IPC handle of Level Zero's has a
/// descriptor hidden in it, in a way that each driver chooses.
struct Handle {
  std::array<char, 8> runtime{"ze"};
  std::uint64_t allocation_size = 0;
  std::uint64_t offset = 0;

  static constexpr std::size_t wire_size = sizeof(DeviceHandle);
  void fields(auto& io) { io(runtime, allocation_size, offset); }
};

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { destroy(handle); }
};
template <class Pointer, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<destroy>>;

std::uint32_t group_that_copies(ze_device_handle_t device) {
  std::uint32_t count = 0;
  check(::zeDeviceGetCommandQueueGroupProperties(device, &count, nullptr), "list a device's engines");
  std::vector<ze_command_queue_group_properties_t> groups(count, {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
  check(::zeDeviceGetCommandQueueGroupProperties(device, &count, groups.data()), "list a device's engines");
  for (std::uint32_t index = 0; index < count; ++index) {
    if ((groups[index].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) != 0) return index;
  }
  throw Error(Status::unsupported, "that Level Zero device has no engine that copies");
}

/// An immediate command list, and an event for each slot.
class ZeQueue final : public CopyQueue {
 public:
  explicit ZeQueue(const ZeDevice& owner) {
    ze_device_handle_t device = owner.handle();
    const ze_event_pool_desc_t events{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                      slots};
    ze_event_pool_handle_t pool = nullptr;
    check(::zeEventPoolCreate(owner.context(), &events, 1, &device, &pool), "create events");
    pool_.reset(pool);
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      // With this scope, the device flushes its caches before it signals.
      const ze_event_desc_t one{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, slot, ZE_EVENT_SCOPE_FLAG_HOST,
                                ZE_EVENT_SCOPE_FLAG_HOST};
      ze_event_handle_t event = nullptr;
      check(::zeEventCreate(pool, &one, &event), "create an event");
      events_[slot].reset(event);
    }
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .ordinal = group_that_copies(device),
                                        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_command_list_handle_t list = nullptr;
    check(::zeCommandListCreateImmediate(owner.context(), device, &queue, &list), "create a command list");
    list_.reset(list);
  }

  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    return ::zeEventHostReset(events_[slot].get()) == ZE_RESULT_SUCCESS &&
           ::zeCommandListAppendMemoryCopy(list_.get(), Internals::address(to), Internals::address(from), to.size(),
                                           events_[slot].get(), 0, nullptr) == ZE_RESULT_SUCCESS;
  }
  CopyState test(std::size_t slot) noexcept override { return state_for(::zeEventQueryStatus(events_[slot].get())); }
  CopyState wait(std::size_t slot) noexcept override {
    return state_for(::zeEventHostSynchronize(events_[slot].get(), UINT64_MAX));
  }

  /// For a new queue. Throws Error.
  void clear(void* memory, std::size_t size) {
    constexpr std::uint8_t zero = 0;
    ze_event_handle_t event = events_.front().get();
    check(::zeCommandListAppendMemoryFill(list_.get(), memory, &zero, 1, size, event, 0, nullptr), "clear new memory");
    check(::zeEventHostSynchronize(event, UINT64_MAX), "clear new memory");
  }

 private:
  static CopyState state_for(ze_result_t code) noexcept {
    return code == ZE_RESULT_SUCCESS     ? CopyState::done
           : code == ZE_RESULT_NOT_READY ? CopyState::running
                                         : CopyState::failed;
  }

  Owned<ze_event_pool_handle_t, ::zeEventPoolDestroy> pool_;
  std::array<Owned<ze_event_handle_t, ::zeEventDestroy>, slots> events_;
  Owned<ze_command_list_handle_t, ::zeCommandListDestroy> list_;
};

class HostRegion final : public Region {
 public:
  HostRegion(std::shared_ptr<void> memory, std::size_t size) noexcept
      : Region(memory.get(), size, nullptr, Lifetime::owned), memory_(std::move(memory)) {}

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace

void check(ze_result_t code, const std::string& action) {
  if (code == ZE_RESULT_SUCCESS) return;
  const bool exhausted = code == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || code == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY ||
                         code == ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  std::array<char, 8> digits{};
  char* const end =
      std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<std::uint32_t>(code), 16).ptr;
  throw Error(Status::failed, "Level Zero cannot " + action + ": " + (exhausted ? "out of memory, " : "") + "error 0x" +
                                  std::string(digits.data(), end));
}

std::span<std::byte> allocation_of(ze_context_handle_t context, const void* pointer) noexcept {
  void* start = nullptr;
  std::size_t size = 0;
  if (::zeMemGetAddressRange(context, pointer, &start, &size) != ZE_RESULT_SUCCESS) return {};
  return {static_cast<std::byte*>(start), size};
}

std::shared_ptr<ZeDevice> ZeDevice::in(ze_context_handle_t context, ze_device_handle_t device) {
  static std::mutex mutex;
  static auto* const known = new std::map<std::pair<ze_context_handle_t, ze_device_handle_t>, std::weak_ptr<ZeDevice>>;
  const std::scoped_lock lock(mutex);
  std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ZeDevice>& entry = (*known)[{context, device}];
  std::shared_ptr<ZeDevice> found = entry.lock();
  if (!found) entry = found = std::make_shared<ZeDevice>(context, device);
  return found;
}

std::shared_ptr<void> ZeDevice::own(void* pointer) const {
  return {pointer, [context = context_](void* owned) { ::zeMemFree(context, owned); }};
}

std::shared_ptr<Region> ZeDevice::allocate(std::size_t size) {
  ze_device_external_memory_properties_t external{ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES};
  const bool exportable = ::zeDeviceGetExternalMemoryProperties(handle_, &external) == ZE_RESULT_SUCCESS &&
                          (external.memoryAllocationExportTypes & ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF) != 0;
  const ze_external_memory_export_desc_t for_export{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, nullptr,
                                                    ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
  const ze_device_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, exportable ? &for_export : nullptr};
  const std::size_t whole = std::max<std::size_t>(size, 1);
  void* pointer = nullptr;
  check(::zeMemAllocDevice(context_, &wanted, whole, 0, handle_, &pointer),
        "allocate " + std::to_string(size) + " bytes");
  std::shared_ptr<void> allocation = own(pointer);
  ZeQueue(*this).clear(pointer, whole);
  return std::make_shared<ZeRegion>(pointer, size, shared_from_this(), std::move(allocation), exportable);
}

std::unique_ptr<CopyQueue> ZeDevice::open_queue(Direction /*direction*/) { return std::make_unique<ZeQueue>(*this); }

std::shared_ptr<Region> ZeDevice::allocate_pinned(std::size_t size) {
  const ze_host_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* pointer = nullptr;
  if (::zeMemAllocHost(context_, &wanted, size, 0, &pointer) != ZE_RESULT_SUCCESS) return allocate_shareable(size);
  std::fill_n(static_cast<std::byte*>(pointer), size, std::byte{0});  // Takes its page faults now.
  return std::make_shared<HostRegion>(own(pointer), size);
}

ze_driver_handle_t ZeDevice::driver() const noexcept {
  const auto listed = std::ranges::find(installed(), handle_, &Installed::device);
  if (listed != installed().end()) return listed->driver;
  // A sub-device is not listed.
  return installed().front().driver == installed().back().driver ? installed().front().driver : nullptr;
}

// Level Zero itself cannot pin memory that it has not allocated. Intel's driver can.
std::shared_ptr<const void> ZeDevice::pin_bytes(std::span<std::byte> bytes) noexcept try {
  ze_driver_handle_t owner = driver();
  void* pin = nullptr;
  void* unpin = nullptr;
  if (owner == nullptr ||
      ::zeDriverGetExtensionFunctionAddress(owner, "zexDriverImportExternalPointer", &pin) != ZE_RESULT_SUCCESS ||
      ::zeDriverGetExtensionFunctionAddress(owner, "zexDriverReleaseImportedPointer", &unpin) != ZE_RESULT_SUCCESS ||
      reinterpret_cast<ze_result_t (*)(ze_driver_handle_t, void*, std::size_t)>(pin)(
          owner, bytes.data(), bytes.size()) != ZE_RESULT_SUCCESS) {
    return nullptr;
  }
  return {bytes.data(),
          [=](void* pinned) { reinterpret_cast<ze_result_t (*)(ze_driver_handle_t, void*)>(unpin)(owner, pinned); }};
} catch (const std::bad_alloc&) {
  return nullptr;
}

std::shared_ptr<Region> ZeDevice::import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                         std::size_t size) noexcept try {
  const auto theirs = decode<Handle>(handle);
  if (theirs.runtime != Handle().runtime || files.size() != 1) return nullptr;
  const off_t whole = ::lseek(files.front().get(), 0, SEEK_END);
  if (whole < 0 || theirs.allocation_size > static_cast<std::uint64_t>(whole) ||
      !is_inside(theirs.offset, size, theirs.allocation_size)) {
    return nullptr;
  }
  const ze_external_memory_import_fd_t file{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, nullptr,
                                            ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, files.front().get()};
  const ze_device_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &file};
  void* start = nullptr;
  if (::zeMemAllocDevice(context_, &wanted, theirs.allocation_size, 0, handle_, &start) != ZE_RESULT_SUCCESS) {
    return nullptr;
  }
  return std::make_shared<ZeRegion>(static_cast<std::byte*>(start) + theirs.offset, size, shared_from_this(),
                                    own(start), false);
} catch (const std::exception&) {
  return nullptr;
}

std::optional<Exported> ZeRegion::export_to_process() noexcept try {
  const std::span<std::byte> whole = exportable_ ? allocation_of(device_.context(), address()) : std::span<std::byte>();
  ze_external_memory_export_fd_t file{ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, nullptr,
                                      ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, -1};
  ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, &file};
  if (whole.empty() ||
      ::zeMemGetAllocProperties(device_.context(), whole.data(), &properties, nullptr) != ZE_RESULT_SUCCESS ||
      file.fd < 0) {
    return std::nullopt;
  }
  // Memory that was not allocated for export may be a part of a pool, and the dma-buf is then the whole pool.
  const auto exported_size = static_cast<std::uint64_t>(::lseek(file.fd, 0, SEEK_END));
  if (!allocation_ && exported_size - whole.size() >= std::max<std::uint64_t>(properties.pageSize, 1))
    return std::nullopt;
  const Handle handle{.allocation_size = whole.size(), .offset = static_cast<std::uint64_t>(address() - whole.data())};
  Exported exported{encode(handle), allocation_};
  exported.files.push_back(os::duplicate(file.fd));  // The driver keeps its own until the memory is freed.
  return exported;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace hetcomm::detail::ze
