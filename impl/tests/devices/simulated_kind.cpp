// The memory kind "simulated". Device 0 is like a GPU: other processes and network adapters can reach its memory.
// Device 1 can only be copied from and to the host.
#include <algorithm>
#include <cstring>

#include "memory/device.hpp"
#include "os/module.hpp"
#include "tests/devices/simulator.hpp"

namespace hetcomm::detail {
namespace {

using Type = simulator::Allocation::Type;

std::shared_ptr<void> own(void* start, Type type) {
  return {start, [type](void* owned) { simulator::release(owned, type); }};
}

class SimulatedQueue final : public CopyQueue {
 public:
  bool start(std::size_t slot, const Block& to, const Block& from) noexcept override {
    if (tickets_.at(slot) != 0 || to.size() != from.size() || to.size() == 0)
      simulator::misuse("a bad copy was started");
    tickets_[slot] = stream_.enqueue(Internals::address(to), Internals::address(from), to.size());
    return tickets_[slot] != 0;
  }
  CopyState test(std::size_t slot) noexcept override {
    return stream_.test(tickets_.at(slot)) == simulator::Outcome::running ? CopyState::running : wait(slot);
  }
  CopyState wait(std::size_t slot) noexcept override {
    if (tickets_.at(slot) == 0) simulator::misuse("a copy was asked for after its end");
    return stream_.wait(std::exchange(tickets_[slot], 0)) == simulator::Outcome::done ? CopyState::done
                                                                                      : CopyState::failed;
  }

 private:
  simulator::Stream stream_;
  std::array<std::uint64_t, slots> tickets_{};
};

class SimulatedDevice final : public Device, public std::enable_shared_from_this<SimulatedDevice> {
 public:
  explicit SimulatedDevice(bool open) noexcept : Device("simulated"), is_open(open) {}

  std::unique_ptr<CopyQueue> open_queue(Direction /*direction*/) override { return std::make_unique<SimulatedQueue>(); }
  [[nodiscard]] bool reaches(const Device& other) const noexcept override { return is_open && &other == this; }
  /// Short, so that tests go round it.
  [[nodiscard]] std::size_t ring_size() const noexcept override { return std::size_t{1} << 20; }
  std::shared_ptr<Region> import(const DeviceHandle& handle, std::span<const os::Fd> files,
                                 std::size_t size) noexcept override;

  const bool is_open;

 private:
  std::shared_ptr<const void> pin_bytes(std::span<std::byte> bytes) noexcept override {
    return simulator::pin(bytes) ? own(bytes.data(), Type::pinned) : nullptr;
  }
};

class SimulatedRegion final : public Region {
 public:
  SimulatedRegion(std::shared_ptr<void> allocation, std::size_t size,
                  const std::shared_ptr<SimulatedDevice>& device) noexcept
      : Region(allocation.get(), size, device, Lifetime::owned),
        allocation_(std::move(allocation)),
        is_open_(device->is_open) {}

  std::optional<Exported> export_to_process() noexcept override {
    if (!is_open_) return std::nullopt;
    Exported exported{.allocation = allocation_};
    std::ranges::copy(simulator::make_handle(address()), exported.handle.begin());
    return exported;
  }

  std::optional<AdapterView> export_to_adapter() noexcept override {
    if (!is_open_) return std::nullopt;
    return AdapterView{.address = simulator::find(address())->backing};
  }

 private:
  std::shared_ptr<void> allocation_;
  bool is_open_;
};

std::shared_ptr<Region> SimulatedDevice::import(const DeviceHandle& handle, std::span<const os::Fd> /*files*/,
                                                std::size_t size) noexcept {
  simulator::Handle theirs;
  std::memcpy(theirs.data(), handle.data(), theirs.size());
  void* const start = is_open ? simulator::open(theirs, 0) : nullptr;
  if (start == nullptr) return nullptr;
  return std::make_shared<SimulatedRegion>(own(start, Type::imported), size, shared_from_this());
}

std::vector<std::string> list_devices() { return {"open (simulated)", "isolated (simulated)"}; }

std::shared_ptr<Region> allocate(std::size_t size, unsigned index) {
  static const std::array devices{std::make_shared<SimulatedDevice>(true), std::make_shared<SimulatedDevice>(false)};
  void* const start = simulator::allocate(static_cast<int>(index), std::max<std::size_t>(size, 1));
  if (start == nullptr) throw Error(Status::failed, "the simulated device is out of memory");
  simulator::Stream stream;
  stream.wait(stream.enqueue(start, nullptr, size));
  return std::make_shared<SimulatedRegion>(own(start, Type::device), size, devices.at(index));
}

constexpr std::array<MemoryKind, 1> kinds{{{"simulated", list_devices, allocate}}};

}  // namespace
}  // namespace hetcomm::detail

const hetcomm::detail::Module hetcomm_module(hetcomm::detail::kinds);
