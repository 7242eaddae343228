#pragma once

#include <functional>
#include <vector>

#include "os/sealed_memory.hpp"
#include "topic/layout.hpp"

namespace hetcomm::detail::topic {

/// Memory for frames of one size, in slots that are allocated when they are first needed, and never move.
class Slots {
 public:
  /// `capacity` is the most that there may be. Throws Error.
  Slots(std::size_t size, std::uint32_t count, std::uint32_t capacity, const Memory& memory);

  [[nodiscard]] std::uint32_t count() const noexcept { return static_cast<std::uint32_t>(buffers_.size()); }
  [[nodiscard]] std::uint32_t capacity() const noexcept { return static_cast<std::uint32_t>(blocks_.size()); }
  /// Returns the new one's number. Throws Error.
  std::uint32_t add();

  /// Any thread may ask for a slot that it has been told of.
  [[nodiscard]] const Block& operator[](std::uint32_t slot) const noexcept { return blocks_[slot]; }

  [[nodiscard]] bool is_host_memory() const noexcept { return memory_ != nullptr; }
  /// Of host memory. Whoever is given it can only read.
  [[nodiscard]] int file() const noexcept { return memory_->file(); }

 private:
  std::size_t size_;
  std::string kind_, match_;
  unsigned device_;
  std::shared_ptr<os::SealedMemory> memory_;
  std::vector<Buffer> buffers_;
  std::vector<Block> blocks_;  // As many as there may be.
};

/// Runs `reserve`, which maps all the slots that there may be, and adds the cure to its Error.
void reserve_slots(const std::function<void()>& reserve);

/// A runtime cannot open a handle that its own process has made, so readers in the publisher's process look its slots
/// up by `Terms::topic`. Null in any other process.
void list_slots(std::uint64_t topic, const std::shared_ptr<const Slots>& slots);
std::shared_ptr<const Slots> find_slots(std::uint64_t topic);

}  // namespace hetcomm::detail::topic
