// Long messages that go from the sender's allocated Buffers straight into the receiver's.
//
// Only requests take this route. A blocking call must be able to let go of its memory at any time, and a provider can
// do that only by closing.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "channel/operation.hpp"
#include "memory/region.hpp"
#include "transport/ofi/link.hpp"

namespace hetcomm::detail::ofi {

/// The Buffers that prepared requests use, each registered once.
class Registrations {
 public:
  Registrations(const Port& port, const Link& link) noexcept;

  /// Shorter messages are not worth a round trip.
  [[nodiscard]] std::uint64_t threshold() const noexcept { return threshold_; }

  /// Sets `op.registered` if it can take the direct route, and `op.key` if the blocks of its stage can. Throws Error.
  void prepare(Operation& op);
  /// Where the provider finds a block of such an operation.
  [[nodiscard]] std::byte* address(const Block& block) const noexcept;
  [[nodiscard]] void* descriptor(const Region* region) const noexcept;

 private:
  struct Entry {
    std::weak_ptr<Region> region;
    Registration registration;
    std::byte* on_device = nullptr;  // The provider's address of device memory; null if it has none.
  };

  /// False if they cannot take the direct route.
  bool enroll(std::span<const Block> blocks);
  [[nodiscard]] Entry entry_for(Region& region) const;

  const Port& port_;
  std::uint64_t threshold_;
  std::size_t max_blocks_;
  std::unordered_map<const Region*, Entry> entries_;
};

/// One side of the one such message that is under way in a direction.
/// It travels in pieces, cut wherever either side has a boundary between blocks.
class Direct {
 public:
  /// `tag` is that of the receiving side's packets.
  Direct(Port& port, const Registrations& registrations, std::uint64_t tag);

  /// Copies the list of blocks and keeps their Buffers alive, until `release`, since the provider may outlast `op`.
  void hold(const Operation& op) noexcept;
  void release() noexcept;

  /// Plans the first `length` bytes, also cutting where the peer's list of `sizes` does. False if that does not add up
  /// to `length`, or there would be more than `most` pieces.
  bool plan(std::uint64_t length, std::span<const std::byte> sizes, std::size_t most) noexcept;
  /// Sends the sizes of the pieces.
  bool announce(Link& link, PacketKind kind, std::uint32_t note) const noexcept;
  /// The sum of such a list, or 0 if it is malformed.
  static std::uint64_t total_of(std::span<const std::byte> sizes) noexcept;
  static std::size_t most_pieces(const Link& link) noexcept;

  /// Posts as many pieces as the provider takes. True once all have completed.
  bool advance(Operation::Kind kind) noexcept;

 private:
  struct Piece {
    std::byte* address;
    std::size_t size;
    void* descriptor;
    Work work{};
  };

  Port& port_;
  const Registrations& registrations_;
  std::uint64_t tag_;
  std::vector<Block> blocks_;
  std::vector<std::shared_ptr<Region>> regions_;
  std::vector<Piece> pieces_;
  std::size_t posted_ = 0;
  std::size_t completed_ = 0;
};

}  // namespace hetcomm::detail::ofi
