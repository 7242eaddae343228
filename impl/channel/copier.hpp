// Copies between lists of blocks, by whichever devices the blocks are on, without waiting.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memory/device.hpp"

namespace hetcomm::detail {

class BlockCopy;

/// One queue of an endpoint, and whose copies are in it. They are reported in the order of their start.
class Copier {
 public:
  /// Throws Error.
  Copier(std::shared_ptr<Device> device, Direction direction);

  [[nodiscard]] bool serves(const Device& device, Direction direction) const noexcept {
    return device_.get() == &device && direction_ == direction;
  }
  [[nodiscard]] bool busy() const noexcept { return started_ != finished_; }
  [[nodiscard]] bool full() const noexcept { return started_ - finished_ == owners_.size(); }
  [[nodiscard]] std::uint64_t finished() const noexcept { return finished_; }

  /// There must be room. False if the device refuses.
  bool start(BlockCopy& owner, const Block& to, const Block& from) noexcept;
  void reap() noexcept;
  void await_oldest() noexcept;

 private:
  struct Owner {
    BlockCopy* copy;
    std::size_t size;
  };
  void report_oldest(CopyState state) noexcept;

  std::shared_ptr<Device> device_;
  Direction direction_;
  std::unique_ptr<CopyQueue> queue_;
  std::array<Owner, CopyQueue::slots> owners_{};
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
};

/// The queues of one endpoint.
class Copiers {
 public:
  /// Throws Error.
  void open(const std::shared_ptr<Device>& device, Direction direction);
  /// It must have been opened.
  [[nodiscard]] Copier& find(const Device& device, Direction direction) const noexcept;

  void reap() const noexcept;
  [[nodiscard]] bool busy() const noexcept;
  /// Grows with every copy that ends.
  [[nodiscard]] std::uint64_t finished() const noexcept;

 private:
  std::vector<std::unique_ptr<Copier>> copiers_;
};

/// Copies a growing prefix of a message between the application's blocks and others that stand for them.
class BlockCopy {
 public:
  struct Plan {
    Copiers* copiers = nullptr;
    Direction direction = Direction::from_device;
    std::span<const Block> own;
    std::span<const Block> other;
    Device* fallback = nullptr;         ///< Copies where a host block of `own` meets a device block of `other`.
    std::uint64_t piece = UINT64_MAX;   ///< The longest single copy.
    std::uint64_t period = UINT64_MAX;  ///< After this many bytes, `other` is used again from its start.
  };

  /// Stops what was under way, and starts again at byte `from`.
  void begin(const Plan& plan, std::uint64_t from = 0) noexcept;

  /// Lets the copy go on up to `limit`, which the lists must reach. `advance` is what starts it.
  void allow(std::uint64_t limit) noexcept { allowed_ = std::max(allowed_, limit); }
  void advance() noexcept;
  /// The same, after asking the device what has ended.
  void poll() noexcept;

  /// Waits until one copy in its queue has ended, unless it is settled.
  void await_piece() noexcept;
  /// Waits until all that is allowed has been copied, or has failed.
  void finish() noexcept;
  /// Waits for the copies that are running, and starts no more.
  void stop() noexcept;
  void fail() noexcept { failed_ = true; }

  [[nodiscard]] std::uint64_t copied() const noexcept { return copied_; }
  [[nodiscard]] bool failed() const noexcept { return failed_; }
  [[nodiscard]] bool all_started() const noexcept { return failed_ || started_ == allowed_; }
  /// Nothing is running, and nothing is left to start.
  [[nodiscard]] bool settled() const noexcept { return running_ == 0 && all_started(); }

 private:
  friend class Copier;
  void hear(std::size_t size, CopyState state) noexcept;
  bool start_piece() noexcept;

  Plan plan_;
  Copier* copier_ = nullptr;  // Of the running copies. They are all in one queue, so that they end in order.
  std::uint64_t allowed_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t copied_ = 0;
  unsigned running_ = 0;
  bool failed_ = false;
};

/// As `gather` and `scatter`, for blocks that may be on devices. They wait, and say false if a copy fails.
[[nodiscard]] bool gather_now(std::span<const Block> blocks, std::uint64_t offset, std::span<std::byte> to) noexcept;
[[nodiscard]] bool scatter_now(std::span<const Block> blocks, std::uint64_t offset,
                               std::span<const std::byte> from) noexcept;

}  // namespace hetcomm::detail
