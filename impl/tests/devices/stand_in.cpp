// The calls of CUDA's or HIP's runtime that hetcomm and hetbench make, on the simulator, as the vendors document them.
// Where a real runtime would let a mistake pass or do something slow, this one aborts. No stream runs, not even the
// default one, until something asks after it.
#include "tests/devices/stand_in.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "memory/gpu/vendor.hpp"
#include "tests/devices/simulator.hpp"

namespace {

using namespace hetcomm::simulator;
using hetcomm::detail::gpu::Code;
using Type = Allocation::Type;

constexpr int urgent = -1;
constexpr std::uintptr_t device_address_bit = std::uintptr_t{1} << 55;

struct StandInStream : std::enable_shared_from_this<StandInStream> {
  StandInStream(int its_device, int its_priority) : device(its_device), priority(its_priority) {}
  Outcome drain() { return copies.wait(copies.last_ticket()); }

  int device;
  int priority;
  Stream copies;
};

struct StandInEvent {
  int device;
  std::shared_ptr<StandInStream> stream{};
  std::uint64_t ticket = 0;
};

struct Streams {
  std::mutex mutex;
  std::vector<std::shared_ptr<StandInStream>> all;  // It begins with each device's default stream.
  std::list<std::vector<std::byte>> bounce_buffers;
  std::list<std::uint64_t> callbacks;
};

Streams& streams() {
  static auto* const instance = [] {
    auto* const made = new Streams;  // Never freed, like a driver.
    for (int device = 0; device < device_count; ++device)
      made->all.push_back(std::make_shared<StandInStream>(device, 0));
    return made;
  }();
  return *instance;
}

std::atomic<unsigned> used_contexts{0};
std::atomic<bool> is_capturing{false};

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

/// Null, and CUDA's names for the legacy stream and the thread's own, which here are one.
bool is_default(GPU(Stream_t) stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 2; }

StandInStream& own(GPU(Stream_t) stream) {
  if (!is_default(stream)) return *reinterpret_cast<StandInStream*>(stream);
  if (is_capturing) misuse("a use of the default stream would spoil the graph that is being captured");
  const std::scoped_lock lock(streams().mutex);
  return *streams().all.at(static_cast<std::size_t>(current()));
}

/// As freeing, closing and unpinning may: waits for all the application's work.
void synchronize_devices() {
  std::unique_lock lock(streams().mutex);
  const auto all = streams().all;
  lock.unlock();
  for (const auto& stream : all) {
    if (stream->priority != urgent) stream->drain();
  }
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

int hetcomm::simulator::start_context() {
  current_device() = std::max(current_device(), 0);
  used_contexts |= 1U << current_device();
  return current_device();
}

unsigned hetcomm::simulator::take_used_contexts() { return used_contexts.exchange(0); }

bool hetcomm::simulator::is_jetson() {
  const char* const model = std::getenv("STAND_IN_GPU");
  return model != nullptr && std::string_view(model) == "jetson";
}

void* hetcomm::simulator::as_device_address(void* pinned) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(pinned) | device_address_bit);
}

void* hetcomm::simulator::as_host_address(const void* either) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(either) & ~device_address_bit);
}

void hetcomm::simulator::enqueue_wait(void* stream, const std::uint64_t* counter, std::uint64_t value) {
  own(static_cast<GPU(Stream_t)>(stream)).copies.enqueue_wait(counter, value);
}

void hetcomm::simulator::set_capturing(bool on) { is_capturing = on; }

StreamCounts hetcomm::simulator::count_streams() {
  const std::scoped_lock lock(streams().mutex);
  StreamCounts counts{.ordinary = -device_count};
  for (const auto& stream : streams().all) ++(stream->priority == urgent ? counts.urgent : counts.ordinary);
  return counts;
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
  start_context();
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
  synchronize_devices();
  const auto found = find(pointer);
  release(pointer, found && found->type == Type::managed ? Type::managed : Type::device);
  return GPU(Success);
}

Code GPU(HostRegister)(void* pointer, std::size_t size, unsigned /*flags*/) {
  return report(pin({static_cast<std::byte*>(pointer), size}, current()) ? GPU(Success) : GPU(ErrorMemoryAllocation));
}

Code GPU(HostUnregister)(void* pointer) {
  synchronize_devices();
  release(pointer, Type::pinned);
  return GPU(Success);
}

Code GPU(HostGetDevicePointer)(void** on_device, void* pinned, unsigned /*flags*/) {
  current();
  *on_device = as_device_address(pinned);
  return GPU(Success);
}

Code GPU(DeviceGetStreamPriorityRange)(int* lowest, int* highest) {
  *lowest = 0;
  *highest = urgent;
  return GPU(Success);
}

Code GPU(StreamCreateWithPriority)(GPU(Stream_t) * stream, unsigned flags, int priority) {
  if (flags != GPU(StreamNonBlocking)) misuse("a stream would wait for the application's default stream");
  const std::scoped_lock lock(streams().mutex);
  *stream = reinterpret_cast<GPU(Stream_t)>(
      streams().all.emplace_back(std::make_shared<StandInStream>(current(), priority)).get());
  return GPU(Success);
}

Code GPU(StreamCreateWithFlags)(GPU(Stream_t) * stream, unsigned flags) {
  return GPU(StreamCreateWithPriority)(stream, flags, 0);
}

Code GPU(StreamDestroy)(GPU(Stream_t) stream) {
  const std::shared_ptr<StandInStream> ended = own(stream).shared_from_this();
  const std::scoped_lock lock(streams().mutex);
  std::erase(streams().all, ended);
  return GPU(Success);
}

Code GPU(StreamSynchronize)(GPU(Stream_t) stream) { return report(own(stream).drain()); }

Code GPU(StreamQuery)(GPU(Stream_t) stream) {
  Stream& copies = own(stream).copies;
  return report(copies.test(copies.last_ticket()));
}

Code GPU(StreamIsCapturing)(GPU(Stream_t) stream, GPU(StreamCaptureStatus) * status) {
  *status = GPU(StreamCaptureStatusNone);
  return report(is_default(stream) && is_capturing ? GPU(ErrorStreamCaptureImplicit) : GPU(Success));
}

// The callback serves only to take time, so it begins at once.
Code GPU(StreamAddCallback)(GPU(Stream_t) stream, GPU(StreamCallback_t) callback, void* data, unsigned /*flags*/) {
  std::unique_lock lock(streams().mutex);
  std::uint64_t& has_ended = streams().callbacks.emplace_back(0);
  lock.unlock();
  enqueue_wait(stream, &has_ended, 1);
  std::thread([=, &has_ended] {
    callback(stream, GPU(Success), data);
    std::atomic_ref<std::uint64_t>{has_ended}.store(1);
  }).detach();
  return GPU(Success);
}

// From pageable memory to a device, it returns once the bytes are in a buffer of the driver's.
Code GPU(Memcpy)(void* to, const void* from, std::size_t size, GPU(MemcpyKind) kind) {
  const bool is_pageable = !find(from);
  if (is_pageable) {
    const std::scoped_lock lock(streams().mutex);
    const auto* const bytes = static_cast<const std::byte*>(from);
    from = streams().bounce_buffers.emplace_back(bytes, bytes + size).data();
  }
  const Code code = GPU(MemcpyAsync)(to, from, size, kind, nullptr);
  return code != GPU(Success) || is_pageable ? code : GPU(StreamSynchronize)(nullptr);
}

Code GPU(MemcpyAsync)(void* to, const void* from, std::size_t size, GPU(MemcpyKind) kind, GPU(Stream_t) stream) {
  if (kind != GPU(MemcpyDefault)) misuse("the stand-in copies only by address");
  to = as_host_address(to);
  from = as_host_address(from);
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
  own(event).stream = own(stream).shared_from_this();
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
  if (is_jetson()) return report(GPU(ErrorNotSupported));
  if (const auto found = find(pointer); found && found->type == Type::reserved) return report(GPU(ErrorInvalidValue));
  *handle = std::bit_cast<GPU(IpcMemHandle_t)>(make_handle(pointer));
  return GPU(Success);
}

Code GPU(IpcOpenMemHandle)(void** pointer, GPU(IpcMemHandle_t) handle, unsigned flags) {
  if (is_jetson()) return report(GPU(ErrorNotSupported));
  if (flags != GPU(IpcMemLazyEnablePeerAccess)) return report(GPU(ErrorInvalidValue));
  *pointer = open(std::bit_cast<Handle>(handle), current());
  return report(*pointer != nullptr ? GPU(Success) : GPU(ErrorInvalidResourceHandle));
}

Code GPU(IpcCloseMemHandle)(void* pointer) {
  synchronize_devices();
  release(pointer, Type::imported);
  return GPU(Success);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
