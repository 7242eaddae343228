// The target's side of one-sided access: registrations, and telling the peer of their end.
#pragma once

#include <vector>

#include "channel/grant.hpp"
#include "memory/region.hpp"
#include "transport/ofi/link.hpp"

namespace hetcomm::detail::ofi {

/// What this transport keeps in `Grant::detail`.
struct Target {
  std::uint64_t base = 0;  ///< What the provider calls the first byte: its address, or 0.
  std::uint64_t key = 0;
  std::uint16_t slot = 0;         ///< Held by one exposure at a time, so that the record of withdrawals is bounded.
  std::uint8_t misalignment = 0;  ///< Of the first byte, against a 64-bit word.
  std::uint64_t checksum = 0;     ///< A provider may end the connection over a bad access, so damage must show earlier.

  static constexpr std::size_t wire_size = sizeof(Grant::detail);
  void fields(auto& io) { io(base, key, slot, misalignment, checksum); }

  static Target of(const Grant& grant) noexcept { return decode<Target>(std::as_bytes(std::span(grant.detail))); }
  void store_in(Grant& grant) const noexcept;
  static std::uint64_t checksum_of(Grant grant) noexcept;
};

class Exposures {
 public:
  explicit Exposures(const Port& port) noexcept : port_(port) {}

  /// Throws Error.
  void expose(Region& region, Grant& grant);
  void withdraw(const Grant& grant) noexcept;

  /// Until the peer has been told of every withdrawal, no message may go to it.
  [[nodiscard]] bool owes_notice() const noexcept { return notices_ != 0; }
  /// True once it has been.
  bool notify(Link& link) noexcept;

  /// A provider checks an access only as it begins, so withdrawn Buffers are kept until the peer has answered a ping.
  void release_withdrawn() noexcept { withdrawn_.clear(); }

 private:
  struct Slot {
    std::shared_ptr<Region> region;
    Registration registration;
    std::uint64_t owed_key = 0;  // Of the latest withdrawal of which the peer has not been told.
  };

  const Port& port_;
  std::vector<Slot> slots_;
  std::vector<std::shared_ptr<Region>> withdrawn_;
  std::size_t notices_ = 0;
};

}  // namespace hetcomm::detail::ofi
