#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/operation.hpp"
#include "core/staging/copier.hpp"
#include "core/staging/pinned_pool.hpp"

namespace hetcomm::detail {

/// The host memory that stands in for a transfer with blocks on a device, and the copies between the two.
///
/// A transport is given an ordinary operation on that memory, the shadow, and need know no more. One that can do
/// better finds the Stage in `Operation::stage`: it may move the shadow's start while the rest is being copied, or
/// pass the shadow by.
class Stage {
 public:
  Stage() noexcept = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  /// The application's own blocks, and the device of the first that has one.
  [[nodiscard]] std::span<const Block> blocks() const noexcept { return outer_->blocks; }
  [[nodiscard]] Device& device() const noexcept { return *lease_.device; }

  // A send whose transport has said `Channel::follows`.

  /// Has the shadow filled, in its turn among the sends.
  void want() noexcept { copy_.allow(outer_->size); }
  /// Has it filled now. Returns how many of its first bytes are there.
  [[nodiscard]] std::uint64_t filled() noexcept;

  // A receive.

  /// The bytes from `from` to `to` have come into the shadow. From 0, it is a new message.
  void hear_of(std::uint64_t from, std::uint64_t to) noexcept;
  /// The message that is about to be delivered is the one that was heard of last.
  void vouch() noexcept { vouched_ = true; }

  // Either, between its own blocks and the peer's memory. That is listed first, with what keeps it in place.

  void begin_listing() noexcept;
  void list(const Block& block, std::shared_ptr<const void> keeper) noexcept;
  /// Whether device memory of the peer may be listed.
  [[nodiscard]] bool reaches(const Device& other) const noexcept;
  /// The copy for that list, from its start.
  BlockCopy& begin_exchange() noexcept;
  [[nodiscard]] BlockCopy& exchange() noexcept { return copy_; }

  /// Stops any copy, lets go of the peer's memory, and goes back to the shadow.
  void rewind() noexcept;
  /// The transport has moved the blocks themselves, and the shadow plays no part.
  void bypass() noexcept { bypassed_ = true; }
  /// The same for a receive that a network adapter has written. False if the device cannot be made to see that.
  [[nodiscard]] bool take_from_adapter() noexcept {
    bypass();
    return flush_adapter_writes(blocks());
  }

 private:
  friend class StagingChannel;

  /// Sets aside what `op` needs at its full size, unless that is here already. Throws Error.
  void bind(Operation& op, Copiers& copiers, PinnedPool& pool);
  /// Readies one run of the operation.
  void begin() noexcept;
  /// Points the transport's operation at a part of the shadow.
  void aim(std::uint64_t offset, std::uint64_t size) noexcept;
  [[nodiscard]] BlockCopy::Plan plan(std::span<const Block> other, std::uint64_t piece) const noexcept;
  [[nodiscard]] std::uint64_t piece() const noexcept;

  Operation* outer_ = nullptr;
  Copiers* copiers_ = nullptr;
  PinnedPool::Lease lease_;
  Block aimed_at_;
  std::optional<AccessOperation> inner_;
  BlockCopy copy_;
  std::vector<Block> peer_blocks_;
  std::vector<std::shared_ptr<const void>> keepers_;

  std::uint64_t heard_ = 0;
  std::uint64_t handed_ = 0;  // How much of a read or write the transport has been given.
  bool handed_any_ = false;
  bool delivering_ = false;  // The transport has finished the receive, and the last copies are under way.
  bool vouched_ = false;
  bool bypassed_ = false;
};

}  // namespace hetcomm::detail
