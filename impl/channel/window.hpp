#pragma once

#include <memory>
#include <optional>

#include "base/blocks.hpp"
#include "channel/channel.hpp"
#include "channel/grant.hpp"

namespace hetcomm::detail {

/// A peer's buffer, as its token describes it.
struct Window {
  explicit Window(const Grant& granted) noexcept : grant(granted) {}

  Grant grant;
  std::unique_ptr<PeerMapping> mapping;         ///< Null unless the buffer is mapped.
  std::unique_ptr<PeerMapping> device_mapping;  ///< For device memory that this side's devices may reach.
  /// The `AccessStream::epoch` in which the target last accepted a write. While that lasts, writes are posted.
  mutable std::optional<std::uint64_t> accepted_in_epoch;
  mutable bool is_on_device = false;  ///< As far as the target has told.
};

/// Carries out an operation on a mapped window. `channel` is asked why, if the window is shut.
void access_mapped(AccessOperation& op, Channel& channel) noexcept;

/// Applies `op` to the word at `address`, unless that is misaligned.
bool apply_atomic(std::byte* address, const AtomicOp& op, std::uint64_t& previous) noexcept;

constexpr Access needed_for(Operation::Kind kind) noexcept {
  return kind == Operation::Kind::write  ? Access::write
         : kind == Operation::Kind::read ? Access::read
                                         : Access::read_write;
}

}  // namespace hetcomm::detail
