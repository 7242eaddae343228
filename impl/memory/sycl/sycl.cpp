// SYCL unified shared memory. Nothing here is a kernel, so the host's compiler builds it.
#include <algorithm>
#include <array>
#include <future>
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

// Not `wait_and_throw`: a queue's asynchronous errors are the application's, and by default they end the program.
CopyState wait_for(sycl::event& event) noexcept try {
  event.wait();
  return CopyState::done;
} catch (const std::exception&) {
  return CopyState::failed;
}

CopyState state_of(sycl::event& event) noexcept try {
  const auto status = event.get_info<sycl::info::event::command_execution_status>();
  return status == sycl::info::event_command_status::complete ? wait_for(event) : CopyState::running;
} catch (const std::exception&) {
  wait_for(event);
  return CopyState::failed;
}

class SyclQueue final : public CopyQueue {
 public:
  explicit SyclQueue(sycl::queue queue) noexcept : queue_(std::move(queue)) {}

  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    try {
      events_[slot].reset();
      events_[slot] = queue_.memcpy(Internals::address(to), Internals::address(from), to.size());
      queue_.ext_oneapi_prod();  // A back end may otherwise hold the command until something waits for it.
      return true;
    } catch (const std::exception&) {
      if (events_[slot]) wait(slot);
      return false;
    }
  }
  CopyState test(std::size_t slot) noexcept override { return state_of(*events_[slot]); }
  CopyState wait(std::size_t slot) noexcept override { return wait_for(*events_[slot]); }

 private:
  sycl::queue queue_;
  std::array<std::optional<sycl::event>, slots> events_;
};

/// A place in a queue of the application's. SYCL has no event that the host can signal, so a host task waits instead.
class SyclOrder final : public StreamOrder {
 public:
  explicit SyclOrder(sycl::queue queue) : queue_(std::move(queue)) {}

  bool mark() noexcept override try {
    marker_ = queue_.ext_oneapi_submit_barrier();
    queue_.ext_oneapi_prod();
    return true;
  } catch (const std::exception&) {
    return false;
  }
  CopyState test() noexcept override { return state_of(marker_); }
  bool wait() noexcept override { return wait_for(marker_) == CopyState::done; }

  bool hold() noexcept override try {
    const std::shared_future<void> released = hold_.emplace().get_future();
    const sycl::event held =
        queue_.submit([&](sycl::handler& handler) { handler.host_task([released] { released.wait(); }); });
    if (!queue_.is_in_order()) queue_.ext_oneapi_submit_barrier({held});
    return true;
  } catch (const std::exception&) {
    release();
    return false;
  }
  void release() noexcept override { hold_.reset(); }  // A broken promise ends the wait as well as a kept one.

 private:
  sycl::queue queue_;
  sycl::event marker_;
  std::optional<std::promise<void>> hold_;
};

class SyclStream final : public UserStream {
 public:
  explicit SyclStream(sycl::queue queue) noexcept : queue_(std::move(queue)) {}
  [[nodiscard]] std::unique_ptr<StreamOrder> open_order() const override { return std::make_unique<SyclOrder>(queue_); }

 private:
  sycl::queue queue_;
};

/// Host or device USM.
class SyclRegion final : public Region {
 public:
  SyclRegion(std::shared_ptr<void> host_memory, std::size_t size) noexcept
      : Region(host_memory.get(), size, nullptr, Lifetime::owned), owner_(std::move(host_memory)) {}
  SyclRegion(void* memory, std::size_t size, const sycl::queue& queue, std::shared_ptr<Device> device,
             std::shared_ptr<void> owner) noexcept
      : Region(memory, size, std::move(device), owner ? Lifetime::owned : Lifetime::borrowed),
        queue_(queue),
        owner_(std::move(owner)) {}

  [[nodiscard]] Native native() const noexcept override { return {.memory = address(), .context = &*queue_}; }

  std::unique_ptr<Fence> pending_work(bool /*is_written*/) override {
    if (guarded("ask after a queue", [&] { return queue_->ext_oneapi_empty(); })) return nullptr;
    auto fence = std::make_unique<SyclOrder>(*queue_);
    if (!fence->mark()) throw Error(Status::failed, "SYCL cannot put a barrier in the memory's queue");
    return fence;
  }

 private:
  mutable std::optional<sycl::queue> queue_;  // The application's, for device USM.
  std::shared_ptr<void> owner_;
};

/// One device in one context. It copies on a queue of its own, since the application's may be waiting for the copy.
class SyclDevice final : public Device, public std::enable_shared_from_this<SyclDevice> {
 public:
  /// The one object for that queue's device and context, while anything uses it.
  static std::shared_ptr<SyclDevice> of(const sycl::queue& queue) {
    static std::mutex mutex;
    static auto* const known = new std::vector<std::weak_ptr<SyclDevice>>;
    const std::scoped_lock lock(mutex);
    std::erase_if(*known, [](const auto& entry) { return entry.expired(); });
    for (const auto& entry : *known) {
      if (auto device = entry.lock(); device && device->serves(queue)) return device;
    }
    auto device = std::make_shared<SyclDevice>(queue);
    known->push_back(device);
    return device;
  }

  explicit SyclDevice(const sycl::queue& given) : Device("sycl"), queue(given.get_context(), given.get_device()) {}

  [[nodiscard]] bool serves(const sycl::queue& other) const {
    return other.get_context() == queue.get_context() && other.get_device() == queue.get_device();
  }

  std::unique_ptr<CopyQueue> open_queue(Direction /*direction*/) override { return std::make_unique<SyclQueue>(queue); }

  std::shared_ptr<Region> allocate_pinned(std::size_t size) override {
    if (!queue.get_device().has(sycl::aspect::usm_host_allocations)) return allocate_shareable(size);
    const std::string action = "pin " + std::to_string(size) + " bytes of host memory";
    auto memory = own(guarded(action, [&] { return sycl::malloc_host(size, queue); }), queue, action);
    std::fill_n(static_cast<std::byte*>(memory.get()), size, std::byte{0});  // Takes its page faults now.
    return std::make_shared<SyclRegion>(std::move(memory), size);
  }

  sycl::queue queue;

 private:
  [[nodiscard]] const void* pinning_domain() const noexcept override { return this; }

  std::shared_ptr<const void> pin_bytes(std::span<std::byte> bytes) noexcept override try {
    sycl::ext::oneapi::experimental::prepare_for_device_copy(bytes.data(), bytes.size(), queue);
    return {bytes.data(), [self = shared_from_this()](const void* pinned) {
              sycl::ext::oneapi::experimental::release_from_device_copy(pinned, self->queue);
            }};
  } catch (const std::exception&) {
    return nullptr;
  }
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
  const auto& application = *static_cast<const sycl::queue*>(given.context);
  const auto device = guarded("create a queue", [&] { return SyclDevice::of(application); });
  sycl::queue& queue = device->queue;
  Native native = given;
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
  return std::make_shared<SyclRegion>(native.memory, native.size, application, device, std::move(owner));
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

std::shared_ptr<UserStream> wrap_queue(void* queue) {
  return std::make_shared<SyclStream>(*static_cast<const sycl::queue*>(queue));
}

constexpr std::array<MemoryKind, 1> kinds{{{"sycl", list_devices, allocate, from_native, wrap_queue}}};

}  // namespace
}  // namespace hetcomm::detail::usm

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::usm::kinds);
