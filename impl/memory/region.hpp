// The seam between the endpoint and the kinds of memory. What a kind does on a device is in device.hpp.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hetcomm/buffer.hpp>
#include <hetcomm/device.hpp>

#include "memory/ordering.hpp"
#include "os/shared_memory.hpp"

namespace hetcomm::detail {

class Device;

/// Names device memory to another process on this host. Its meaning is the runtime's own.
using DeviceHandle = std::array<std::byte, 96>;

inline constexpr std::size_t max_exported_files = 128;

struct Exported {
  DeviceHandle handle{};
  std::shared_ptr<const void> allocation;  ///< Puts off freeing the memory, while the other process has it open.
  std::vector<os::Fd> files{};             ///< They travel with the handle. There are at most `max_exported_files`.
};

/// How a network adapter gets at device memory.
struct AdapterView {
  enum class Runtime : std::uint8_t { none, cuda, dma_buf };
  Runtime runtime = Runtime::none;
  int device = 0;
  void* address = nullptr;  ///< What to register, where the kernel knows the runtime's addresses;
  os::Fd dma_buf;           ///< and otherwise this, if the runtime can make one.
  std::uint64_t dma_buf_offset = 0;
};

/// The memory behind a Buffer. A kind of memory derives from it to own what it allocated.
class Region : public std::enable_shared_from_this<Region> {
 public:
  /// Whether the memory is sure to last as long as the Region. The application's own need not, after a transfer.
  enum class Lifetime : std::uint8_t { borrowed, owned };

  Region(std::byte* address, std::size_t size, std::shared_ptr<os::SharedMemory> shared = nullptr) noexcept
      : address_(address), size_(size), shared_(std::move(shared)) {}
  /// Unless `device` is null, nothing else may use these addresses.
  Region(void* address, std::size_t size, std::shared_ptr<Device> device, Lifetime lifetime) noexcept
      : address_(static_cast<std::byte*>(address)), size_(size), device_(std::move(device)), lifetime_(lifetime) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// For memory that has no pointer: addresses that serve to count offsets, and fault if they are used.
  static void* no_address() noexcept { return reinterpret_cast<void*>(~std::uintptr_t{0} / 2 + 1); }

  [[nodiscard]] std::byte* address() const noexcept { return address_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The file that starts at `address()`, which another process can map; or null.
  [[nodiscard]] const os::SharedMemory* shared() const noexcept { return shared_.get(); }

  [[nodiscard]] bool is_owned() const noexcept { return lifetime_ == Lifetime::owned || shared_; }

  /// What `device_pointer` gives for its start.
  [[nodiscard]] virtual std::byte* kernel_address() const noexcept {
    return address_ != no_address() ? address_ : nullptr;
  }

  /// Null for host memory. The rest is only for memory that has a device.
  [[nodiscard]] const std::shared_ptr<Device>& device() const noexcept { return device_; }

  [[nodiscard]] virtual Native native() const noexcept { return {.memory = address_}; }
  /// The work that a transfer waits for unless it is told otherwise, such as a default stream's. `is_written` says
  /// whether the transfer changes the memory. Null if there is none now. Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Fence> pending_work(bool /*is_written*/) { return nullptr; }
  /// Each is empty where the runtime cannot do it.
  [[nodiscard]] virtual std::optional<Exported> export_to_process() noexcept { return std::nullopt; }
  [[nodiscard]] virtual std::optional<AdapterView> export_to_adapter() noexcept { return std::nullopt; }

 private:
  std::byte* address_;
  std::size_t size_;
  std::shared_ptr<os::SharedMemory> shared_;
  std::shared_ptr<Device> device_;
  Lifetime lifetime_ = Lifetime::borrowed;
};

/// What `Memory::kind` names. Kinds are listed in memory/registry.cpp. Every function throws Error.
struct MemoryKind {
  std::string_view name;
  /// One line for each device, in which `Memory::match` is looked for. Throws rather than give none.
  std::vector<std::string> (*list_devices)();
  /// `device` is an index into that list.
  std::shared_ptr<Region> (*allocate)(std::size_t size, unsigned device);
  /// See `detail::from_native`.
  std::shared_ptr<Region> (*from_native)(const Native& native) = nullptr;
  /// See `detail::from_native_stream`.
  std::shared_ptr<UserStream> (*wrap_stream)(void* stream) = nullptr;
};

/// Loads the kind's module if need be. Throws Error naming the choices, or why the module cannot be had.
const MemoryKind& find_memory_kind(std::string_view name);

}  // namespace hetcomm::detail
