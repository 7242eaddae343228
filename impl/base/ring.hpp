#pragma once

#include <bit>
#include <cstddef>
#include <vector>

namespace hetcomm::detail {

/// A queue that never allocates once it is made, and whose items stay in place. Its user keeps it from overflowing.
template <class Item>
class Ring {
 public:
  explicit Ring(std::size_t capacity) : items_(std::bit_ceil(capacity)), mask_(items_.size() - 1) {}

  [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const noexcept { return tail_ - head_; }
  [[nodiscard]] std::size_t room() const noexcept { return mask_ + 1 - size(); }
  /// Counted from the front.
  [[nodiscard]] Item& operator[](std::size_t index) noexcept { return items_[(head_ + index) & mask_]; }
  [[nodiscard]] Item& front() noexcept { return (*this)[0]; }

  /// Adds the item that is at index `size()`, as it is.
  Item& grow() noexcept { return items_[tail_++ & mask_]; }
  Item& push(const Item& item) noexcept { return grow() = item; }
  // With each of these, the item stays readable until the next `push`.
  Item& pop_back() noexcept { return items_[--tail_ & mask_]; }
  Item& pop() noexcept { return items_[head_++ & mask_]; }

 private:
  std::vector<Item> items_;
  std::size_t mask_;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace hetcomm::detail
