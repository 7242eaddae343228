#pragma once

#include <memory>
#include <span>

#include "channel/saved_prefix.hpp"
#include "transport/shm/copy.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// The receiver's half of an offer that has a device at either end. The side with the device does the copy:
///
///   host to device     The receiver's device copies from the sender's memory, pinned.
///   device to device   It copies from the sender's device, if it reaches that.
///   device to host     The sender's device copies into the receive, if that is advertised.
///
/// Otherwise the receiver asks the sender to stage the message, and copies from the sender's window as that fills.
/// A long message goes round the window, so what a cancelled receive had of it is saved for the next.
///
/// Whatever is at either end, a receiver that could not map the sender's memory has it copied through the lane's relay,
/// which then serves as the window.
///
/// A device's copy goes on between calls. Meanwhile the sender can still withdraw the message, unless the receiver
/// has committed itself in order to go on to the next.
class Pull {
 public:
  enum class Step : std::uint8_t { waiting, moved, finished, withdrawn, spoiled, garbled };

  Pull() noexcept = default;
  /// `record` has been checked to hold at least one place, and `length` is not zero.
  Pull(Link& link, Kind kind, std::span<std::byte> record, std::uint64_t length) noexcept
      : link_(&link), lent_(kind == Kind::lent), record_(record), length_(length) {}

  /// `op` is the same each time, until `let_go`. With `hurry`, it waits for the device.
  Step advance(Operation& op, bool hurry) noexcept;

  /// True if the copy needs nothing more of the sender, which can now no longer withdraw it.
  bool commit() noexcept;

  /// Stops writing to `op`, and leaves the offer for another receive.
  void let_go(Operation& op) noexcept;
  /// The same, after saving what the sender no longer has in its window, if it can.
  [[nodiscard]] Detached pass_on(Operation& op) noexcept;

  [[nodiscard]] std::uint64_t length() const noexcept { return length_; }
  [[nodiscard]] bool is_relayed() const noexcept { return relayed_; }
  [[nodiscard]] Route route() const noexcept {
    return !staged_ ? Route::mapped : lent_ ? Route::staged : Route::buffered;
  }

 private:
  [[nodiscard]] OfferState state() const noexcept { return {record_.data(), length_}; }
  [[nodiscard]] std::span<const SharedPlace> places() const noexcept;

  [[nodiscard]] std::uint64_t filled() const noexcept { return relayed_ ? state().relayed() : state().filled(); }
  /// False unless this process is to blame for not finding the sender's memory.
  bool ask_for_relay() noexcept;

  Step take(Operation& op) noexcept;
  /// Each takes the copy as far as it can go. True if it has ended.
  bool copy_whole(Stage& stage, std::uint64_t wanted, bool hurry) const noexcept;
  bool copy_staged(Operation& op, std::uint64_t wanted, bool hurry) noexcept;
  Step finish(Operation& op) noexcept;
  Step give_up(Operation& op) noexcept;

  // Each says where the bytes come from. False if they cannot come from there.
  bool aim_at_offer(Stage& stage) noexcept;
  bool aim_at_window(Operation& op) noexcept;
  bool aim_at_origin(Stage& stage) noexcept;

  Link* link_ = nullptr;
  bool lent_ = false;
  std::span<std::byte> record_;
  std::uint64_t length_ = 0;

  bool nudged_ = false;
  bool taken_ = false;
  bool attended_ = false;  // Nothing keeps the source in place, so the copy must end within the call.
  bool staged_ = false;
  bool relayed_ = false;
  Block window_;
  std::shared_ptr<os::SharedMemory> window_memory_;
  std::uint64_t allowed_ = 0;
  std::uint64_t drained_ = 0;  // What the sender has been told.
  SavedPrefix saved_;          // The start of the message. What follows it is in the current receive.
};

}  // namespace hetcomm::detail::shm
