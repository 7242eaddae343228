#include "transport/ofi/exposures.hpp"

#include <algorithm>

namespace hetcomm::detail::ofi {

void Target::store_in(Grant& grant) const noexcept {
  std::memcpy(grant.detail.data(), encode(*this).data(), wire_size);
}

std::uint64_t Target::checksum_of(Grant grant) noexcept {
  Target target = of(grant);
  target.checksum = 0;
  target.store_in(grant);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which is the same on every host.
  for (const std::byte byte : encode(grant)) hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return hash;
}

void Exposures::expose(Region& region, Grant& grant) {
  auto slot = std::ranges::find(slots_, nullptr, &Slot::region);
  if (slot == slots_.end()) slot = slots_.emplace(slot);
  withdrawn_.reserve(withdrawn_.size() + slots_.size());  // So that `withdraw` cannot fail.
  const auto address = reinterpret_cast<std::uintptr_t>(region.address());
  Target target{.base = port_.provider().needs(FI_MR_VIRT_ADDR) ? address : 0,
                .slot = static_cast<std::uint16_t>(slot - slots_.begin()),
                .misalignment = static_cast<std::uint8_t>(address % sizeof(std::uint64_t))};
  if (region.size() != 0) {
    const std::uint64_t access = (allows(grant.access, Access::read) ? FI_REMOTE_READ : 0) |
                                 (allows(grant.access, Access::write) ? FI_REMOTE_WRITE : 0);
    slot->registration = port_.enroll({region.address(), region.size()}, access);
    target.key = ::fi_mr_key(slot->registration.get());
  }
  slot->region = region.shared_from_this();
  grant.server = Grant::Server::transport;
  target.store_in(grant);
  target.checksum = Target::checksum_of(grant);
  target.store_in(grant);
}

void Exposures::withdraw(const Grant& grant) noexcept {
  Slot& slot = slots_[Target::of(grant).slot];
  slot.registration.reset();
  if (std::ranges::find(withdrawn_, slot.region) == withdrawn_.end()) withdrawn_.push_back(slot.region);
  slot.region.reset();
  if (slot.owed_key == 0) ++notices_;
  slot.owed_key = grant.key;
}

bool Exposures::notify(Link& link) noexcept {
  for (std::uint32_t index = 0; owes_notice(); ++index) {
    std::uint64_t& key = slots_[index].owed_key;
    if (key == 0) continue;
    if (!link.send(PacketKind::revoke, index, sizeof key, [&](auto payload) { WireWriter{payload}(key); }))
      return false;
    key = 0;
    --notices_;
  }
  return true;
}

}  // namespace hetcomm::detail::ofi
