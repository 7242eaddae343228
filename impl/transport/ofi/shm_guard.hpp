// Keeps the shm provider from hanging or killing its process.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "os/cache_lines.hpp"

namespace hetcomm::detail::ofi {

/// Throws Error if /dev/shm is so full that the provider hides itself.
void check_shm_space();

/// Runs `create`, in which the provider makes the file `name` in /dev/shm, and returns its result. Throws Error where
/// a limit on the size of files would raise SIGXFSZ, or a full /dev/shm would later raise SIGBUS.
int create_shm_file(const std::string& name, const std::function<int()>& create);

/// Throws Error if a peer's file cannot be mapped now. The provider takes no notice of that, and then crashes.
void check_shm_mapping(const std::string& name);

/// Where one side builds its packets. If it dies holding the ShmLock, the provider cannot be polled again, and the
/// other side takes from here the packets that it has not had yet.
struct Outbox {
  static constexpr std::size_t slots = 64;
  static constexpr std::size_t largest_packet = 4096;
  struct alignas(64) Packet {
    std::atomic<std::uint32_t> size;
    std::array<std::byte, largest_packet> bytes;
  };

  [[nodiscard]] Packet& at(std::uint64_t number) noexcept { return packets[number % slots]; }
  /// Counts the packet that was built at `sent`.
  void add(std::size_t size) noexcept {
    const std::uint64_t number = sent.load(std::memory_order_relaxed);
    at(number).size.store(static_cast<std::uint32_t>(size), std::memory_order_relaxed);
    sent.store(number + 1, std::memory_order_release);
  }

  alignas(os::apart) std::atomic<std::uint64_t> sent;
  std::array<Packet, slots> packets;
};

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

  [[nodiscard]] Outbox& own_outbox() const noexcept { return file_->outboxes[due_here_ == 2 ? 0 : 1]; }
  [[nodiscard]] Outbox& peers_outbox() const noexcept { return file_->outboxes[due_here_ == 2 ? 1 : 0]; }

  [[nodiscard]] bool is_poll_due() const noexcept {
    const std::uint64_t word = file_->word.load(std::memory_order_relaxed);
    return (word & held) == 0 && ((word & due_here_) != 0 || word >= one_transfer);
  }

  [[nodiscard]] bool is_held() const noexcept { return (file_->word.load(std::memory_order_relaxed) & held) != 0; }
  bool try_lock() noexcept {
    for (int tries = 0; tries < most_tries; ++tries) {
      state_ = file_->word.load(std::memory_order_relaxed);
      // Pairs with the release in `unlock`.
      if ((state_ & held) == 0 && file_->word.compare_exchange_weak(state_, state_ | held, std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }
  void unlock() noexcept { file_->word.store(state_, std::memory_order_release); }

  // These are for the holder.
  void set_poll_due_here(bool due) noexcept { state_ = due ? state_ | due_here_ : state_ & ~due_here_; }
  void set_poll_due_there() noexcept { state_ |= due_on_both_sides & ~due_here_; }
  /// A transfer that has a completion takes steps on both sides, so both poll until it has ended.
  void begin_transfer() noexcept { state_ += one_transfer; }
  void end_transfer() noexcept { state_ -= one_transfer; }

 private:
  struct File {
    std::atomic<std::uint64_t> word;
    std::array<Outbox, 2> outboxes;
  };
  struct Unmapper {
    void operator()(File* file) const noexcept;
  };

  static constexpr std::uint64_t held = 1;
  static constexpr std::uint64_t due_on_both_sides = 2 | 4;
  static constexpr std::uint64_t one_transfer = 8;
  static constexpr int most_tries = 10'000;  // A few microseconds, in which a running peer posts a packet.

  std::string name_;
  std::unique_ptr<File, Unmapper> file_;
  std::uint64_t due_here_;
  std::uint64_t state_ = 0;
};

}  // namespace hetcomm::detail::ofi
