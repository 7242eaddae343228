#pragma once

#include <memory>

#include "access/exposures.hpp"
#include "access/initiator.hpp"
#include "access/target.hpp"
#include "channel/channel.hpp"

namespace hetcomm::detail {

/// Both ends of the one-sided accesses that the transport does not serve itself. Sends, and atomics that do not travel
/// on the stream, are held here until earlier writes have taken effect (R5).
///
/// The calls that Channel has too mean the same here.
class AccessLayer {
 public:
  explicit AccessLayer(Channel& channel) noexcept : channel_(channel) {}

  [[nodiscard]] Exposures& exposures() noexcept { return exposures_; }

  /// Each opens this side's end of a stream, unless it is open. Throws Error.
  void open_target();
  void open_initiator();
  [[nodiscard]] bool has_target() const noexcept { return target_ != nullptr; }
  [[nodiscard]] bool has_initiator() const noexcept { return initiator_ != nullptr; }
  /// Whether posted writes need a later call to leave this side.
  [[nodiscard]] bool may_hold_writes_back() const noexcept { return may_hold_writes_back_; }

  /// Call it after each removal from the exposures.
  void note_withdrawal() noexcept;

  /// Grows whenever a peer's access has been served.
  [[nodiscard]] std::uint64_t times_served() const noexcept { return times_served_; }
  [[nodiscard]] bool holds_writes_back() const noexcept { return initiator_ && initiator_->holds_writes_back(); }
  /// Sends the posted writes on their way. True until the target has confirmed them.
  bool push_writes() noexcept;

  /// Whether the target has refused a write that had already finished as `ok`, since the last call.
  bool take_refusal() noexcept { return initiator_ && initiator_->take_refusal(); }

  void start_send(Operation& op) noexcept;
  void start_access(AccessOperation& op) noexcept;
  /// See `Initiator::try_posting`. It is the short way for a stream of short writes.
  bool try_posting(const Window& window, std::uint64_t at, const Block& block) noexcept {
    return initiator_ && held_.empty() && checked_status() == Status::ok && initiator_->try_posting(window, at, block);
  }
  bool cancel(Operation& op) noexcept;
  void abandon(Operation& op) noexcept;
  bool relocate(Operation& op, std::span<const Block> copy) noexcept;
  Block claim(Block own) noexcept;

  bool progress() noexcept;
  bool arm(os::PollSet& set, bool peeking) noexcept;
  void disarm() noexcept;

  Report report() noexcept;
  bool flushed() noexcept;
  bool drained() noexcept { return idle() && channel_.drained(); }
  void end(Status status) noexcept;

 private:
  [[nodiscard]] bool idle() const noexcept { return held_.empty() && (!initiator_ || initiator_->idle()); }
  [[nodiscard]] bool writes_pending() const noexcept { return initiator_ && initiator_->writes_pending(); }
  /// Posted writes never wait, so a program that only writes would not otherwise learn that the peer is gone (R8).
  Status checked_status() noexcept {
    if (const os::Time now = os::rough_now(); std::exchange(checked_at_, now) != now) channel_.check_liveness();
    return channel_.status();
  }
  bool serve() noexcept;
  bool initiate(bool channel_moved) noexcept;
  bool release_held() noexcept;
  /// True if `op`, the first that is held, has left the queue.
  bool request_first(AccessOperation& op) noexcept;
  /// Ends the whole connection if only the stream has ended. Returns when that is due.
  os::Time await_verdict() noexcept;
  void fail() noexcept;

  Channel& channel_;
  Exposures exposures_;
  std::unique_ptr<AccessTarget> target_;
  std::unique_ptr<Initiator> initiator_;
  OperationQueue held_;
  std::uint64_t times_served_ = 0;
  os::Time checked_at_;
  os::Time give_up_ = os::never;
  bool may_hold_writes_back_ = false;
  bool was_cut_ = false;
};

}  // namespace hetcomm::detail
