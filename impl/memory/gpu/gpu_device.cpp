#include "memory/gpu/gpu_device.hpp"

#include <cstring>
#include <deque>
#include <vector>

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "memory/gpu/gpu_streams.hpp"
#include "os/system.hpp"

namespace hetcomm::detail::gpu {
namespace {

using IpcHandle = GPU(IpcMemHandle_t);

/// What a DeviceHandle holds.
struct Handle {
  std::array<char, 8> runtime{};
  std::uint64_t process = 0;
  std::uint64_t offset = 0;      ///< Of the region in its allocation, which is what `ipc` names; or in its first chunk.
  std::uint64_t chunk_size = 0;  ///< Zero unless it is shared by a descriptor for each chunk.
  std::array<std::byte, sizeof(IpcHandle)> ipc{};

  static constexpr std::size_t wire_size = sizeof(DeviceHandle);
  void fields(auto& io) { io(runtime, process, offset, chunk_size, ipc); }
};
static_assert(sizeof(Handle) <= Handle::wire_size);

constexpr std::array<char, 8> our_runtime{GPU_RUNTIME};

/// The number alone may be shared by a process in another pid namespace, and the mark alone by a forked child.
std::uint64_t our_process() {
  static const std::uint64_t mark = os::random_id();
  return mark ^ static_cast<std::uint64_t>(::getpid());
}

/// One of the device's streams, and an event for each slot.
class GpuQueue final : public CopyQueue {
 public:
  /// The device must be current. Throws Error.
  GpuQueue(GpuDevice& device, Direction direction) : device_(device), stream_(device.stream(direction)) {
    while (events_.size() < slots) events_.emplace_back(device.index());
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
    if (events_[slot].record(stream_)) return true;
    succeeded(GPU(StreamSynchronize)(stream_));  // The copy has begun, and must not go on unwatched.
    return false;
  }

  CopyState test(std::size_t slot) noexcept override { return events_[slot].test(); }
  CopyState wait(std::size_t slot) noexcept override {
    return events_[slot].wait() ? CopyState::done : CopyState::failed;
  }

 private:
  GpuDevice& device_;
  GPU(Stream_t) stream_;
  std::deque<Event> events_;
};

/// Memory of another process, and how much of it there is from there on.
struct Opened {
  std::shared_ptr<void> start;
  std::size_t size = 0;
};

Opened open_by_ipc(int device, const Handle& handle) {
  void* start = nullptr;
  if (!succeeded(
          GPU(IpcOpenMemHandle)(&start, std::bit_cast<IpcHandle>(handle.ipc), GPU(IpcMemLazyEnablePeerAccess)))) {
    return {};
  }
  std::shared_ptr<void> opened = own(start, device, GPU(IpcCloseMemHandle));
  const std::span<std::byte> whole = allocation_of(start);
  if (whole.empty()) return {};
  return {std::move(opened), std::span(static_cast<std::byte*>(start), whole.data() + whole.size()).size()};
}

Opened open_by_files(int device, const Handle& handle, std::span<const os::Fd> files) {
  if (files.empty() || handle.chunk_size > SIZE_MAX / files.size()) return {};
  return {import_chunks(device, files, handle.chunk_size), handle.chunk_size * files.size()};
}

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

Event::Event(int device) : device_(device) {
  check(GPU(EventCreateWithFlags)(&event_, event_flags), "create an event");
}

Event::~Event() {
  const DeviceScope scope(device_);
  succeeded(GPU(EventDestroy)(event_));
}

CopyState Event::test() const noexcept {
  const DeviceScope scope(device_);
  const Code code = GPU(EventQuery)(event_);
  if (succeeded(code)) return CopyState::done;
  return code == GPU(ErrorNotReady) ? CopyState::running : CopyState::failed;
}

bool Event::wait() const noexcept {
  const DeviceScope scope(device_);
  return succeeded(GPU(EventSynchronize)(event_));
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

// They neither wait for the application's default stream nor hold it up. A runtime maps all streams of one priority
// onto a few hardware queues, so one for each endpoint, or one of ordinary priority, would wait behind kernels.
GPU(Stream_t) GpuDevice::stream(Direction direction) {
  const std::scoped_lock lock(streams_mutex_);
  GPU(Stream_t)& stream = streams_.at(static_cast<std::size_t>(direction));
  if (stream != nullptr) return stream;
  int lowest = 0;
  int highest = 0;
  check(GPU(DeviceGetStreamPriorityRange)(&lowest, &highest), "use device " + std::to_string(index_));
  GPU(Stream_t) made = nullptr;
  check(GPU(StreamCreateWithPriority)(&made, GPU(StreamNonBlocking), highest), "create a stream");
  return stream = made;
}

std::shared_ptr<void> GpuDevice::allocate(std::size_t size, const std::string& action) {
  const bool lacks_ipc = lacks_ipc_.load(std::memory_order_relaxed);
  if (std::shared_ptr<void> chunk = lacks_ipc ? allocate_chunk(index_, size) : nullptr) return chunk;
  void* pointer = nullptr;
  check(GPU(Malloc)(&pointer, size), action);
  std::shared_ptr<void> allocation = own(pointer, index_, GPU(Free));
  // No attribute tells of this. The one for events is set on Jetson, which shares no memory that way.
  if (IpcHandle ipc{}; lacks_ipc || succeeded(GPU(IpcGetMemHandle)(&ipc, pointer))) return allocation;
  lacks_ipc_.store(true, std::memory_order_relaxed);
  allocation.reset();
  return allocate(size, action);
}

std::unique_ptr<CopyQueue> GpuDevice::open_queue(Direction direction) {
  const DeviceScope scope(index_);
  check(scope.entered(), "use device " + std::to_string(index_));
  return std::make_unique<GpuQueue>(*this, direction);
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
  constexpr unsigned flags = GPU(HostRegisterPortable) | GPU(HostRegisterMapped);
  if (!succeeded(scope.entered()) || !succeeded(GPU(HostRegister)(bytes.data(), bytes.size(), flags))) return nullptr;
  return own(bytes.data(), index_, GPU(HostUnregister));
}

std::shared_ptr<Region> GpuDevice::import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                          std::size_t size) noexcept try {
  const auto theirs = decode<Handle>(handle);
  // A process cannot open its own handles.
  if (theirs.runtime != our_runtime || theirs.process == our_process()) return nullptr;
  const DeviceScope scope(index_);
  if (!succeeded(scope.entered())) return nullptr;
  Opened opened = theirs.chunk_size == 0 ? open_by_ipc(index_, theirs) : open_by_files(index_, theirs, files);
  if (!opened.start || !is_inside(theirs.offset, size, opened.size)) return nullptr;
  const std::span bytes(static_cast<std::byte*>(opened.start.get()) + theirs.offset, size);
  return std::make_shared<GpuRegion>(bytes, shared_from_this(), std::move(opened.start), false);
} catch (const std::bad_alloc&) {
  return nullptr;
}

bool GpuDevice::flush_adapter_writes() noexcept {
  const DeviceScope scope(index_);
  return succeeded(scope.entered()) && gpu::flush_adapter_writes(index_);
}

std::unique_ptr<Fence> GpuRegion::pending_work(bool /*is_written*/) { return default_stream_fence(index()); }

std::optional<Exported> GpuRegion::export_to_process() noexcept try {
  if (!exportable_) return std::nullopt;
  const DeviceScope scope(index());
  if (!succeeded(scope.entered())) return std::nullopt;
  // Either way names only whole allocations, of which the application's pointer is often a part.
  Handle handle{our_runtime, our_process()};
  if (std::optional<Chunks> chunks = export_chunks({address(), size()})) {
    handle.offset = static_cast<std::uint64_t>(address() - chunks->start);
    handle.chunk_size = chunks->size;
    return Exported{encode(handle), allocation_, std::move(chunks->files)};
  }
  const std::span<std::byte> whole = allocation_of(address());
  IpcHandle ipc{};
  if (whole.empty() || !succeeded(GPU(IpcGetMemHandle)(&ipc, whole.data()))) return std::nullopt;
  handle.offset = static_cast<std::uint64_t>(address() - whole.data());
  handle.ipc = std::bit_cast<decltype(Handle::ipc)>(ipc);
  return Exported{encode(handle), allocation_};
} catch (const std::bad_alloc&) {
  return std::nullopt;
}

std::optional<AdapterView> GpuRegion::export_to_adapter() noexcept {
  if (!exportable_) return std::nullopt;
  const DeviceScope scope(index());
  return succeeded(scope.entered()) ? view_for_adapter(index(), {address(), size()}) : std::nullopt;
}

}  // namespace hetcomm::detail::gpu
