#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include <hetcomm/buffer.hpp>

#include "os/shared_memory.hpp"

namespace hetcomm::detail::shm {

/// The addresses that `claim` hands out. They are a second mapping of the peer's buffer, so that its pages can be taken
/// away while the application still holds them: when the receiver ends, and when another message takes that receive.
class Claims {
 public:
  /// Where the application may build a message for `receive`, which lies in `memory`. Empty if it cannot be mapped.
  [[nodiscard]] std::span<std::byte> map(const std::shared_ptr<os::SharedMemory>& memory,
                                         std::span<std::byte> receive) noexcept {
    if ((memory != memory_ || current_ == nullptr) && !select(memory)) return {};
    return current_->bytes().subspan(static_cast<std::size_t>(receive.data() - memory->bytes().data()), receive.size());
  }

  /// Ends the earlier claims for `own`. False if a new one could not be made private, should it come to that.
  [[nodiscard]] bool make_room_for(const Block& own) noexcept {
    claimer_ = std::this_thread::get_id();
    if (is_contested_) return false;
    if (private_.empty()) return true;
    private_.remove_if([&](const View& each) { return each.stands_for == own.bytes().data(); });
    return private_.size() < most_private;
  }

  /// Keeps `revoke` away while the library writes to a claimed receive. It owns nothing once that has been called.
  [[nodiscard]] std::unique_lock<std::mutex> hold() noexcept;

  /// Whether the last claim still is the peer's memory.
  [[nodiscard]] bool is_shared() const noexcept { return current_ != nullptr; }
  /// Moves the last claim, with its bytes, to pages of this process alone. It needs `hold`. False if there is no
  /// memory.
  [[nodiscard]] bool make_private(std::span<std::byte> claimed, std::span<const std::byte> receive,
                                  const std::byte* own) noexcept;

  /// After this the application's writes reach nobody. Any thread may call it.
  void revoke() noexcept;

  /// Unmaps the buffers that the peer has freed.
  void forget_freed() noexcept;

 private:
  struct View {
    explicit View(const std::shared_ptr<os::SharedMemory>& of) : memory(of), mapping(of->bytes()) {}
    std::weak_ptr<os::SharedMemory> memory;
    os::Mapping mapping;
    const std::byte* stands_for = nullptr;
  };

  static constexpr std::size_t most_private = 32;

  [[nodiscard]] bool unshare_while_written(std::span<std::byte> claimed,
                                           std::span<const std::byte> receive) const noexcept;
  bool select(const std::shared_ptr<os::SharedMemory>& memory) noexcept;

  // Of the last claim.
  std::thread::id claimer_;
  std::shared_ptr<os::SharedMemory> memory_;
  const os::Mapping* current_ = nullptr;

  bool is_contested_ = false;  // One thread has sent while another held a claim, so there are no more.

  std::mutex mutex_;  // Guards changes to the next two.
  std::list<View> views_;
  bool revoked_ = false;
  // The application may have yet to send these. One is over when the memory that it stands for is claimed again.
  std::list<View> private_;
};

}  // namespace hetcomm::detail::shm
