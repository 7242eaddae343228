#include "protocol/rdma_target.hpp"

#include "protocol/memory.hpp"

namespace hetcomm::detail::protocol {
namespace {

/// The detail, with the checksum of the whole grant.
auto sealed(Grant grant, RdmaGrant detail) noexcept {
  detail.checksum = 0;
  grant.detail = std::bit_cast<decltype(grant.detail)>(encode(detail));
  detail.checksum = 0xcbf29ce484222325;  // FNV-1a, which is the same on every host.
  for (const std::byte byte : encode(grant)) {
    detail.checksum = (detail.checksum ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  }
  return std::bit_cast<decltype(grant.detail)>(encode(detail));
}

}  // namespace

void RdmaGrant::check(const Grant& grant) {
  // One that is served in software has no detail.
  const auto expected = grant.server == Grant::Server::transport ? sealed(grant, of(grant)) : Grant().detail;
  if (grant.detail != expected || of(grant).slot >= max_exposures) {
    throw Error(Status::invalid_argument, "that token is damaged; pass on all of its bytes unchanged");
  }
}

bool RdmaTarget::expose(Region& region, Grant& grant) {
  if (!rdma_.rdma_traits().is_offloaded && (region.device() || !region.is_owned())) return false;
  Registration registration = register_region(rdma_, region, grant.access);
  if (!registration && region.device()) return false;
  auto slot = std::ranges::find(slots_, nullptr, &Slot::region);
  if (slot == slots_.end()) slot = slots_.emplace(slot);
  withdrawn_.reserve(withdrawn_.size() + slots_.size());  // So that `withdraw` cannot fail.
  const auto misalignment = reinterpret_cast<std::uintptr_t>(region.address()) % sizeof(std::uint64_t);
  grant.server = Grant::Server::transport;
  grant.detail = sealed(grant, {registration.remote, static_cast<std::uint16_t>(slot - slots_.begin()),
                                static_cast<std::uint8_t>(misalignment)});
  slot->region = region.shared_from_this();
  slot->registration = std::move(registration);
  return true;
}

void RdmaTarget::withdraw(const Grant& grant) noexcept {
  Slot& slot = slots_[RdmaGrant::of(grant).slot];
  slot.registration = {};
  std::shared_ptr<Region> region = std::move(slot.region);
  if (rdma_.rdma_traits().is_offloaded) return;
  if (std::ranges::find(withdrawn_, region) == withdrawn_.end()) withdrawn_.push_back(std::move(region));
  if (std::exchange(slot.owed_key, grant.key) == 0) ++notices_;
}

bool RdmaTarget::send_notices(FrameWriter& writer) noexcept {
  for (std::uint32_t index = 0; notices_ != 0; ++index) {
    std::uint64_t& key = slots_[index].owed_key;
    if (key == 0) continue;
    std::array<std::byte, sizeof key> payload{};
    WireWriter{payload}(key);
    if (!writer.write_control(FrameKind::withdrawn, index, payload)) return false;
    key = 0;
    --notices_;
    last_notice_ = writer.position(control);
  }
  if (writer.position(control) - writer.unconsumed(control) >= last_notice_) withdrawn_.clear();
  return true;
}

}  // namespace hetcomm::detail::protocol
