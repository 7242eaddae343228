#pragma once

#include <vector>

#include "protocol/frame_writer.hpp"

namespace hetcomm::detail::protocol {

/// What `Grant::detail` holds for a buffer that the driver serves.
struct RdmaGrant {
  RemoteMemory memory;
  std::uint16_t slot = 0;         ///< Held by one exposure at a time, so that the record of withdrawals is bounded.
  std::uint8_t misalignment = 0;  ///< Of the first byte, against a 64-bit word.
  std::uint64_t checksum = 0;     ///< A bad access may end the connection, so damage must show earlier.

  static constexpr std::size_t wire_size = sizeof(Grant::detail);
  void fields(auto& io) { io(memory.address, memory.key, slot, misalignment, checksum); }

  static RdmaGrant of(const Grant& grant) noexcept { return decode<RdmaGrant>(std::as_bytes(std::span(grant.detail))); }
  /// Throws Error if the grant is not as its maker left it.
  static void check(const Grant& grant);
};

/// The target's side of one-sided access by RDMA. Each exposure is a registration of its own, so that the driver
/// enforces its rights and its end.
class RdmaTarget {
 public:
  explicit RdmaTarget(Rdma& rdma) noexcept : rdma_(rdma) {}

  /// As in Channel.
  bool expose(Region& region, Grant& grant);
  /// Where RDMA is offloaded, the peer must know already. Elsewhere it is owed a notice.
  void withdraw(const Grant& grant) noexcept;

  /// Sends the notices. Until it says true, no message may go to the peer.
  bool notify(FrameWriter& writer) noexcept { return idle() || send_notices(writer); }
  [[nodiscard]] bool idle() const noexcept { return withdrawn_.empty(); }

 private:
  struct Slot {
    std::shared_ptr<Region> region;
    Registration registration;
    std::uint64_t owed_key = 0;  // Of the latest withdrawal of which the peer has not been told.
  };

  bool send_notices(FrameWriter& writer) noexcept;

  Rdma& rdma_;
  std::vector<Slot> slots_;
  std::size_t notices_ = 0;
  std::uint64_t last_notice_ = 0;  // Its position among the control frames.
  // A driver that is not offloaded checks an access only as it begins, so these are kept until the peer has heard.
  std::vector<std::shared_ptr<Region>> withdrawn_;
};

}  // namespace hetcomm::detail::protocol
