// The initiator's side of one-sided access: the provider's reads, writes and atomics.
#pragma once

#include <optional>
#include <vector>

#include "channel/operation.hpp"
#include "transport/ofi/exposures.hpp"

namespace hetcomm::detail::ofi {

/// Accesses go in chunks through memory of its own, so that one which times out can let go of the caller's (R6).
/// They are numbered from 1 in the order of their start.
class Accessor {
 public:
  /// Throws std::bad_alloc.
  Accessor(Port& port, bool has_atomics);

  /// Checks the token, and makes the staging memory on first use. Throws Error.
  void attach(const Grant& grant);
  /// Takes the peer's notice of a withdrawal. False if that is malformed.
  bool revoke(const Packet& notice) noexcept;

  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && retired_ == posted_; }
  [[nodiscard]] std::uint64_t last_write() const noexcept { return last_write_; }
  /// Every access up to this number has taken effect.
  [[nodiscard]] std::uint64_t settled() const noexcept {
    return idle() ? started_ : (retired_ != posted_ ? chunk(retired_).number : queue_.front().index) - 1;
  }
  /// The oldest chunk in flight is for a withdrawn buffer, so the target may never answer it.
  [[nodiscard]] bool is_in_doubt() const noexcept;
  /// See `Stats::writes_lost`.
  [[nodiscard]] bool has_lost_writes() const noexcept { return has_lost_writes_; }

  void start(AccessOperation& op) noexcept;
  bool advance() noexcept;
  bool retire_completed() noexcept;

  bool cancel(Operation& op) noexcept { return op.cursor == 0 && queue_.remove(op); }
  void abandon(Operation& op) noexcept;
  bool finish_all(Status status) noexcept;

 private:
  struct Chunk {
    Work work;
    AccessOperation* op = nullptr;  // Null once nothing is owed to it.
    Operation::Kind kind = Operation::Kind::write;
    std::uint64_t number = 0;
    std::uint64_t offset = 0;  // In the operation.
    std::span<std::byte> bytes;
    std::uint64_t staging_end = 0;
    std::uint64_t grant_key = 0;
    std::uint16_t slot = 0;
  };

  [[nodiscard]] const Chunk& chunk(std::uint64_t count) const noexcept { return chunks_[count % chunks_.size()]; }
  [[nodiscard]] Chunk& chunk(std::uint64_t count) noexcept { return chunks_[count % chunks_.size()]; }
  [[nodiscard]] Status objection_to(const AccessOperation& op, const Target& target) const noexcept;
  bool post_next(AccessOperation& op) noexcept;
  ssize_t post(Chunk& next, const AccessOperation& op, const Target& target) noexcept;
  void retire(const Chunk& done) noexcept;

  Port& port_;
  bool has_atomics_;
  bool has_lost_writes_ = false;
  OperationQueue queue_;
  std::uint64_t started_ = 0;
  std::uint64_t last_write_ = 0;
  std::uint64_t last_ok_write_ = 0;
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::uint64_t posted_writes_end_ = 0;  // The value of `posted_` after the latest chunk of a write.
  // The staging memory is a ring, and these count the bytes that have gone round it.
  std::uint64_t staging_begin_ = 0;
  std::uint64_t staging_end_ = 0;
  std::vector<Chunk> chunks_;
  std::optional<Staging> staging_;
  std::vector<std::uint64_t> revoked_;  // For each slot, the latest key that was withdrawn. Keys only grow.
};

}  // namespace hetcomm::detail::ofi
