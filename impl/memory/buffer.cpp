#include <algorithm>
#include <cctype>
#include <string>

#include <hetcomm/buffer.hpp>

#include "base/internals.hpp"
#include "memory/region.hpp"
#include "os/release_thread.hpp"

namespace hetcomm {
namespace {

bool mentions(std::string_view line, std::string_view text) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return text.empty() || !std::ranges::search(line, text, {}, lower, lower).empty();
}

unsigned choose_device(const detail::MemoryKind& kind, const Memory& memory) {
  const std::vector<std::string> lines = kind.list_devices();
  std::string choices;
  for (unsigned index = 0, matches = 0; index < lines.size(); ++index) {
    if (mentions(lines[index], memory.match) && matches++ == memory.device) return index;
    choices += (index == 0 ? "" : "; ") + std::to_string(index) + ": " + lines[index];
  }
  const std::string among = memory.match.empty() ? "" : " among those that match '" + std::string(memory.match) + "'";
  throw Error(Status::invalid_argument, std::string(kind.name) + " memory has no device " +
                                            std::to_string(memory.device) + among + "; here are " + choices);
}

}  // namespace

Block detail::Internals::whole(Region& region) noexcept {
  Block block(region.address(), region.size());
  block.region_ = &region;
  if (region.device()) block.traits_ = Block::on_device;
  return block;
}

Buffer::Buffer(std::shared_ptr<detail::Region> region) noexcept
    : region_(std::move(region)), whole_(detail::Internals::whole(*region_)) {}

Buffer Buffer::allocate(std::size_t size, Memory memory) {
  const detail::MemoryKind& kind = detail::find_memory_kind(memory.kind);
  const unsigned device = choose_device(kind, memory);
  try {
    return Buffer(kind.allocate(size, device));
  } catch (const Error&) {
    // What the library has let go of may make room.
    if (!detail::await_releases(os::deadline_after(std::chrono::seconds(1)))) throw;
  }
  return Buffer(kind.allocate(size, device));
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
