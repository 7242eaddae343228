#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <hetcomm/remote.hpp>

namespace hetcomm::detail {

class Device;

/// What a Token says. It has passed through the application, so the target checks each access against its own record.
struct Grant {
  enum class Server : std::uint8_t { software, transport };

  std::uint64_t connection = 0;  ///< Random, and different for each side of each connection.
  std::uint64_t key = 0;         ///< Counts the exposures of that side.
  std::uint64_t size = 0;
  Access access = Access::none;
  Server server = Server::software;
  std::array<std::uint8_t, 32> detail{};  ///< The transport's own.

  static constexpr std::size_t wire_size = sizeof(Token);
  void fields(auto& io) { io(connection, key, size, access, server, detail); }
};

constexpr bool allows(Access granted, Access wanted) noexcept {
  return (static_cast<unsigned>(wanted) & ~static_cast<unsigned>(granted)) == 0;
}

/// A peer's exposed buffer, which this process can load from and store to.
class PeerMapping {
 public:
  virtual ~PeerMapping() = default;

  /// Brackets one access. False, with no `leave` owed, if `wanted` is not among the rights now in force.
  virtual bool enter(Access wanted) noexcept = 0;
  virtual void leave() noexcept = 0;

  /// The whole buffer, ready for copies by `device` that may go on after `leave`; or empty if that cannot be.
  virtual Block lend_to(Device& device) noexcept = 0;

  /// See `Remote::view`. Throws Error.
  virtual std::span<const std::byte> view() { return {}; }

  std::span<std::byte> bytes;
  /// Where the memory outlives its exposure, so that no bracket is needed: a word whose low bits are the rights.
  const std::atomic<std::uint64_t>* rights = &no_rights;
};

}  // namespace hetcomm::detail
