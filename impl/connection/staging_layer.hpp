#pragma once

#include <memory>

#include "connection/forwarding_channel.hpp"
#include "channel/stage.hpp"

namespace hetcomm::detail {

/// Gives a transport host memory in place of every device block, and does the copies. See stage.hpp.
///
/// Sends, atomics and staged writes leave in the order of their start, each when enough of it has been copied, which
/// keeps R1 and R5. An operation finishes only after its last copy (R4).
class StagingChannel final : public ForwardingChannel {
 public:
  /// If staging is `forbidden`, only what the transport can move by itself is moved.
  StagingChannel(std::unique_ptr<Channel> inner, const Capabilities& capabilities, bool forbidden) noexcept;

  using ForwardingChannel::prepare;
  void prepare(Operation& op) override;
  void start_send(Operation& op) noexcept override;
  void start_recv(Operation& op) noexcept override;
  void start_access(AccessOperation& op) noexcept override;
  bool cancel(Operation& op) noexcept override;
  void abandon(Operation& op) noexcept override;
  bool relocate(Operation& op, std::span<const Block> copy) noexcept override;
  Block claim(Block own) noexcept override;

  bool progress() noexcept override { return idle() ? inner().progress() : advance_all(); }
  bool arm(os::PollSet& set) noexcept override;
  bool flushed() noexcept override;
  bool drained() noexcept override;
  void end(Status status) noexcept override;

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

  Staging staging_;
  Stage blocking_;         // There is only one blocking call at a time.
  OperationQueue held_;    // Those that leave in order, staged or not, until the transport has all of them.
  OperationQueue active_;  // The other staged operations.
  os::Time copying_since_;
  std::uint64_t finished_when_armed_ = UINT64_MAX;
};

/// For a set-up call whose memory could only be staged.
[[noreturn]] void throw_staging_forbidden();

}  // namespace hetcomm::detail
