// CUDA's runtime API and HIP differ in little but their prefix, so the files of this folder are compiled for each.
// What does differ is declared here, and defined in cuda/cuda.cpp and hip/hip.cpp.
#pragma once

#include GPU_HEADER

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memory/region.hpp"

#define GPU_JOIN_TOKENS(prefix, name) prefix##name
#define GPU_JOIN(prefix, name) GPU_JOIN_TOKENS(prefix, name)
/// `GPU(Malloc)` is `cudaMalloc` or `hipMalloc`.
#define GPU(name) GPU_JOIN(GPU_PREFIX, name)
#define GPU_QUOTE_TOKEN(token) #token
#define GPU_QUOTE(token) GPU_QUOTE_TOKEN(token)
#define GPU_RUNTIME GPU_QUOTE(GPU_PREFIX)

namespace hetcomm::detail::gpu {

using Code = GPU(Error_t);

/// The runtime remembers a failure for the thread's next check, which would be the application's. It may not
/// remember that an event was not ready, and then what it holds is the application's own.
inline bool succeeded(Code code) noexcept {
  if (code != GPU(Success) && GPU(PeekAtLastError)() == code) (void)GPU(GetLastError)();
  return code == GPU(Success);
}

/// What to do about a missing driver or device.
extern const std::string_view cure_for_no_device;
/// And about one for which `wait_for_counter` fails.
extern const std::string_view cure_for_no_waits;

/// For an event that tells when every CPU and device can see a copy's bytes.
extern const unsigned event_flags;

/// Makes a device the thread's current one, and at its end leaves the thread as it found it. Meanwhile the thread
/// may ask after events, which it otherwise must not while any thread of the application captures a graph.
class DeviceScope {
 public:
  /// Changes nothing, for a call that may choose a device by itself.
  DeviceScope() noexcept;
  explicit DeviceScope(int device) noexcept : DeviceScope() {
    entered_ = GPU(SetDevice)(device);
    relaxed_ = entered_ == GPU(Success) && succeeded(GPU(ThreadExchangeStreamCaptureMode)(&capture_mode_));
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  [[nodiscard]] Code entered() const noexcept { return entered_; }

 private:
  /// Before the device is given up, since the call would start one on a thread that has none.
  void restore_capture_mode() noexcept {
    if (relaxed_) succeeded(GPU(ThreadExchangeStreamCaptureMode)(&capture_mode_));
  }

  GPU(StreamCaptureMode) capture_mode_ = GPU(StreamCaptureModeRelaxed);
  bool relaxed_ = false;
  std::uintptr_t before_ = 0;
  Code entered_ = GPU(Success);
};

struct Location {
  enum class Type : std::uint8_t { unknown, pinned, device, managed };
  Type type = Type::unknown;
  int device = 0;
  friend bool operator==(const Location&, const Location&) = default;
};
/// Starts no context.
Location locate(const void* pointer) noexcept;

std::string name_of(int device);

// The rest need the memory's device to be current.

/// The whole allocation that holds `pointer`; or empty.
std::span<std::byte> allocation_of(void* pointer) noexcept;

/// Whether the default stream, and the thread's own if the runtime has such, have nothing left to do.
bool are_default_streams_idle() noexcept;

/// A number that the CPU raises, and a stream can wait for.
struct Counter {
  std::uint64_t* on_host;
  void* on_device;
};
/// One or more, each at zero, which are never freed. Throws Error.
std::vector<Counter> allocate_counters();
/// Has the stream wait until the counter has reached `value`. False if the runtime refuses.
bool wait_for_counter(GPU(Stream_t) stream, const Counter& counter, std::uint64_t value) noexcept;

/// Allocations of one size that lie one after another, each with a descriptor for another process.
struct Chunks {
  std::byte* start;
  std::size_t size;
  std::vector<os::Fd> files{};
};
// These three give nothing where the runtime cannot do it, and throw only `std::bad_alloc`.
/// At least `size` bytes that `export_chunks` takes.
std::shared_ptr<void> allocate_chunk(int device, std::size_t size);
/// The ones that hold `bytes`.
std::optional<Chunks> export_chunks(std::span<std::byte> bytes);
std::shared_ptr<void> import_chunks(int device, std::span<const os::Fd> files, std::size_t chunk_size);

/// See `Region::export_to_adapter` and `Device::flush_adapter_writes`.
std::optional<AdapterView> view_for_adapter(int device, std::span<std::byte> bytes) noexcept;
bool flush_adapter_writes(int device) noexcept;

}  // namespace hetcomm::detail::gpu
