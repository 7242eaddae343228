// What the endpoint needs of a device's runtime: asynchronous copies, and host memory that makes them fast.
//
// To add a kind of memory, derive from Device and CopyQueue, and export a MemoryKind from a module libhetcomm-NAME.so,
// which is found by the kind's name. tests/devices/simulated_kind.cpp is a whole example, and `hetcomm-conformance
// --memory=NAME` runs the rules on it.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "base/internals.hpp"
#include "memory/region.hpp"

namespace hetcomm::detail {

/// Each way has its own queue, because a device has an engine for each.
enum class Direction : std::uint8_t { from_device, to_device };

/// A stream or command queue. One thread uses it at a time, and destroys it only when no copy is running.
class CopyQueue {
 public:
  /// How many copies may be under way. The caller names each by a number below this.
  static constexpr std::size_t slots = 32;

  virtual ~CopyQueue() = default;

  /// Begins a copy between blocks of one size, which is not zero. At least one is on a device that this queue's device
  /// reaches, and the other may be on the host. False if nothing was begun.
  virtual bool start(std::size_t slot, const Block& to, const Block& from) noexcept = 0;

  /// Once either has said `done` or `failed`, the copy has let go of its memory and the slot is free.
  virtual CopyState test(std::size_t slot) noexcept = 0;
  virtual CopyState wait(std::size_t slot) noexcept = 0;
};

/// For memory that the CPU copies, so that a copy has ended when it has started.
class CpuCopyQueue : public CopyQueue {
 public:
  CopyState test(std::size_t /*slot*/) noexcept final { return CopyState::done; }
  CopyState wait(std::size_t /*slot*/) noexcept final { return CopyState::done; }
};

/// One device, in one context. Any thread may use it.
class Device {
 public:
  /// `runtime` is a literal, such as "cuda".
  explicit Device(std::string_view runtime) noexcept : runtime_(runtime) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] std::string_view runtime() const noexcept { return runtime_; }

  /// Throws Error. A queue must not need its Device to be destroyed.
  [[nodiscard]] virtual std::unique_ptr<CopyQueue> open_queue(Direction direction) = 0;

  /// Whether this device's queues can copy from and to the memory of `other`.
  [[nodiscard]] virtual bool reaches(const Device& other) const noexcept { return &other == this; }

  /// What a long transfer is staged through: four pieces, each long enough to be worth starting a copy for.
  /// A power of two, from 1 MiB.
  [[nodiscard]] virtual std::size_t ring_size() const noexcept { return std::size_t{4} << 20; }

  /// Host memory that this device copies at full speed. Throws Error.
  [[nodiscard]] virtual std::shared_ptr<Region> allocate_pinned(std::size_t size) { return allocate_shareable(size); }
  /// The same in memory that another process can map, which not every runtime can pin.
  [[nodiscard]] std::shared_ptr<Region> allocate_shareable(std::size_t size);
  /// Pins `memory` until it is unmapped, unless that has been tried. Copies work either way.
  void pin(const os::SharedMemory& memory) noexcept;

  /// Opens what `Region::export_to_process` made in another process, which is not to be trusted. Null if it cannot.
  [[nodiscard]] virtual std::shared_ptr<Region> import(const DeviceHandle& /*handle*/,
                                                       std::span<const os::Fd> /*files*/,
                                                       std::size_t /*size*/) noexcept {
    return nullptr;
  }

  /// Makes what a network adapter has written visible to work launched from now on.
  [[nodiscard]] virtual bool flush_adapter_writes() noexcept { return true; }

  /// As `CopyQueue::start`, and then `wait`.
  [[nodiscard]] bool copy_now(const Block& to, const Block& from) noexcept;

  /// Held between the load and the store of an atomic on this device's memory.
  std::mutex atomics;

 protected:
  /// Memory that one device has pinned serves all that say the same here.
  [[nodiscard]] virtual const void* pinning_domain() const noexcept { return runtime_.data(); }
  /// Destroying the result unpins the bytes. Null if they cannot be pinned.
  [[nodiscard]] virtual std::shared_ptr<const void> pin_bytes(std::span<std::byte> /*bytes*/) noexcept {
    return nullptr;
  }

 private:
  std::string_view runtime_;
  std::mutex queue_mutex_;
  std::unique_ptr<CopyQueue> queue_;  // For `copy_now`.
};

/// Null for a block that the CPU can address.
inline Device* device_of(const Block& block) noexcept {
  return Internals::on_device(block) ? Internals::region(block)->device().get() : nullptr;
}

/// Makes what a network adapter has written to the blocks visible to work on their devices.
inline bool flush_adapter_writes(std::span<const Block> blocks) noexcept {
  const Device* flushed = nullptr;
  for (const Block& block : blocks) {
    Device* const device = device_of(block);
    if (device != nullptr && std::exchange(flushed, device) != device && !device->flush_adapter_writes()) return false;
  }
  return true;
}

/// As `hetcomm::copy` for blocks that have been checked, but without waiting for any work of the application's.
[[nodiscard]] Status copy_unordered(const Block& to, const Block& from) noexcept;

/// Waits, without a limit, for the block's `Region::pending_work`. False if that has failed.
inline bool await_pending_work(const Block& block, bool is_written) noexcept try {
  const auto fence = Internals::on_device(block) ? Internals::region(block)->pending_work(is_written) : nullptr;
  return !fence || fence->wait();
} catch (const std::exception&) {
  return false;
}

/// How far into its region a block starts.
inline std::size_t offset_of(const Block& block) noexcept {
  return reinterpret_cast<std::uintptr_t>(Internals::address(block)) -
         reinterpret_cast<std::uintptr_t>(Internals::region(block)->address());
}

}  // namespace hetcomm::detail
