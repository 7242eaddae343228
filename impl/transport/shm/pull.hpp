#pragma once

#include <memory>
#include <span>

#include "transport/shm/copy.hpp"
#include "transport/shm/link.hpp"

namespace hetcomm::detail::shm {

/// The receiver's half of an offer that has a device at either end. The side with the device does the copy:
///
///   host to device     The receiver's device copies from the sender's memory, pinned.
///   device to device   It copies from the sender's device, if it reaches that.
///   device to host     The sender's device copies into the receive, if that is advertised.
///
/// Otherwise the receiver asks for the sender's shadow, and copies from it as it fills.
///
/// A device's copy goes on between calls. Meanwhile the sender can still withdraw the message, unless the receiver
/// has committed itself in order to go on to the next.
class Pull {
 public:
  enum class Step : std::uint8_t { waiting, moved, finished, withdrawn, garbled };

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

  [[nodiscard]] std::uint64_t length() const noexcept { return length_; }
  [[nodiscard]] Route route() const noexcept { return from_shadow_ ? Route::staged : Route::mapped; }

 private:
  [[nodiscard]] OfferState state() const noexcept { return {record_.data(), length_}; }
  [[nodiscard]] std::span<const SharedPlace> places() const noexcept;

  Step take(Operation& op) noexcept;
  // Each says where the bytes come from. False if they cannot come from there.
  bool aim_at_offer(Stage& stage) noexcept;
  bool aim_at_loan(Operation& op) noexcept;
  bool aim_at_origin(Stage& stage) noexcept;

  Link* link_ = nullptr;
  bool lent_ = false;
  std::span<std::byte> record_;
  std::uint64_t length_ = 0;

  bool nudged_ = false;
  bool taken_ = false;
  bool attended_ = false;  // Nothing keeps the source in place, so the copy must end within the call.
  bool from_shadow_ = false;
  Block shadow_;
  std::shared_ptr<os::SharedMemory> shadow_memory_;
  std::uint64_t allowed_ = 0;
};

}  // namespace hetcomm::detail::shm
