#pragma once

#include <level_zero/ze_api.h>

#include <memory>
#include <string>
#include <vector>

#include "memory/device.hpp"

namespace hetcomm::detail::ze {

/// Throws Error as "Level Zero cannot <action>: <cause>".
void check(ze_result_t code, const std::string& action);

struct Installed {
  ze_driver_handle_t driver;
  ze_device_handle_t device;
  std::string line;
};
/// Throws Error rather than give none.
const std::vector<Installed>& installed();

/// One device, in one context.
class ZeDevice final : public Device, public std::enable_shared_from_this<ZeDevice> {
 public:
  /// The one object for these, while anything uses it. Throws Error.
  static std::shared_ptr<ZeDevice> in(ze_context_handle_t context, ze_device_handle_t device);

  ZeDevice(ze_context_handle_t context, ze_device_handle_t device) noexcept
      : Device("ze"), context_(context), handle_(device) {}

  [[nodiscard]] ze_context_handle_t context() const noexcept { return context_; }
  [[nodiscard]] ze_device_handle_t handle() const noexcept { return handle_; }

  /// Zeroed. Throws Error.
  std::shared_ptr<Region> allocate(std::size_t size);

  std::unique_ptr<CopyQueue> open_queue(Direction direction) override;
  std::shared_ptr<Region> allocate_pinned(std::size_t size) override;
  std::shared_ptr<Region> import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                 std::size_t size) noexcept override;

 private:
  [[nodiscard]] std::shared_ptr<void> own(void* pointer) const;
  [[nodiscard]] ze_driver_handle_t driver() const noexcept;
  [[nodiscard]] const void* pinning_domain() const noexcept override { return driver(); }
  std::shared_ptr<const void> pin_bytes(std::span<std::byte> bytes) noexcept override;

  ze_context_handle_t context_;
  ze_device_handle_t handle_;
};

/// Device or shared memory.
class ZeRegion final : public Region {
 public:
  /// `allocation` frees the memory; it is null for the application's own.
  ZeRegion(void* address, std::size_t size, const std::shared_ptr<ZeDevice>& device, std::shared_ptr<void> allocation,
           bool exportable) noexcept
      : Region(address, size, device, allocation ? Lifetime::owned : Lifetime::borrowed),
        device_(*device),
        allocation_(std::move(allocation)),
        exportable_(exportable) {}

  [[nodiscard]] Native native() const noexcept override {
    return {.memory = address(), .context = device_.context(), .device = device_.handle()};
  }
  std::optional<Exported> export_to_process() noexcept override;

 private:
  const ZeDevice& device_;
  std::shared_ptr<void> allocation_;
  bool exportable_;
};

/// The whole allocation that holds `pointer`; or empty.
std::span<std::byte> allocation_of(ze_context_handle_t context, const void* pointer) noexcept;

}  // namespace hetcomm::detail::ze
