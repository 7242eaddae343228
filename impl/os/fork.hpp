// What a forked child must not share with its parent.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace hetcomm::os {

/// Runs a function in each child that is forked while it exists, before `fork` returns there. The child's other threads
/// are gone, whatever they were doing, so the function must take no lock.
class ForkHook {
 public:
  /// Throws Error.
  explicit ForkHook(std::function<void()> in_child);
  ForkHook(const ForkHook&) = delete;
  ForkHook& operator=(const ForkHook&) = delete;
  ~ForkHook();

 private:
  struct List;
  static List& hooks();
  friend class ForkMark;

  std::function<void()> in_child_;
  List& list_;  // Each module has its own, and may destroy what another made.
  ForkHook* next_ = nullptr;
  ForkHook** link_ = nullptr;
};

/// Has a descriptor closed in each forked child.
class ForkMark {
 public:
  ForkMark() noexcept = default;
  explicit ForkMark(int fd) noexcept;

  /// Ends that. False in a child, where the descriptor is closed already and its number may mean another.
  [[nodiscard]] bool remove() const noexcept {
    std::uint8_t expected = generation_;
    return entry_ == nullptr || entry_->compare_exchange_strong(expected, 0);
  }
  [[nodiscard]] bool is_inherited() const noexcept { return entry_ != nullptr && entry_->load() != generation_; }

 private:
  std::atomic<std::uint8_t>* entry_ = nullptr;
  std::uint8_t generation_ = 0;
};

}  // namespace hetcomm::os
