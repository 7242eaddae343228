// sycl::queue::memcpy.
#include <array>

#include <hetcomm/sycl.hpp>

#include "performance/devices/raw_copies.hpp"

namespace hetbench {
namespace {

class SyclCopies final : public RawCopies {
 public:
  explicit SyclCopies(const hetcomm::Buffer& memory) : queue_(hetcomm::sycl_queue(memory)) {}

  void start(std::size_t slot, hetcomm::Block to, hetcomm::Block from) override {
    events_[slot] = queue_.memcpy(hetcomm::device_pointer(to), hetcomm::device_pointer(from), to.size());
  }
  void wait(std::size_t slot) override { events_[slot].wait(); }
  [[nodiscard]] std::string call(hetcomm::Block /*to*/, hetcomm::Block /*from*/) const override {
    return "sycl::queue::memcpy";
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override {
    void* const memory = sycl::malloc_host(size, queue_);
    if (memory == nullptr) throw std::bad_alloc();
    return {static_cast<std::byte*>(memory), [queue = queue_](std::byte* owned) { sycl::free(owned, queue); }};
  }

  std::shared_ptr<void> pin(std::span<std::byte> bytes) override {
    namespace extension = sycl::ext::oneapi::experimental;
    try {
      extension::prepare_for_device_copy(bytes.data(), bytes.size(), queue_);
    } catch (const sycl::exception&) {
      return nullptr;  // Not every back end can.
    }
    return {bytes.data(), [queue = queue_](void* pinned) { extension::release_from_device_copy(pinned, queue); }};
  }

 private:
  sycl::queue queue_;
  std::array<sycl::event, slots> events_;
};

}  // namespace
}  // namespace hetbench

hetbench::RawCopies* hetbench_open_raw_copies(const hetcomm::Buffer& memory) {
  return new hetbench::SyclCopies(memory);
}
