#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "memory/device.hpp"
#include "memory/gpu/vendor.hpp"

namespace hetcomm::detail::gpu {

/// Throws Error as "cannot <action>: <the runtime's words>".
void check(Code code, const std::string& action);

/// Throws Error with `unsupported` rather than say none.
int count_devices();

class Event {
 public:
  /// The device must be current. Throws Error.
  explicit Event(int device);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  /// The device must be current.
  [[nodiscard]] bool record(GPU(Stream_t) stream) const noexcept { return succeeded(GPU(EventRecord)(event_, stream)); }
  [[nodiscard]] CopyState test() const noexcept;
  [[nodiscard]] bool wait() const noexcept;

 private:
  int device_;
  GPU(Event_t) event_ = nullptr;
};

class GpuDevice final : public Device, public std::enable_shared_from_this<GpuDevice> {
 public:
  /// The one object for that device, which is never destroyed: the runtime may have ended first. Throws Error.
  static std::shared_ptr<GpuDevice> at(int index);

  explicit GpuDevice(int index) noexcept : Device(GPU_RUNTIME), index_(index) {}

  [[nodiscard]] int index() const noexcept { return index_; }

  /// One of the library's two, which is never destroyed. This device must be current. Throws Error.
  GPU(Stream_t) stream(Direction direction);
  /// Device memory that another process can open, if there can be such. This device must be current. Throws Error.
  std::shared_ptr<void> allocate(std::size_t size, const std::string& action);

  std::unique_ptr<CopyQueue> open_queue(Direction direction) override;
  /// With unified addressing, any stream copies between any two devices.
  [[nodiscard]] bool reaches(const Device& other) const noexcept override { return other.runtime() == runtime(); }
  std::shared_ptr<Region> import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                 std::size_t size) noexcept override;
  bool flush_adapter_writes() noexcept override;

  /// Keeps copies from and to device `peer` off the host, where the two are connected. This device must be current.
  void befriend(int peer) noexcept;

 private:
  std::shared_ptr<const void> pin_bytes(std::span<std::byte> bytes) noexcept override;

  int index_;
  std::mutex streams_mutex_;
  std::array<GPU(Stream_t), 2> streams_{};
  std::atomic<bool> lacks_ipc_{false};        // Relaxed: it only saves time.
  std::atomic<std::uint64_t> befriended_{0};  // A bit for each peer that has been tried. Relaxed: it only saves time.
};

/// Device or managed memory.
class GpuRegion final : public Region {
 public:
  /// `allocation` frees the memory; it is null for the application's own. Managed memory cannot be exported.
  GpuRegion(std::span<std::byte> bytes, std::shared_ptr<GpuDevice> device, std::shared_ptr<const void> allocation,
            bool exportable) noexcept
      : Region(bytes.data(), bytes.size(), std::move(device), allocation ? Lifetime::owned : Lifetime::borrowed),
        allocation_(std::move(allocation)),
        exportable_(exportable) {}

  std::unique_ptr<Fence> pending_work(bool is_written) override;
  std::optional<Exported> export_to_process() noexcept override;
  std::optional<AdapterView> export_to_adapter() noexcept override;

 private:
  [[nodiscard]] int index() const noexcept { return static_cast<const GpuDevice&>(*device()).index(); }

  std::shared_ptr<const void> allocation_;
  bool exportable_;
};

/// Calls `release(pointer)`, with the device current, when the last copy of the result is destroyed.
inline std::shared_ptr<void> own(void* pointer, int device, Code (*release)(void*)) {
  return {pointer, [device, release](void* owned) {
            const DeviceScope scope(device);
            succeeded(release(owned));
          }};
}

}  // namespace hetcomm::detail::gpu
