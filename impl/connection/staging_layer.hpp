#pragma once

#include <memory>

#include "channel/stage.hpp"
#include "connection/access_layer.hpp"

namespace hetcomm::detail {

/// Gives a transport host memory in place of every device block, and does the copies. See stage.hpp.
///
/// Sends, atomics and staged writes leave in the order of their start, each when enough of it has been copied, which
/// keeps R1 and R5. An operation finishes only after its last copy (R4).
///
/// The calls that Channel has too mean the same here.
class StagingLayer {
 public:
  /// If staging is `forbidden`, only what the transport can move by itself is moved.
  StagingLayer(Channel& channel, AccessLayer& access, const Capabilities& capabilities, bool forbidden) noexcept;

  void prepare(Operation& op);
  void start_send(Operation& op) noexcept;
  void start_recv(Operation& op) noexcept;
  void start_access(AccessOperation& op) noexcept;
  bool cancel(Operation& op) noexcept;
  void abandon(Operation& op) noexcept;
  bool relocate(Operation& op, std::span<const Block> copy) noexcept;
  Block claim(Block own) noexcept;

  bool progress() noexcept { return idle() ? access_.progress() : advance_all(); }
  bool arm(os::PollSet& set, bool peeking) noexcept;
  bool flushed() noexcept;
  bool drained() noexcept;
  void end(Status status) noexcept;

 private:
  [[nodiscard]] bool idle() const noexcept { return held_.empty() && active_.empty(); }

  /// Readies the stage of `op`. False if that cannot be done, and `op` has been finished.
  bool begin(Operation& op) noexcept;
  /// Whether the bytes of `op` may never touch this side's pinned memory.
  bool may_go_unstaged(Operation& op) noexcept;

  bool advance_all() noexcept;
  bool advance_stages() noexcept;
  bool release_held() noexcept;
  void copy_sends_ahead() noexcept;

  // Each takes an operation as far as it can go. True if the transport has been given all of it.
  bool hand_over(Operation& op) noexcept;
  bool hand_over_send(Stage& stage) noexcept;
  bool hand_over_write(Stage& stage) noexcept;
  void hand_over_part(Stage& stage) noexcept;

  // Each takes an operation as far as it can go. True if its outcome is known, and nothing uses its memory any more.
  bool has_ended(Operation& op) noexcept;
  bool send_has_ended(Stage& stage) noexcept;
  bool receive_has_ended(Stage& stage) noexcept;
  bool read_has_ended(Stage& stage) noexcept;

  /// Does the copies that `op` is waiting for, and finishes it if that is all it lacked.
  void hurry(Operation& op) noexcept;
  /// Finishes an operation that has ended; with `otherwise`, if the transport was never given all of it.
  static void conclude(Operation& op, Status otherwise = Status::failed) noexcept;

  Channel& channel_;
  AccessLayer& access_;
  Staging staging_;
  std::array<Stage, 3> blocking_;  // There is one blocking send, receive and access at a time.
  OperationQueue held_;            // Those that leave in order, staged or not, until the transport has all of them.
  OperationQueue active_;          // The other staged operations.
  os::Time copying_since_;
  std::uint64_t finished_when_armed_ = UINT64_MAX;
};

/// For a set-up call whose memory could only be staged.
[[noreturn]] void throw_staging_forbidden();

}  // namespace hetcomm::detail
