#pragma once

#include <optional>

#include "base/ring.hpp"
#include "protocol/memory.hpp"
#include "protocol/rdma_target.hpp"

namespace hetcomm::detail::protocol {

/// The initiator's side of one-sided access by RDMA. Accesses are numbered from 1, and go in chunks. Those pass through
/// a bounce buffer, so that an access can let go of its memory at any time (R6), unless an adapter reaches long ones.
class RdmaInitiator {
 public:
  /// `messages` counts those that have been posted. Throws Error.
  RdmaInitiator(Registry& registry, const std::uint64_t& messages);

  /// Makes the bounce buffer, unless there is one. Throws Error.
  void open();
  void queue(AccessOperation& op) noexcept;
  /// Takes what has completed, and posts as much as there is room for. True if anything moved.
  bool advance() noexcept { return !idle() && retire_and_post(); }
  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && chunks_.empty(); }

  /// True if nothing of `op` has been posted.
  bool cancel(Operation& op) noexcept { return op.state<State>().posted == 0 && queue_.remove(op); }
  /// Does no more for `op`. Its memory is free once `is_with_adapter` says no.
  void forget(Operation& op) noexcept;
  [[nodiscard]] bool is_with_adapter(const Operation& op) const noexcept {
    return op.state<State>().ticket > rdma_.completed();
  }
  bool finish_all(Status status) noexcept;

  [[nodiscard]] std::uint64_t last_write() const noexcept { return last_write_; }
  /// A frame that is written now overtakes no access up to this number.
  [[nodiscard]] std::uint64_t ordered() noexcept;
  /// Whether a completion is awaited; and whether the oldest is for a withdrawn buffer, so that it may never come.
  [[nodiscard]] bool is_busy() const noexcept { return !queue_.empty() || last_awaited_ > rdma_.completed(); }
  [[nodiscard]] bool is_in_doubt() noexcept { return !chunks_.empty() && is_withdrawn(chunks_.front().grant); }
  /// Every access has taken effect. If not, makes sure that a completion will tell when they have.
  bool flushed() noexcept { return queue_.empty() && confirm() && !is_busy(); }
  /// See `Stats::writes_lost`. It is for when the connection has ended.
  [[nodiscard]] bool has_lost_writes(std::uint64_t peer_received) const noexcept;

  // These are for offloaded RDMA.

  /// Has the adapter prove that all writes have taken effect, and all frames before `note_frames`. True once they have.
  bool confirm() noexcept;
  void note_frames() noexcept { is_unconfirmed_ = traits_.is_offloaded; }
  /// Writes the word at `offset` in the peer's mailbox. False if there is no room now.
  bool write_mailbox(std::size_t offset, std::uint64_t value) noexcept;
  /// `Mailbox::claimed` at the peer, as the last `confirm` found it.
  [[nodiscard]] std::uint64_t claimed() const noexcept { return claimed_; }

 private:
  struct State {
    std::uint64_t number;
    std::uint64_t posted;  // Bytes.
    Ticket ticket;         // Of the last chunk that is in its own memory.
  };
  struct Exposure {
    std::uint64_t key = UINT64_MAX;
    std::uint16_t slot = 0;
  };
  struct Chunk {
    Rdma::Transfer transfer;
    AccessOperation* op = nullptr;  // Null once nothing is owed to it.
    std::uint64_t number = 0;       // Zero if it is on the mailbox.
    std::uint64_t offset = 0;       // In the access.
    Exposure grant{};
    Ticket ticket = 0;
    std::uint64_t bounce_end = 0;
  };

  [[nodiscard]] bool is_withdrawn(const Exposure& grant) const noexcept;
  [[nodiscard]] Status objection_to(const AccessOperation& op, const RdmaGrant& grant) const noexcept;
  bool retire_and_post() noexcept;
  bool retire_completed() noexcept;
  void retire(const Chunk& chunk) noexcept;
  bool post_next(AccessOperation& op) noexcept;
  [[nodiscard]] bool has_room() noexcept { return chunks_.room() != 0 && rdma_.room(false) != 0; }
  /// A transfer on the next `size` bytes of the bounce buffer, if they are free. It must be posted.
  std::optional<Rdma::Transfer> bounce(Operation::Kind kind, std::size_t size, RemoteMemory remote) noexcept;
  Ticket post(Chunk chunk) noexcept;

  Registry& registry_;
  Rdma& rdma_;
  const Rdma::Traits& traits_;
  const std::uint64_t& messages_;
  OperationQueue queue_;
  Ring<Chunk> chunks_;
  std::optional<Pages> pages_;
  Registration registration_;
  // The bounce buffer is a ring, and these count the bytes that have gone round it.
  std::uint64_t bounce_begin_ = 0;
  std::uint64_t bounce_end_ = 0;
  std::uint64_t bounce_awaited_ = 0;
  std::size_t unawaited_ = 0;

  std::uint64_t started_ = 0;
  std::uint64_t last_write_ = 0;
  Ticket last_awaited_ = 0;
  Ticket last_written_ = 0;
  Ticket last_ok_write_ = 0;               // It ended as `ok` before it was complete.
  std::uint64_t message_after_write_ = 0;  // The number of the first whose end was posted after that.
  Ticket confirmation_ = 0;
  bool is_unconfirmed_ = false;
  std::uint64_t claimed_ = 0;
};

}  // namespace hetcomm::detail::protocol
