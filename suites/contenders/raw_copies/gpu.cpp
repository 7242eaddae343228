// cudaMemcpyAsync or hipMemcpyAsync: this file is compiled for each.
#include <array>
#include <stdexcept>

#include "gpu/runtime.hpp"
#include "performance/devices/raw_copies.hpp"

namespace hetbench {
namespace {

void check(GPU(Error_t) code) {
  if (code != GPU(Success)) throw std::runtime_error(std::string(GPU_RUNTIME ": ") + GPU(GetErrorString)(code));
}

/// The two runtimes name the type of the attributes differently.
template <class Attributes>
int device_of(GPU(Error_t) (*ask)(Attributes*, const void*), const void* pointer) {
  Attributes attributes{};
  // Older HIP runtimes find memory only on the current device. Past the last device, choosing one fails.
  for (int device = 0; ask(&attributes, pointer) != GPU(Success); ++device) check(GPU(SetDevice)(device));
  return attributes.device;
}

class GpuCopies final : public RawCopies {
 public:
  explicit GpuCopies(const hetcomm::Buffer& memory) {
    const int device = device_of(GPU(PointerGetAttributes), hetcomm::device_pointer(memory));
    check(GPU(SetDevice)(device));
    int devices = 0;
    check(GPU(GetDeviceCount)(&devices));
    // As hetcomm does, or a copy between two devices would go through the host. It fails if it has been done before.
    for (int peer = 0, can = 0; peer < devices; ++peer) {
      if (peer == device || GPU(DeviceCanAccessPeer)(&can, device, peer) != GPU(Success) || can == 0) continue;
      if (GPU(DeviceEnablePeerAccess)(peer, 0) != GPU(Success)) (void)GPU(GetLastError)();
    }
    GPU(Stream_t) stream = nullptr;
    check(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)));
    stream_.reset(stream, GPU(StreamDestroy));
    for (auto& owner : events_) {
      GPU(Event_t) event = nullptr;
      check(GPU(EventCreateWithFlags)(&event, GPU(EventDisableTiming)));
      owner.reset(event, GPU(EventDestroy));
    }
  }

  void start(std::size_t slot, hetcomm::Block to, hetcomm::Block from) override {
    check(GPU(MemcpyAsync)(hetcomm::device_pointer(to), hetcomm::device_pointer(from), to.size(), GPU(MemcpyDefault),
                           stream_.get()));
    check(GPU(EventRecord)(events_[slot].get(), stream_.get()));
  }
  void wait(std::size_t slot) override { check(GPU(EventSynchronize)(events_[slot].get())); }
  [[nodiscard]] std::string call(hetcomm::Block /*to*/, hetcomm::Block /*from*/) const override {
    return GPU_QUOTE(GPU(MemcpyAsync));
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override {
    const hetcomm::Buffer buffer = hetcomm::Buffer::allocate(size, {GPU_RUNTIME "-pinned"});
    return {std::make_shared<hetcomm::Buffer>(buffer), buffer.bytes().data()};
  }

  std::shared_ptr<void> pin(std::span<std::byte> bytes) override {
    if (GPU(HostRegister)(bytes.data(), bytes.size(), GPU(HostRegisterPortable)) != GPU(Success)) return nullptr;
    return {bytes.data(), GPU(HostUnregister)};
  }

 private:
  std::shared_ptr<std::remove_pointer_t<GPU(Stream_t)>> stream_;
  std::array<std::shared_ptr<std::remove_pointer_t<GPU(Event_t)>>, slots> events_;
};

}  // namespace
}  // namespace hetbench

hetbench::RawCopies* hetbench_open_raw_copies(const hetcomm::Buffer& memory) { return new hetbench::GpuCopies(memory); }
