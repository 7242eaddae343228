// The calls of CUDA's or HIP's runtime that hetcomm and hetbench make, on the simulator, as the vendors document them.
// Where a real runtime would let a mistake pass or do something slow, this one aborts.
#include "tests/devices/stand_in.hpp"

#include <cstring>
#include <mutex>
#include <set>

#include "memory/gpu/vendor.hpp"
#include "tests/devices/simulator.hpp"

namespace {

using namespace hetcomm::simulator;
using hetcomm::detail::gpu::Code;
using Type = Allocation::Type;

struct StandInStream {
  int device;
  Stream copies{};
};

struct StandInEvent {
  int device;
  StandInStream* stream = nullptr;
  std::uint64_t ticket = 0;
};

thread_local Code last_error = GPU(Success);
thread_local GPU(StreamCaptureMode) capture_mode = GPU(StreamCaptureModeGlobal);

std::mutex peers_mutex;
std::set<std::pair<int, int>> peers;  // Each device, and one whose memory it has been given access to.

Code report(Code code) { return code == GPU(Success) ? code : last_error = code; }

Code report(Outcome outcome) {
  // HIP's recent runtimes do not remember this one.
  if (outcome == Outcome::running)
    return std::string_view(GPU_RUNTIME) == "hip" ? GPU(ErrorNotReady) : report(GPU(ErrorNotReady));
  return report(outcome == Outcome::done ? GPU(Success) : GPU(ErrorLaunchFailure));
}

int current() {
  if (current_device() < 0) misuse("a call left the choice of device to the runtime, which would start device 0");
  return current_device();
}

StandInStream& own(GPU(Stream_t) stream) {
  if (stream == nullptr) misuse("the default stream is the application's");
  return *reinterpret_cast<StandInStream*>(stream);
}

StandInEvent& own(GPU(Event_t) event) { return *reinterpret_cast<StandInEvent*>(event); }

Code allocate_as(Type type, void** pointer, std::size_t size) {
  *pointer = allocate(current(), size, type);
  return report(*pointer != nullptr ? GPU(Success) : GPU(ErrorMemoryAllocation));
}

}  // namespace

int& hetcomm::simulator::current_device() {
  thread_local int device = -1;
  return device;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

Code GPU(GetLastError)() { return std::exchange(last_error, GPU(Success)); }

Code GPU(PeekAtLastError)() { return last_error; }

const char* GPU(GetErrorString)(Code code) {
  return code == GPU(ErrorMemoryAllocation) ? "out of memory" : "an error of the stand-in runtime";
}

Code GPU(GetDeviceCount)(int* count) {
  *count = device_count;
  return GPU(Success);
}

Code GPU(GetDevice)(int* device) {
  *device = std::max(current_device(), 0);
  return GPU(Success);
}

Code GPU(SetDevice)(int device) {
  if (device < 0 || device >= device_count) return report(GPU(ErrorInvalidDevice));
  current_device() = device;
  return GPU(Success);
}

Code GPU(ThreadExchangeStreamCaptureMode)(GPU(StreamCaptureMode) * mode) {
  current();
  std::swap(capture_mode, *mode);
  return GPU(Success);
}

Code GPU(DeviceCanAccessPeer)(int* can, int device, int peer) {
  *can = device != peer ? 1 : 0;
  return GPU(Success);
}

Code GPU(DeviceEnablePeerAccess)(int peer, unsigned flags) {
  const std::scoped_lock lock(peers_mutex);
  if (flags != 0 || peer == current()) return report(GPU(ErrorInvalidValue));
  return report(peers.emplace(current(), peer).second ? GPU(Success) : GPU(ErrorPeerAccessAlreadyEnabled));
}

Code GPU(Malloc)(void** pointer, std::size_t size) { return allocate_as(Type::device, pointer, size); }

Code GPU(MallocManaged)(void** pointer, std::size_t size, unsigned /*flags*/) {
  return allocate_as(Type::managed, pointer, size);
}

Code GPU(Free)(void* pointer) {
  const auto found = find(pointer);
  release(pointer, found && found->type == Type::managed ? Type::managed : Type::device);
  return GPU(Success);
}

Code GPU(HostRegister)(void* pointer, std::size_t size, unsigned /*flags*/) {
  current();
  return report(pin({static_cast<std::byte*>(pointer), size}) ? GPU(Success) : GPU(ErrorMemoryAllocation));
}

Code GPU(HostUnregister)(void* pointer) {
  release(pointer, Type::pinned);
  return GPU(Success);
}

Code GPU(StreamCreateWithFlags)(GPU(Stream_t) * stream, unsigned flags) {
  if (flags != GPU(StreamNonBlocking)) misuse("a stream would wait for the application's default stream");
  *stream = reinterpret_cast<GPU(Stream_t)>(new StandInStream{current()});
  return GPU(Success);
}

Code GPU(StreamDestroy)(GPU(Stream_t) stream) {
  delete &own(stream);
  return GPU(Success);
}

Code GPU(StreamSynchronize)(GPU(Stream_t) stream) {
  Stream& copies = own(stream).copies;
  return report(copies.wait(copies.last_ticket()));
}

Code GPU(MemcpyAsync)(void* to, const void* from, std::size_t size, GPU(MemcpyKind) kind, GPU(Stream_t) stream) {
  if (kind != GPU(MemcpyDefault)) misuse("the stand-in copies only by address");
  if (own(stream).device != current()) misuse("a stream was used while another device was current");
  for (const auto& end : {find(to), find(from)}) {
    const std::scoped_lock lock(peers_mutex);
    if (end && end->type == Type::device && end->device != current() && !peers.contains({current(), end->device})) {
      misuse("without peer access, this copy would go through the host");
    }
  }
  return report(own(stream).copies.enqueue(to, from, size) != 0 ? GPU(Success) : GPU(ErrorInvalidValue));
}

Code GPU(MemsetAsync)(void* to, int value, std::size_t size, GPU(Stream_t) stream) {
  if (value != 0) misuse("the stand-in only clears");
  own(stream).copies.enqueue(to, nullptr, size);
  return GPU(Success);
}

Code GPU(EventCreateWithFlags)(GPU(Event_t) * event, unsigned flags) {
  if ((flags & GPU(EventDisableTiming)) == 0) misuse("an event that keeps time is slow to record");
  *event = reinterpret_cast<GPU(Event_t)>(new StandInEvent{current()});
  return GPU(Success);
}

Code GPU(EventDestroy)(GPU(Event_t) event) {
  delete &own(event);
  return GPU(Success);
}

Code GPU(EventRecord)(GPU(Event_t) event, GPU(Stream_t) stream) {
  if (own(event).device != own(stream).device) return report(GPU(ErrorInvalidResourceHandle));
  own(event).stream = &own(stream);
  own(event).ticket = own(stream).copies.last_ticket();
  return GPU(Success);
}

Code GPU(EventQuery)(GPU(Event_t) event) {
  if (capture_mode != GPU(StreamCaptureModeRelaxed)) misuse("this would break a graph that the application captures");
  current();
  return own(event).stream == nullptr ? GPU(Success) : report(own(event).stream->copies.test(own(event).ticket));
}

Code GPU(EventSynchronize)(GPU(Event_t) event) {
  current();
  return own(event).stream == nullptr ? GPU(Success) : report(own(event).stream->copies.wait(own(event).ticket));
}

Code GPU(IpcGetMemHandle)(GPU(IpcMemHandle_t) * handle, void* pointer) {
  *handle = std::bit_cast<GPU(IpcMemHandle_t)>(make_handle(pointer));
  return GPU(Success);
}

Code GPU(IpcOpenMemHandle)(void** pointer, GPU(IpcMemHandle_t) handle, unsigned flags) {
  if (flags != GPU(IpcMemLazyEnablePeerAccess)) return report(GPU(ErrorInvalidValue));
  *pointer = open(std::bit_cast<Handle>(handle), current());
  return report(*pointer != nullptr ? GPU(Success) : GPU(ErrorInvalidResourceHandle));
}

Code GPU(IpcCloseMemHandle)(void* pointer) {
  release(pointer, Type::imported);
  return GPU(Success);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
