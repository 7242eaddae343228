// Where HIP differs from CUDA.
#include "memory/gpu/gpu_device.hpp"

namespace hetcomm::detail::gpu {
namespace {

// HIP 6 renamed the field.
hipMemoryType type_in(const auto& attributes) noexcept {
  if constexpr (requires { attributes.type; }) {
    return attributes.type;
  } else {
    return attributes.memoryType;
  }
}

}  // namespace

const std::string_view cure_for_no_device = "it needs an AMD GPU, the amdgpu driver, and access to /dev/kfd";

const std::string_view cure_for_no_waits = "use a later ROCm, or leave the request with the default stream";

// Without the second, host memory that is not coherent need not hold the bytes when the event is done.
const unsigned event_flags = hipEventDisableTiming | hipEventReleaseToSystem;

DeviceScope::DeviceScope() noexcept {
  int device = 0;
  succeeded(hipGetDevice(&device));
  before_ = static_cast<std::uintptr_t>(device);
}

DeviceScope::~DeviceScope() {
  restore_capture_mode();
  succeeded(hipSetDevice(static_cast<int>(before_)));
}

Location locate(const void* pointer) noexcept {
  hipPointerAttribute_t attributes{};
  Code code = hipPointerGetAttributes(&attributes, pointer);
  // Older runtimes look for the memory on the current device alone, and say this if that cannot map it.
  for (int device = 0; !succeeded(code); ++device) {
    if (code != hipErrorOutOfMemory) return {};
    const DeviceScope scope(device);
    code = scope.entered() == hipSuccess ? hipPointerGetAttributes(&attributes, pointer) : scope.entered();
  }
  if (attributes.isManaged != 0) return {Location::Type::managed, attributes.device};
  if (type_in(attributes) == hipMemoryTypeHost) return {Location::Type::pinned, std::max(attributes.device, 0)};
  if (type_in(attributes) == hipMemoryTypeDevice) return {Location::Type::device, attributes.device};
  return {};
}

std::string name_of(int device) {
  std::array<char, 256> name{};
  check(hipDeviceGetName(name.data(), static_cast<int>(name.size() - 1), device),
        "describe device " + std::to_string(device));
  return name.data();
}

std::span<std::byte> allocation_of(void* pointer) noexcept {
  hipDeviceptr_t base = nullptr;
  std::size_t size = 0;
  if (!succeeded(hipMemGetAddressRange(&base, &size, pointer))) return {};
  return {static_cast<std::byte*>(base), size};
}

bool are_default_streams_idle() noexcept { return succeeded(hipStreamQuery(nullptr)); }

// A stream waits only on signal memory, which comes a word at a time.
std::vector<Counter> allocate_counters() {
  int device = 0;
  int can_wait = 0;
  if (!succeeded(hipGetDevice(&device)) ||
      !succeeded(hipDeviceGetAttribute(&can_wait, hipDeviceAttributeCanUseStreamWaitValue, device)) || can_wait == 0) {
    throw Error(Status::unsupported,
                "this hip device cannot make a stream wait for a value in memory; " + std::string(cure_for_no_waits));
  }
  void* word = nullptr;
  check(hipExtMallocWithFlags(&word, sizeof(std::uint64_t), hipMallocSignalMemory), "allocate memory for a stream");
  *static_cast<std::uint64_t*>(word) = 0;
  return {{static_cast<std::uint64_t*>(word), word}};
}

bool wait_for_counter(hipStream_t stream, const Counter& counter, std::uint64_t value) noexcept {
  return succeeded(hipStreamWaitValue64(stream, counter.on_device, value, hipStreamWaitValueGte, UINT64_MAX));
}

// Every AMD GPU has the older way of sharing.
std::shared_ptr<void> allocate_chunk(int /*device*/, std::size_t /*size*/) { return nullptr; }
std::optional<Chunks> export_chunks(std::span<std::byte> /*bytes*/) { return std::nullopt; }
std::shared_ptr<void> import_chunks(int /*device*/, std::span<const os::Fd> /*files*/, std::size_t /*chunk_size*/) {
  return nullptr;
}

// An adapter's writes may rest in the GPU's host data path, which HIP has no call to flush, so R4 could not be kept.
std::optional<AdapterView> view_for_adapter(int /*device*/, std::span<std::byte> /*bytes*/) noexcept {
  return std::nullopt;
}

bool flush_adapter_writes(int /*device*/) noexcept { return true; }

}  // namespace hetcomm::detail::gpu
