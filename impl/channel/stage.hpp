// A transfer of up to 64 KiB is staged whole. A longer one goes round a ring of 4 MiB, two transfers of each kind at a
// time, so the sender's device, the wire and the receiver's device all work at once. On verbs and ofi it travels in
// packets, since an RDMA write that waited for a device half-way could not be taken back (R6). Packets are so slow on
// ofi that a request of 128 KiB to 16 MiB is staged whole there. So is an unreliable send, which never waits. Where a
// runtime refuses to pin memory, staging uses it unpinned.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/blocks.hpp"
#include "channel/copier.hpp"
#include "channel/pinned_pool.hpp"
#include "channel/saved_prefix.hpp"

namespace hetcomm::detail {

/// What the stages of one endpoint share.
struct Staging {
  Copiers copiers;
  PinnedPool pool;
  std::uint64_t longest_whole;  ///< A longer transfer goes through a ring.
  bool forbidden;               ///< See `Feature::unstaged`.
};

/// The host memory that stands in for a transfer with blocks on a device, and the copies between the two.
///
/// A transport is given an operation whose one block is the shadow: pinned memory that holds a short message whole.
/// It moves those as it does any host memory. The operation's size may be greater, and then the transport streams a
/// long message through the Stage in `Operation::stage`, whose ring the device fills or empties meanwhile.
/// A transport that can reach the device uses neither the shadow nor the ring, and moves the application's blocks.
class Stage {
 public:
  Stage() noexcept = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  /// The application's own blocks, and the device of the first that has one.
  [[nodiscard]] std::span<const Block> blocks() const noexcept { return outer_->blocks; }
  [[nodiscard]] Device& device() const noexcept { return *lease_.device; }

  /// Whether a message of that length would be too long for the shadow.
  [[nodiscard]] bool streams(std::uint64_t length = UINT64_MAX) const noexcept {
    return std::min(length, outer_->size) > lease_.block.size();
  }
  [[nodiscard]] bool is_forbidden() const noexcept { return staging_->forbidden; }

  /// While a request is prepared: makes the shadow as long as the message, which then never streams. Throws Error.
  void enlarge_shadow();
  /// Makes the transfer end as one whose copy has failed.
  void fail() noexcept { copy_.fail(); }

  // A send. Byte `n` of it passes through byte `n % window().size()` of the window: the shadow, or a ring.

  /// Has the copy begin early, when its turn among the sends comes.
  void want() noexcept { wanted_ = !is_forbidden(); }
  /// The transport has finished with all before `offset`. Returns those after it that are there, which may be none.
  /// If they never will be, the endpoint cancels the send.
  [[nodiscard]] std::span<const std::byte> ready(std::uint64_t offset) noexcept;
  /// How many bytes have come into the window so far.
  [[nodiscard]] std::uint64_t filled() const noexcept { return window_.size() != 0 ? copy_.copied() : 0; }
  [[nodiscard]] const Block& window() const noexcept { return window_; }

  // A receive.

  /// To be asked before a message is taken into host memory. If not, it must be left, and the endpoint cancels the
  /// receive.
  [[nodiscard]] bool admits() noexcept;
  /// The receive could not be cancelled, so its message is taken and thrown away.
  [[nodiscard]] bool drops() const noexcept { return drops_; }

  /// Where the bytes from `offset` go; never empty. It waits for the device if the ring is full. An offset other than
  /// the end of the last bytes begins another message.
  [[nodiscard]] std::span<std::byte> room(std::uint64_t offset) noexcept;
  /// That many have been put there.
  void wrote(std::size_t count) noexcept;
  /// Both of those.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) noexcept;
  /// The message is what has been streamed, after `start`, which came while another receive was waiting for it.
  void vouch(const SavedPrefix& start = {}) noexcept;
  /// Fetches streamed bytes back from the device, to keep them for the next receive. False if a copy has failed.
  [[nodiscard]] bool read_back(std::uint64_t offset, std::span<std::byte> to) noexcept;

  // Either, between its own blocks and the peer's memory. That is listed first, with what keeps it in place.

  void begin_listing() noexcept;
  void list(const Block& block, std::shared_ptr<const void> owner) noexcept;
  /// Whether device memory of the peer may be listed.
  [[nodiscard]] bool reaches(const Device& other) const noexcept;
  /// The copy for that list, from byte `from` of the message. With a `period`, the list is a ring of that size.
  BlockCopy& begin_exchange(std::uint64_t from = 0, std::uint64_t period = UINT64_MAX) noexcept;
  [[nodiscard]] BlockCopy& exchange() noexcept { return copy_; }

  /// Stops any copy, lets go of the ring and the peer's memory, and forgets what was copied.
  void rewind() noexcept;
  /// The transport has moved the blocks itself, and nothing is left to copy.
  void bypass() noexcept { bypassed_ = true; }
  /// The same for a receive that a network adapter has written. False if the device cannot be made to see that.
  [[nodiscard]] bool take_from_adapter() noexcept {
    bypass();
    return flush_adapter_writes(blocks());
  }

 private:
  friend class StagingLayer;

  /// Sets aside the shadow that `op` needs at its full size, unless that is here already. Throws Error.
  void bind(Operation& op, Staging& staging);
  /// Throws Error.
  Rings& rings() { return staging_->pool.rings(lease_.device, outer_->kind); }
  /// Readies one run of the operation.
  void begin() noexcept;
  /// Points the transport's operation at the message, or at a part of a read or write.
  void aim() noexcept;
  void aim_at_part(std::uint64_t offset, std::uint64_t size) noexcept;
  /// The device copies one half of a ring while a read or write moves the other.
  [[nodiscard]] std::uint64_t next_part() const noexcept {
    return std::min<std::uint64_t>(outer_->size - handed_, streams() ? window_.size() / 2 : window_.size());
  }

  /// Begins the copy at byte `from`, unless there is a window already. False if no ring is free, or can be had.
  bool open_window(std::uint64_t from = 0) noexcept;
  void use_window(const Block& window, std::uint64_t from) noexcept;
  void close_window() noexcept;
  void let_go_of_peer() noexcept;
  /// Lets the device fill what the transport has finished with.
  void refill(std::uint64_t consumed) noexcept;
  /// Starts the last copies of a receive that the transport has ended with `bytes`.
  void deliver(std::uint64_t bytes) noexcept;
  /// Waits until the device has all that has been streamed.
  void drain() noexcept;

  [[nodiscard]] BlockCopy::Plan plan(std::span<const Block> other) const noexcept;
  [[nodiscard]] std::uint64_t piece() const noexcept;

  Operation* outer_ = nullptr;
  Staging* staging_ = nullptr;
  PinnedPool::Lease lease_;
  Block window_;
  Stage** ring_holder_ = nullptr;  // Its entry in `Rings::holders`, while the window is a ring.
  Block aimed_at_;
  std::optional<AccessOperation> inner_;
  BlockCopy copy_;
  std::vector<Block> peer_blocks_;
  std::vector<std::shared_ptr<const void>> peer_owners_;

  std::uint64_t heard_ = 0;   // The end of what has been streamed into a receive.
  std::uint64_t handed_ = 0;  // How much of a read or write the transport has been given.
  bool handed_any_ = false;
  bool wanted_ = false;
  bool refused_ = false;  // It would have been staged, which is forbidden.
  bool drops_ = false;
  bool delivering_ = false;  // The transport has finished the receive, and the last copies are under way.
  bool vouched_ = false;
  bool bypassed_ = false;
};

/// The bytes of a send that can go next, from `offset`, for a transport that copies them out in packets.
class Unsent {
 public:
  Unsent(const Operation& op, std::uint64_t offset) noexcept : op_(op), offset_(offset) {
    if (op.stage != nullptr) staged_ = op.stage->ready(offset);
  }

  /// Zero while they have yet to come from their device.
  [[nodiscard]] std::uint64_t size() const noexcept {
    return op_.stage != nullptr ? staged_.size() : op_.size - offset_;
  }
  void copy_to(std::span<std::byte> to) const noexcept {
    if (op_.stage == nullptr) return gather(op_.blocks, offset_, to);
    std::ranges::copy(staged_.first(to.size()), to.begin());
  }

 private:
  const Operation& op_;
  std::uint64_t offset_;
  std::span<const std::byte> staged_;
};

}  // namespace hetcomm::detail
