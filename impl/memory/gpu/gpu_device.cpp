#include "memory/gpu/gpu_device.hpp"

#include <cstring>
#include <vector>

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::gpu {
namespace {

using IpcHandle = GPU(IpcMemHandle_t);

/// What a DeviceHandle holds.
struct Handle {
  std::array<char, 8> runtime{};
  std::uint64_t process = 0;
  std::uint64_t offset = 0;  ///< Of the region in its allocation, which is what `ipc` names.
  std::array<std::byte, sizeof(IpcHandle)> ipc{};

  static constexpr std::size_t wire_size = sizeof(DeviceHandle);
  void fields(auto& io) { io(runtime, process, offset, ipc); }
};
static_assert(sizeof(Handle) <= Handle::wire_size);

constexpr std::array<char, 8> our_runtime{GPU_RUNTIME};

/// The number alone may be shared by a process in another pid namespace, and the mark alone by a forked child.
std::uint64_t our_process() {
  static const std::uint64_t mark = os::random_id();
  return mark ^ static_cast<std::uint64_t>(::getpid());
}

/// A stream that neither waits for the application's default stream nor holds it up, and an event for each slot.
class GpuQueue final : public CopyQueue {
 public:
  explicit GpuQueue(GpuDevice& device) noexcept : device_(device) {}

  void open() {
    const DeviceScope scope(device_.index());
    check(scope.entered(), "use device " + std::to_string(device_.index()));
    check(GPU(StreamCreateWithFlags)(&stream_, GPU(StreamNonBlocking)), "create a stream");
    for (GPU(Event_t) & event : events_) check(GPU(EventCreateWithFlags)(&event, event_flags), "create an event");
  }

  ~GpuQueue() override {
    const DeviceScope scope(device_.index());
    for (const GPU(Event_t) event : events_) {
      if (event != nullptr) succeeded(GPU(EventDestroy)(event));
    }
    if (stream_ != nullptr) succeeded(GPU(StreamDestroy)(stream_));
  }

  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    const DeviceScope scope(device_.index());
    if (!succeeded(scope.entered())) return false;
    for (const Block* block : {&to, &from}) {
      if (const Device* other = device_of(*block)) device_.befriend(static_cast<const GpuDevice*>(other)->index());
    }
    if (!succeeded(GPU(MemcpyAsync)(Internals::address(to), Internals::address(from), to.size(), GPU(MemcpyDefault),
                                    stream_))) {
      return false;
    }
    if (succeeded(GPU(EventRecord)(events_[slot], stream_))) return true;
    succeeded(GPU(StreamSynchronize)(stream_));  // The copy has begun, and must not go on unwatched.
    return false;
  }

  CopyState test(std::size_t slot) noexcept override {
    const DeviceScope scope(device_.index());
    const Code code = GPU(EventQuery)(events_[slot]);
    if (succeeded(code)) return CopyState::done;
    return code == GPU(ErrorNotReady) ? CopyState::running : CopyState::failed;
  }

  CopyState wait(std::size_t slot) noexcept override {
    const DeviceScope scope(device_.index());
    return succeeded(GPU(EventSynchronize)(events_[slot])) ? CopyState::done : CopyState::failed;
  }

 private:
  GpuDevice& device_;
  GPU(Stream_t) stream_ = nullptr;
  std::array<GPU(Event_t), slots> events_{};
};

}  // namespace

void check(Code code, const std::string& action) {
  if (!succeeded(code)) {
    throw Error(Status::failed, GPU_RUNTIME " cannot " + action + ": " + GPU(GetErrorString)(code));
  }
}

int count_devices() {
  int count = 0;  // A runtime with no driver leaves it unwritten.
  if (const Code code = GPU(GetDeviceCount)(&count); !succeeded(code) || count <= 0) {
    throw Error(Status::unsupported, GPU_RUNTIME " memory is not available: " +
                                         std::string(code == GPU(Success) ? "no device" : GPU(GetErrorString)(code)) +
                                         "; " + std::string(cure_for_no_device));
  }
  return count;
}

std::shared_ptr<GpuDevice> GpuDevice::at(int index) {
  static const auto* const devices = [] {
    std::vector<std::shared_ptr<GpuDevice>> all(count_devices());
    for (std::size_t each = 0; each < all.size(); ++each)
      all[each] = std::make_shared<GpuDevice>(static_cast<int>(each));
    return new std::vector(std::move(all));
  }();
  return devices->at(index);
}

std::unique_ptr<CopyQueue> GpuDevice::open_queue() {
  auto queue = std::make_unique<GpuQueue>(*this);
  queue->open();  // Apart from the constructor, so that the destructor frees what a failure leaves.
  return queue;
}

void GpuDevice::befriend(int peer) noexcept {
  if (peer == index_ || peer >= 64) return;
  const std::uint64_t bit = std::uint64_t{1} << peer;
  if ((befriended_.fetch_or(bit, std::memory_order_relaxed) & bit) != 0) return;
  // If this fails, the application has done it already, or else the runtime takes the copies through the host.
  if (int can = 0; succeeded(GPU(DeviceCanAccessPeer)(&can, index_, peer)) && can != 0) {
    succeeded(GPU(DeviceEnablePeerAccess)(peer, 0));
  }
}

std::shared_ptr<const void> GpuDevice::pin_bytes(std::span<std::byte> bytes) noexcept {
  const DeviceScope scope(index_);
  if (!succeeded(scope.entered()) ||
      !succeeded(GPU(HostRegister)(bytes.data(), bytes.size(), GPU(HostRegisterPortable)))) {
    return nullptr;
  }
  return own(bytes.data(), index_, GPU(HostUnregister));
}

std::shared_ptr<Region> GpuDevice::import(const DeviceHandle& handle, std::size_t size) noexcept {
  const auto theirs = decode<Handle>(handle);
  // A process cannot open its own handles.
  if (theirs.runtime != our_runtime || theirs.process == our_process()) return nullptr;
  const DeviceScope scope(index_);
  void* base = nullptr;
  if (!succeeded(scope.entered()) ||
      !succeeded(GPU(IpcOpenMemHandle)(&base, std::bit_cast<IpcHandle>(theirs.ipc), GPU(IpcMemLazyEnablePeerAccess)))) {
    return nullptr;
  }
  std::shared_ptr<void> opened = own(base, index_, GPU(IpcCloseMemHandle));
  const std::span<std::byte> whole = allocation_of(base);
  if (whole.empty()) return nullptr;
  const std::span rest(static_cast<std::byte*>(base), whole.data() + whole.size());
  if (!is_inside(theirs.offset, size, rest.size())) return nullptr;
  return std::make_shared<GpuRegion>(rest.subspan(theirs.offset, size), shared_from_this(), std::move(opened), false);
}

bool GpuDevice::flush_adapter_writes() noexcept {
  const DeviceScope scope(index_);
  return succeeded(scope.entered()) && gpu::flush_adapter_writes(index_);
}

std::optional<Exported> GpuRegion::export_to_process() noexcept {
  if (!exportable_) return std::nullopt;
  const DeviceScope scope(index());
  // A handle can name only a whole allocation, of which the application's pointer is often a part.
  const std::span<std::byte> whole = succeeded(scope.entered()) ? allocation_of(address()) : std::span<std::byte>();
  IpcHandle ipc{};
  if (whole.empty() || !succeeded(GPU(IpcGetMemHandle)(&ipc, whole.data()))) return std::nullopt;
  const Handle handle{our_runtime, our_process(), static_cast<std::uint64_t>(address() - whole.data()),
                      std::bit_cast<decltype(Handle::ipc)>(ipc)};
  return Exported{encode(handle), allocation_};
}

std::optional<AdapterView> GpuRegion::export_to_adapter() noexcept {
  if (!exportable_) return std::nullopt;
  const DeviceScope scope(index());
  return succeeded(scope.entered()) ? view_for_adapter(index(), {address(), size()}) : std::nullopt;
}

}  // namespace hetcomm::detail::gpu
