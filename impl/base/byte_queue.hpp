#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>

namespace hetcomm::detail {

/// Bytes on their way into or out of a stream, contiguous, in storage of a fixed size.
class ByteQueue {
 public:
  explicit ByteQueue(std::size_t capacity) : storage_(new(alignment) std::byte[capacity]), capacity_(capacity) {}

  [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
  [[nodiscard]] std::size_t size() const noexcept { return end_ - begin_; }
  [[nodiscard]] std::span<std::byte> data() const noexcept { return {storage_.get() + begin_, size()}; }

  /// Touches the pages that hold no data, so that their first use need not.
  void fault_in() noexcept { std::memset(storage_.get() + end_, 0, capacity_ - end_); }

  /// Removes the first `count` bytes, which stay readable until the next `room`.
  std::span<std::byte> take(std::size_t count) noexcept {
    const auto taken = data().first(count);
    begin_ += count;
    if (empty()) begin_ = end_ = 0;
    return taken;
  }

  /// Space to append to: at least `wanted` bytes, if that many are free.
  [[nodiscard]] std::span<std::byte> room(std::size_t wanted) noexcept {
    if (capacity_ - end_ < wanted && capacity_ - size() >= wanted) {
      std::memmove(storage_.get(), storage_.get() + begin_, size());
      end_ = size();
      begin_ = 0;
    }
    return {storage_.get() + end_, capacity_ - end_};
  }

  /// Counts the first `count` bytes of `room` as data, and returns them.
  std::span<std::byte> grow(std::size_t count) noexcept {
    end_ += count;
    return {storage_.get() + end_ - count, count};
  }

  /// `room` must have shown that they fit.
  void append(std::span<const std::byte> bytes) noexcept {
    std::memcpy(grow(bytes.size()).data(), bytes.data(), bytes.size());
  }

 private:
  static constexpr std::align_val_t alignment{64};  // The kernel's copies are much faster between like alignments.
  struct Free {
    void operator()(std::byte* bytes) const noexcept { ::operator delete[](bytes, alignment); }
  };

  std::unique_ptr<std::byte, Free> storage_;
  std::size_t capacity_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace hetcomm::detail
