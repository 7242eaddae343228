#include <string>

#include <hetcomm/buffer.hpp>

#include "core/region.hpp"

namespace hetcomm {

Buffer::Buffer(std::shared_ptr<detail::Region> region) noexcept
    : region_(std::move(region)), whole_(region_->address(), region_->size()) {
  whole_.region_ = region_.get();
}

Buffer Buffer::allocate(std::size_t size, Memory memory) {
  return Buffer(detail::find_memory_kind(memory.kind).allocate(size, memory.device));
}

Buffer Buffer::wrap(std::span<std::byte> bytes) {
  return Buffer(std::make_shared<detail::Region>(bytes.data(), bytes.size()));
}

Block Buffer::block(std::size_t offset, std::size_t size) const {
  Block part = *this;
  if (offset > part.size_ || size > part.size_ - offset) {
    throw Error(Status::invalid_argument, std::to_string(size) + " bytes at offset " + std::to_string(offset) +
                                              " are outside a buffer of " + std::to_string(part.size_));
  }
  part.address_ += offset;
  part.size_ = size;
  return part;
}

}  // namespace hetcomm
