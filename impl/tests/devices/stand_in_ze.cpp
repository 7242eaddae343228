// A Level Zero driver on the simulator, which the real loader takes from ZE_ENABLE_ALT_DRIVERS. It has the calls that
// hetcomm and hetbench make, and aborts where a real driver would let a mistake pass.
#include <level_zero/ze_ddi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <set>
#include <string_view>

#include "tests/devices/simulator.hpp"

namespace {

using namespace hetcomm::simulator;
using Type = Allocation::Type;

constexpr ze_result_t ok = ZE_RESULT_SUCCESS;
constexpr std::uint32_t group_that_copies = 1;

/// A driver, a context, a device and a pool of events are each only a number above zero.
template <class Handle>
Handle handle_for(int number) {
  return reinterpret_cast<Handle>(std::intptr_t{number} + 1);
}
int number_of(const void* handle) { return static_cast<int>(reinterpret_cast<std::intptr_t>(handle) - 1); }

struct Event {
  Stream* stream = nullptr;
  std::uint64_t ticket = 0;
};
Event& own(ze_event_handle_t event) { return *reinterpret_cast<Event*>(event); }
Stream& own(ze_command_list_handle_t list) { return *reinterpret_cast<Stream*>(list); }

struct Exportable {
  std::mutex mutex;
  std::set<const void*> starts;
};
Exportable& exportable() {
  static auto* const instance = new Exportable;
  return *instance;
}

ze_result_t result_of(Outcome outcome) {
  return outcome == Outcome::done      ? ok
         : outcome == Outcome::running ? ZE_RESULT_NOT_READY
                                       : ZE_RESULT_ERROR_DEVICE_LOST;
}

ze_result_t append(ze_command_list_handle_t list, void* to, const void* from, std::size_t size,
                   ze_event_handle_t event) {
  if (own(event).stream != nullptr) misuse("an event was used again without a reset, so it would seem to have ended");
  const std::uint64_t ticket = own(list).enqueue(to, from, size);
  if (ticket != 0) own(event) = {&own(list), ticket};
  return ticket != 0 ? ok : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t allocate_on_device(ze_context_handle_t /*context*/, const ze_device_mem_alloc_desc_t* wanted,
                               std::size_t size, std::size_t /*alignment*/, ze_device_handle_t device, void** pointer) {
  const auto* const more = static_cast<const ze_base_desc_t*>(wanted->pNext);
  if (more != nullptr && more->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD) {
    *pointer = open_file(static_cast<const ze_external_memory_import_fd_t*>(wanted->pNext)->fd, number_of(device));
    return *pointer != nullptr ? ok : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  *pointer = allocate(number_of(device), size);
  if (*pointer == nullptr) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  const std::scoped_lock lock(exportable().mutex);
  exportable().starts.erase(*pointer);
  if (more != nullptr && more->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC)
    exportable().starts.insert(*pointer);
  return ok;
}

ze_result_t allocate_on_host(ze_context_handle_t /*context*/, const ze_host_mem_alloc_desc_t* /*wanted*/,
                             std::size_t size, std::size_t /*alignment*/, void** pointer) {
  auto* const bytes = new std::byte[size];
  if (pin({bytes, size})) {
    *pointer = bytes;
    return ok;
  }
  delete[] bytes;
  return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t free_memory(ze_context_handle_t /*context*/, void* pointer) {
  const Type type = find(pointer).value_or(Allocation()).type;
  release(pointer, type);
  if (type == Type::pinned) delete[] static_cast<std::byte*>(pointer);
  return ok;
}

/// As Intel's driver may, it gives the descriptor of a whole pool for memory that was not allocated for export.
int dma_buf_of(const Allocation& allocation) {
  static const int pool = ::memfd_create("pool", MFD_CLOEXEC);
  const std::scoped_lock lock(exportable().mutex);
  if (exportable().starts.contains(allocation.bytes.data())) return file_of(allocation.bytes.data());
  return ::ftruncate(pool, off_t{32} << 20) == 0 ? pool : -1;
}

ze_result_t describe_memory(ze_context_handle_t /*context*/, const void* pointer,
                            ze_memory_allocation_properties_t* properties, ze_device_handle_t* device) {
  const auto found = find(pointer);
  properties->type = !found                        ? ZE_MEMORY_TYPE_UNKNOWN
                     : found->type == Type::pinned ? ZE_MEMORY_TYPE_HOST
                                                   : ZE_MEMORY_TYPE_DEVICE;
  if (!found) return ok;
  properties->pageSize = 64 << 10;
  if (device != nullptr)
    *device = found->type == Type::pinned ? nullptr : handle_for<ze_device_handle_t>(found->device);
  if (properties->pNext != nullptr)
    static_cast<ze_external_memory_export_fd_t*>(properties->pNext)->fd = dma_buf_of(*found);
  return ok;
}

ze_result_t import_pointer(ze_driver_handle_t /*driver*/, void* pointer, std::size_t size) {
  return pin({static_cast<std::byte*>(pointer), size}) ? ok : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t release_pointer(ze_driver_handle_t /*driver*/, void* pointer) {
  release(pointer, Type::pinned);
  return ok;
}

template <class Handle>
ze_result_t list_handles(int available, std::uint32_t* count, Handle* handles) {
  *count = static_cast<std::uint32_t>(available);
  for (int index = 0; handles != nullptr && index < available; ++index) handles[index] = handle_for<Handle>(index);
  return ok;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t, ze_global_dditable_t* table) {
  table->pfnInit = [](ze_init_flags_t) { return ok; };
  return ok;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t* table) {
  table->pfnGet = [](std::uint32_t* count, ze_driver_handle_t* drivers) { return list_handles(1, count, drivers); };
  table->pfnGetExtensionFunctionAddress = [](ze_driver_handle_t, const char* name, void** function) {
    *function = nullptr;
    if (std::string_view(name) == "zexDriverImportExternalPointer") *function = reinterpret_cast<void*>(import_pointer);
    if (std::string_view(name) == "zexDriverReleaseImportedPointer")
      *function = reinterpret_cast<void*>(release_pointer);
    return *function != nullptr ? ok : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
  return ok;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t, ze_device_dditable_t* table) {
  table->pfnGet = [](ze_driver_handle_t, std::uint32_t* count, ze_device_handle_t* devices) {
    return list_handles(device_count, count, devices);
  };
  table->pfnGetProperties = [](ze_device_handle_t device, ze_device_properties_t* properties) {
    properties->type = ZE_DEVICE_TYPE_GPU;
    std::snprintf(properties->name, sizeof properties->name, "Simulated GPU %c", 'A' + number_of(device));
    return ok;
  };
  table->pfnGetCommandQueueGroupProperties = [](ze_device_handle_t, std::uint32_t* count,
                                                ze_command_queue_group_properties_t* groups) {
    *count = 2;
    if (groups == nullptr) return ok;
    groups[0].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    groups[group_that_copies].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    return ok;
  };
  table->pfnGetExternalMemoryProperties = [](ze_device_handle_t, ze_device_external_memory_properties_t* properties) {
    properties->memoryAllocationExportTypes = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
    return ok;
  };
  return ok;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t, ze_context_dditable_t* table) {
  table->pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t* context) {
    *context = handle_for<ze_context_handle_t>(0);
    return ok;
  };
  return ok;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t, ze_command_list_dditable_t* table) {
  table->pfnCreateImmediate = [](ze_context_handle_t, ze_device_handle_t, const ze_command_queue_desc_t* queue,
                                 ze_command_list_handle_t* list) {
    if (queue->ordinal != group_that_copies) misuse("that engine does not copy");
    if (queue->mode != ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) misuse("starting a copy would wait for its end");
    *list = reinterpret_cast<ze_command_list_handle_t>(new Stream);
    return ok;
  };
  table->pfnDestroy = [](ze_command_list_handle_t list) {
    delete &own(list);
    return ok;
  };
  table->pfnAppendMemoryCopy = [](ze_command_list_handle_t list, void* to, const void* from, std::size_t size,
                                  ze_event_handle_t event, std::uint32_t,
                                  ze_event_handle_t*) { return append(list, to, from, size, event); };
  table->pfnAppendMemoryFill = [](ze_command_list_handle_t list, void* to, const void*, std::size_t, std::size_t size,
                                  ze_event_handle_t event, std::uint32_t,
                                  ze_event_handle_t*) { return append(list, to, nullptr, size, event); };
  return ok;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t, ze_event_pool_dditable_t* table) {
  table->pfnCreate = [](ze_context_handle_t, const ze_event_pool_desc_t* wanted, std::uint32_t, ze_device_handle_t*,
                        ze_event_pool_handle_t* pool) {
    if ((wanted->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0) misuse("the host would not see those events");
    *pool = handle_for<ze_event_pool_handle_t>(0);
    return ok;
  };
  table->pfnDestroy = [](ze_event_pool_handle_t) { return ok; };
  return ok;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t, ze_event_dditable_t* table) {
  table->pfnCreate = [](ze_event_pool_handle_t, const ze_event_desc_t* wanted, ze_event_handle_t* event) {
    if ((wanted->signal & ZE_EVENT_SCOPE_FLAG_HOST) == 0) misuse("the bytes could stay in the device's caches");
    *event = reinterpret_cast<ze_event_handle_t>(new Event);
    return ok;
  };
  table->pfnDestroy = [](ze_event_handle_t event) {
    delete &own(event);
    return ok;
  };
  table->pfnHostReset = [](ze_event_handle_t event) {
    own(event) = {};
    return ok;
  };
  table->pfnQueryStatus = [](ze_event_handle_t event) {
    return own(event).stream == nullptr ? ZE_RESULT_NOT_READY : result_of(own(event).stream->test(own(event).ticket));
  };
  table->pfnHostSynchronize = [](ze_event_handle_t event, std::uint64_t) {
    if (own(event).stream == nullptr) misuse("nothing would ever signal that event");
    return result_of(own(event).stream->wait(own(event).ticket));
  };
  return ok;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t, ze_mem_dditable_t* table) {
  table->pfnAllocDevice = allocate_on_device;
  table->pfnAllocHost = allocate_on_host;
  table->pfnFree = free_memory;
  table->pfnGetAllocProperties = describe_memory;
  table->pfnGetAddressRange = [](ze_context_handle_t, const void* pointer, void** start, std::size_t* size) {
    const auto found = find(pointer);
    if (!found) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *start = found->bytes.data();
    *size = found->bytes.size();
    return ok;
  };
  return ok;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
#pragma GCC visibility pop
