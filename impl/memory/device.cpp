#include "memory/device.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include <hetcomm/device.hpp>

namespace hetcomm {
namespace detail {

std::shared_ptr<Region> Device::allocate_shareable(std::size_t size) {
  const auto memory = os::SharedMemory::create(size);
  pin(*memory);
  return std::make_shared<Region>(memory->bytes().data(), size, memory);
}

void Device::pin(const os::SharedMemory& memory) noexcept {
  memory.attach_once(pinning_domain(), [this](std::span<std::byte> bytes) { return pin_bytes(bytes); });
}

bool Device::copy_now(const Block& to, const Block& from) noexcept try {
  if (to.size() == 0) return true;
  const std::scoped_lock lock(queue_mutex_);
  if (!queue_) queue_ = open_queue(Direction::to_device);
  return queue_->start(0, to, from) && queue_->wait(0) == CopyState::done;
} catch (const std::exception&) {
  return false;
}

Buffer from_native(std::string_view kind, const Native& native) {
  return Internals::buffer(find_memory_kind(kind).from_native(native));
}

Stream from_native_stream(std::string_view kind, void* stream) {
  return Internals::stream(find_memory_kind(kind).wrap_stream(stream));
}

Native to_native(std::string_view runtime, Block block) {
  const Device* const device = device_of(block);
  if (device == nullptr || device->runtime() != runtime) {
    throw Error(Status::invalid_argument, "that block is in " + std::string(device ? device->runtime() : "host") +
                                              " memory, not in " + std::string(runtime) + " memory");
  }
  Native native = Internals::region(block)->native();
  native.offset = offset_of(block);
  native.size = block.size();
  return native;
}

namespace {

/// Between two devices that know nothing of each other.
bool copy_through_host(const Block& to, const Block& from) noexcept try {
  std::vector<std::byte> bytes(std::min(to.size(), std::size_t{1} << 20));
  for (std::size_t at = 0; at < to.size(); at += bytes.size()) {
    const Block between = Block(bytes).first(to.size() - at);
    if (!device_of(from)->copy_now(between, Internals::part(from, at, between.size())) ||
        !device_of(to)->copy_now(Internals::part(to, at, between.size()), between)) {
      return false;
    }
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

Buffer wrap_pointer(std::string_view kind, void* pointer, std::size_t size) {
  if (pointer == nullptr) throw Error(Status::invalid_argument, "cannot wrap a null pointer");
  return from_native(kind, {.memory = pointer, .size = size});
}

}  // namespace

Status copy_unordered(const Block& to, const Block& from) noexcept {
  if (to.size() == 0) return Status::ok;
  Device* const target = device_of(to);
  Device* const source = device_of(from);
  bool copied = true;
  if (target == nullptr && source == nullptr) {
    std::memcpy(to.bytes().data(), from.bytes().data(), to.size());
  } else if (target != nullptr && source != nullptr && !target->reaches(*source)) {
    copied = copy_through_host(to, from);
  } else {
    copied = (target != nullptr ? target : source)->copy_now(to, from);
  }
  return copied ? Status::ok : Status::failed;
}

}  // namespace detail

using detail::Internals;

std::vector<std::string> list_devices(std::string_view kind) { return detail::find_memory_kind(kind).list_devices(); }

Status copy(Block to, Block from) noexcept {
  if (to.size() != from.size()) return Status::invalid_argument;
  if (to.size() == 0) return Status::ok;
  if (Internals::read_only(to) || Internals::address(to) == nullptr || Internals::address(from) == nullptr) {
    return Status::invalid_argument;
  }
  if (!detail::await_pending_work(from, false) || !detail::await_pending_work(to, true)) return Status::failed;
  return detail::copy_unordered(to, from);
}

void* device_pointer(Block block) noexcept {
  const detail::Region* const region = Internals::region(block);
  if (region == nullptr) return Internals::address(block);
  std::byte* const start = region->kernel_address();
  return start != nullptr ? start + detail::offset_of(block) : nullptr;
}

Buffer wrap_cuda(void* pointer, std::size_t size) { return detail::wrap_pointer("cuda", pointer, size); }
Buffer wrap_hip(void* pointer, std::size_t size) { return detail::wrap_pointer("hip", pointer, size); }

Stream wrap_cuda_stream(void* stream) { return detail::from_native_stream("cuda", stream); }
Stream wrap_hip_stream(void* stream) { return detail::from_native_stream("hip", stream); }

}  // namespace hetcomm
