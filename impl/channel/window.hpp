#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "endpoint/endpoint_state.hpp"
#include "channel/grant.hpp"

namespace hetcomm::detail {

/// An attached token. The copies of a Remote share it, and count themselves, to stay within their 32 bytes.
struct Window {
  Window(std::shared_ptr<EndpointState> owner, const Grant& granted) noexcept
      : endpoint(std::move(owner)), grant(granted) {}

  std::atomic<std::size_t> holders{1};
  std::shared_ptr<EndpointState> endpoint;
  Grant grant;
  std::unique_ptr<PeerMapping> mapping;         ///< Null unless the buffer is mapped.
  std::unique_ptr<PeerMapping> device_mapping;  ///< For device memory that this side's devices may reach.
  /// The `AccessStream::era` in which the peer's server last accepted a write. While that lasts, writes are posted.
  mutable std::optional<std::uint64_t> welcome_in_era;
  mutable bool is_on_device = false;  ///< As far as that server has told.
};

/// Starts a read, write or atomic whose bounds and rights have been checked against the grant.
void start_access(AccessOperation& op) noexcept;

/// Carries out an operation on a mapped window. `channel` is asked why, if the window is shut.
void access_mapped(AccessOperation& op, Channel& channel) noexcept;

/// Applies `op` to the word at `address`, unless that is misaligned.
bool apply_atomic(std::byte* address, const AtomicOp& op, std::uint64_t& previous) noexcept;

constexpr Access needed_for(Operation::Kind kind) noexcept {
  return kind == Operation::Kind::write  ? Access::write
         : kind == Operation::Kind::read ? Access::read
                                         : Access::read_write;
}

constexpr bool is_inside(std::uint64_t at, std::uint64_t size, std::uint64_t limit) noexcept {
  return at <= limit && size <= limit - at;
}

}  // namespace hetcomm::detail
