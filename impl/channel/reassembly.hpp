#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/blocks.hpp"
#include "channel/operation.hpp"
#include "channel/saved_prefix.hpp"

namespace hetcomm::detail {

/// A message that arrives in pieces, and stays whole when the receive that began it is taken back (R6).
///
/// Bytes go straight into the receive. Only when it is taken back are they saved, for the next one. A message too long
/// for its receive is saved as it comes, since the next receive may be longer; past `max_saved_excess` the excess is
/// dropped instead, and that receive can no longer be taken back. Storage grows with what arrives, never with what the
/// peer declares. A long message for a device streams through the receive's stage, and is saved from the device.
class Reassembly {
 public:
  static constexpr std::uint64_t max_saved_excess = std::uint64_t{64} << 20;

  [[nodiscard]] bool active() const noexcept { return active_; }
  [[nodiscard]] std::uint64_t length() const noexcept { return length_; }
  [[nodiscard]] std::uint32_t note() const noexcept { return note_; }
  [[nodiscard]] std::uint64_t received() const noexcept { return received_; }
  [[nodiscard]] std::uint64_t remaining() const noexcept { return length_ - received_; }

  /// Throws std::bad_alloc.
  void prepare_for_real_time();

  /// Starts a message, forgetting any that was under way.
  void begin(std::uint64_t length, std::uint32_t note) noexcept;
  void reset() noexcept;

  /// How many of the next bytes may be written into `op` at offset `received()`, and then counted by `advance`.
  [[nodiscard]] std::uint64_t direct_room(const Operation& op) const noexcept;
  /// Adds where `count` of them go.
  void list_room(const Operation& op, std::uint64_t count, Pieces& pieces) const noexcept;
  void advance(const Operation& op, std::uint64_t count) noexcept {
    if (op.stage != nullptr) [[unlikely]] {
      tell_stage(op, count);
    }
    received_ += count;
  }

  /// Passes over the next bytes of a message that is not `wanted`.
  void skip(std::uint64_t count) noexcept { received_ += count; }

  /// Takes the next bytes, at most `remaining()`.
  void append(Operation& op, std::span<const std::byte> bytes) noexcept;

  /// Whether the complete message is for the current receive; if not, an earlier one has reported it.
  [[nodiscard]] bool wanted() const noexcept { return !disowned_; }

  /// Finishes `op` with the complete message.
  void deliver(Operation& op, Route route) noexcept;

  /// Lets go of `op`, the current receive, if it can.
  [[nodiscard]] Detached detach(Operation& op) noexcept;
  /// Finishes `op` as truncated. The rest of the message is for nobody.
  void disown(Operation& op, Route route) noexcept;

 private:
  [[nodiscard]] bool saves(const Operation& op) const noexcept {
    return length_ > op.size && length_ - op.size <= max_saved_excess && saved_.size() == received_ && !lost_;
  }
  [[nodiscard]] bool streams(const Operation& op) const noexcept;
  /// The next `count` bytes are in `op`, so they can be on their way to its device while the rest arrives.
  void tell_stage(const Operation& op, std::uint64_t count) const noexcept;
  /// Finishes `op`, after giving it the saved bytes.
  void finish(Operation& op, Route route) const noexcept;

  std::uint64_t length_ = 0;
  std::uint64_t received_ = 0;
  std::uint32_t note_ = 0;
  bool active_ = false;
  bool lost_ = false;      // Bytes past the end of the current receive have been dropped.
  bool disowned_ = false;  // The rest of the message is for nobody.
  // The start of the message. What follows it, up to `received_`, is in the current receive.
  SavedPrefix saved_;
  std::vector<std::byte> storage_;  // For that.
};

}  // namespace hetcomm::detail
