// Keeps the shm provider from hanging or killing its process.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace hetcomm::detail::ofi {

/// Throws Error if /dev/shm is so full that the provider hides itself.
void check_shm_space();

/// Runs `create`, in which the provider makes the file `name` in /dev/shm, and returns its result. Throws Error where
/// a limit on the size of files would raise SIGXFSZ, or a full /dev/shm would later raise SIGBUS.
int create_shm_file(const std::string& name, const std::function<int()>& create);

/// Throws Error if a peer's file cannot be mapped now. The provider takes no notice of that, and then crashes.
void check_shm_mapping(const std::string& name);

/// A lock that two peers share, and hold during every call that moves data.
///
/// The provider has spin locks in shared memory, and would wait for ever on one whose holder is stopped or dead. Under
/// this lock they are always free, and this one can be given up on. It also tells whether a poll could find anything,
/// so that an idle side neither takes it from a busy one nor is stopped while holding it.
class ShmLock {
 public:
  /// Takes the names of the two endpoints' files. Throws Error.
  ShmLock(const std::string& mine, const std::string& theirs);

  /// For when both sides have mapped it, or one has given up.
  void remove_file() const noexcept;

  [[nodiscard]] bool is_poll_due() const noexcept {
    const std::uint64_t word = word_->load(std::memory_order_relaxed);
    return (word & held) == 0 && ((word & due_here_) != 0 || word >= one_transfer);
  }

  bool try_lock() noexcept {
    for (int tries = 0; tries < most_tries; ++tries) {
      state_ = word_->load(std::memory_order_relaxed);
      // Pairs with the release in `unlock`.
      if ((state_ & held) == 0 && word_->compare_exchange_weak(state_, state_ | held, std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }
  void unlock() noexcept { word_->store(state_, std::memory_order_release); }

  // These are for the holder.
  void set_poll_due_here(bool due) noexcept { state_ = due ? state_ | due_here_ : state_ & ~due_here_; }
  void set_poll_due_there() noexcept { state_ |= due_on_both_sides & ~due_here_; }
  /// A transfer that has a completion takes steps on both sides, so both poll until it has ended.
  void begin_transfer() noexcept { state_ += one_transfer; }
  void end_transfer() noexcept { state_ -= one_transfer; }

 private:
  using Word = std::atomic<std::uint64_t>;
  struct Unmapper {
    void operator()(Word* word) const noexcept;
  };

  static constexpr std::uint64_t held = 1;
  static constexpr std::uint64_t due_on_both_sides = 2 | 4;
  static constexpr std::uint64_t one_transfer = 8;
  static constexpr int most_tries = 10'000;  // A few microseconds, in which a running peer posts a packet.

  std::string name_;
  std::unique_ptr<Word, Unmapper> word_;
  std::uint64_t due_here_;
  std::uint64_t state_ = 0;
};

}  // namespace hetcomm::detail::ofi
