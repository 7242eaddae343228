// SYCL unified shared memory. Nothing here is a kernel, so the host's compiler builds it.
#include <algorithm>
#include <array>
#include <optional>
#include <sycl/sycl.hpp>
#include <vector>

#include "memory/device.hpp"
#include "os/module.hpp"

namespace hetcomm::detail::usm {
namespace {

/// Runs `body`, and turns SYCL's exceptions into ours.
auto guarded(const std::string& action, auto body) try { return body(); } catch (const sycl::exception& error) {
  throw Error(Status::failed, "SYCL cannot " + action + ": " + error.what());
}

std::shared_ptr<void> own(void* pointer, const sycl::queue& queue, const std::string& action) {
  if (pointer == nullptr) throw Error(Status::failed, "SYCL cannot " + action + ": out of memory");
  return {pointer, [context = queue.get_context()](void* owned) { sycl::free(owned, context); }};
}

class SyclQueue final : public CopyQueue {
 public:
  explicit SyclQueue(sycl::queue queue) noexcept : queue_(std::move(queue)) {}

  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    try {
      events_[slot] = queue_.memcpy(Internals::address(to), Internals::address(from), to.size());
      queue_.ext_oneapi_prod();  // A back end may otherwise hold the command until something waits for it.
      return true;
    } catch (const std::exception&) {
      if (events_[slot]) wait(slot);
      return false;
    }
  }

  CopyState test(std::size_t slot) noexcept override {
    try {
      using sycl::info::event_command_status;
      if (events_[slot]->get_info<sycl::info::event::command_execution_status>() != event_command_status::complete) {
        return CopyState::running;
      }
    } catch (const std::exception&) {
      wait(slot);
      return CopyState::failed;
    }
    return wait(slot);
  }

  // Not `wait_and_throw`: the queue's asynchronous errors are the application's, and by default they end the program.
  CopyState wait(std::size_t slot) noexcept override {
    try {
      std::exchange(events_[slot], std::nullopt)->wait();
      return CopyState::done;
    } catch (const std::exception&) {
      return CopyState::failed;
    }
  }

 private:
  sycl::queue queue_;
  std::array<std::optional<sycl::event>, slots> events_;
};

/// Host or device USM.
class SyclRegion final : public Region {
 public:
  SyclRegion(std::shared_ptr<void> host_memory, std::size_t size) noexcept
      : Region(host_memory.get(), size, nullptr, Lifetime::owned), owner_(std::move(host_memory)) {}
  SyclRegion(const Native& native, std::shared_ptr<Device> device, std::shared_ptr<void> owner) noexcept
      : Region(native.memory, native.size, std::move(device), owner ? Lifetime::owned : Lifetime::borrowed),
        native_(native),
        owner_(std::move(owner)) {}

  [[nodiscard]] Native native() const noexcept override { return native_; }

 private:
  Native native_;
  std::shared_ptr<void> owner_;
};

/// One queue of the application's, or of the library's own.
class SyclDevice final : public Device {
 public:
  /// The one object for that queue, while anything uses it.
  static std::shared_ptr<SyclDevice> of(const sycl::queue& queue) {
    static std::mutex mutex;
    static auto* const known = new std::vector<std::weak_ptr<SyclDevice>>;
    const std::scoped_lock lock(mutex);
    std::erase_if(*known, [](const auto& entry) { return entry.expired(); });
    for (const auto& entry : *known) {
      if (auto device = entry.lock(); device && device->queue == queue) return device;
    }
    auto device = std::make_shared<SyclDevice>(queue);
    known->push_back(device);
    return device;
  }

  explicit SyclDevice(sycl::queue given) : Device("sycl"), queue(std::move(given)) {}

  std::unique_ptr<CopyQueue> open_queue() override { return std::make_unique<SyclQueue>(queue); }

  /// Device USM is sure to be accessible only on its own device.
  [[nodiscard]] bool reaches(const Device& other) const noexcept override {
    if (other.runtime() != runtime()) return false;
    const sycl::queue& theirs = static_cast<const SyclDevice&>(other).queue;
    return theirs.get_context() == queue.get_context() && theirs.get_device() == queue.get_device();
  }

  std::shared_ptr<Region> allocate_pinned(std::size_t size) override {
    if (!queue.get_device().has(sycl::aspect::usm_host_allocations)) return allocate_shareable(size);
    const std::string action = "pin " + std::to_string(size) + " bytes of host memory";
    auto memory = own(guarded(action, [&] { return sycl::malloc_host(size, queue); }), queue, action);
    std::fill_n(static_cast<std::byte*>(memory.get()), size, std::byte{0});  // Takes its page faults now.
    return std::make_shared<SyclRegion>(std::move(memory), size);
  }

  sycl::queue queue;
};

struct Installed {
  sycl::device device;
  std::string line;
  std::optional<sycl::queue> queue{};  ///< For `Buffer::allocate`, once that has been called.
};

std::vector<Installed> find_installed() {
  std::vector<Installed> found;
  for (const sycl::device& device : sycl::device::get_devices()) {
    if (!device.has(sycl::aspect::usm_device_allocations)) continue;
    const char* const type = device.is_gpu() ? "gpu" : device.is_cpu() ? "cpu" : "accelerator";
    found.push_back({device, device.get_platform().get_info<sycl::info::platform::name>() + ": " +
                                 device.get_info<sycl::info::device::name>() + " (" + type + ")"});
  }
  if (found.empty()) {
    throw Error(Status::unsupported,
                "sycl memory is not available: no SYCL device has unified shared memory; install the device's driver, "
                "and put oneAPI's lib folder first in LD_LIBRARY_PATH");
  }
  return found;
}

/// Never destroyed: the runtime may have ended before this would be.
std::vector<Installed>& installed() {
  static auto* const all = new std::vector(guarded("list its devices", find_installed));
  return *all;
}

std::vector<std::string> list_devices() {
  std::vector<std::string> lines;
  for (const Installed& one : installed()) lines.push_back(one.line);
  return lines;
}

std::shared_ptr<Region> from_native(const Native& given) {
  const auto device = SyclDevice::of(*static_cast<const sycl::queue*>(given.context));
  sycl::queue& queue = device->queue;
  Native native{.memory = given.memory, .size = given.size, .context = &queue};
  std::shared_ptr<void> owner;
  if (native.memory == nullptr) {
    const std::string action = "allocate " + std::to_string(native.size) + " bytes";
    guarded(action, [&] {
      const std::size_t whole = std::max<std::size_t>(native.size, 1);
      owner = own(sycl::malloc_device(whole, queue), queue, action);
      queue.memset(owner.get(), 0, whole).wait();
    });
    native.memory = owner.get();
  } else if (guarded("examine a pointer", [&] { return sycl::get_pointer_type(native.memory, queue.get_context()); }) ==
             sycl::usm::alloc::unknown) {
    throw Error(Status::invalid_argument,
                "that pointer is not unified shared memory of the queue's context; for host memory, use Buffer::wrap");
  }
  return std::make_shared<SyclRegion>(native, device, std::move(owner));
}

std::shared_ptr<Region> allocate(std::size_t size, unsigned index) {
  Installed& chosen = installed().at(index);
  {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (!chosen.queue) chosen.queue = guarded("create a queue", [&] { return sycl::queue(chosen.device); });
  }
  return from_native({.size = size, .context = &*chosen.queue});
}

constexpr std::array<MemoryKind, 1> kinds{{{"sycl", list_devices, allocate, from_native}}};

}  // namespace
}  // namespace hetcomm::detail::usm

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::usm::kinds);
