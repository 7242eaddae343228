// zeCommandListAppendMemoryCopy, on an immediate command list.
#include <array>
#include <stdexcept>
#include <vector>

#include <hetcomm/ze.hpp>

#include "performance/devices/raw_copies.hpp"

namespace hetbench {
namespace {

void check(ze_result_t code) {
  if (code != ZE_RESULT_SUCCESS) throw std::runtime_error("Level Zero: error " + std::to_string(code));
}

/// Calls `create(arguments..., &handle)`.
template <class Handle>
std::shared_ptr<Handle> make(ze_result_t (*destroy)(Handle*), auto create, auto... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, destroy};
}

class ZeCopies final : public RawCopies {
 public:
  explicit ZeCopies(const hetcomm::Buffer& memory) : place_(hetcomm::ze_place(memory)) {
    const ze_event_pool_desc_t pool{
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = slots};
    pool_ = make(::zeEventPoolDestroy, ::zeEventPoolCreate, place_.context, &pool, 1U, &place_.device);
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      const ze_event_desc_t event{
          .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = slot, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
      events_[slot] = make(::zeEventDestroy, ::zeEventCreate, pool_.get(), &event);
    }
    // The same engine as hetcomm's: the first that copies.
    std::uint32_t count = 0;
    check(::zeDeviceGetCommandQueueGroupProperties(place_.device, &count, nullptr));
    std::vector<ze_command_queue_group_properties_t> groups(count, {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
    check(::zeDeviceGetCommandQueueGroupProperties(place_.device, &count, groups.data()));
    ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                  .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    while ((groups.at(queue.ordinal).flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) == 0) ++queue.ordinal;
    list_ = make(::zeCommandListDestroy, ::zeCommandListCreateImmediate, place_.context, place_.device, &queue);
  }

  void start(std::size_t slot, hetcomm::Block to, hetcomm::Block from) override {
    check(::zeEventHostReset(events_[slot].get()));
    check(::zeCommandListAppendMemoryCopy(list_.get(), hetcomm::device_pointer(to), hetcomm::device_pointer(from),
                                          to.size(), events_[slot].get(), 0, nullptr));
  }
  void wait(std::size_t slot) override { check(::zeEventHostSynchronize(events_[slot].get(), UINT64_MAX)); }
  [[nodiscard]] std::string call(hetcomm::Block /*to*/, hetcomm::Block /*from*/) const override {
    return "zeCommandListAppendMemoryCopy";
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override {
    const ze_host_mem_alloc_desc_t wanted{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void* memory = nullptr;
    check(::zeMemAllocHost(place_.context, &wanted, size, 0, &memory));
    return {static_cast<std::byte*>(memory),
            [context = place_.context](std::byte* owned) { ::zeMemFree(context, owned); }};
  }

 private:
  hetcomm::ZePlace place_;
  std::shared_ptr<_ze_event_pool_handle_t> pool_;
  std::array<std::shared_ptr<_ze_event_handle_t>, slots> events_;
  std::shared_ptr<_ze_command_list_handle_t> list_;
};

}  // namespace
}  // namespace hetbench

hetbench::RawCopies* hetbench_open_raw_copies(const hetcomm::Buffer& memory) { return new hetbench::ZeCopies(memory); }
