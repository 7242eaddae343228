#include "transport/shm/mapped_access.hpp"

#include <thread>

#include "base/wire.hpp"
#include "memory/device.hpp"

namespace hetcomm::detail::shm {
namespace {

// Permits are changed with the default, sequentially consistent, operations: none of that is on a fast path.

Permit& permit_of(const MappedLane& lane, const Grant& grant) noexcept {
  std::uint32_t index = 0;
  WireReader{std::as_bytes(std::span(grant.detail))}(index);
  return lane->permits[index % max_exposures];
}

bool grants(std::uint64_t state, Access wanted) noexcept {
  return allows(static_cast<Access>(state & Permit::rights), wanted);
}

class Attachment : public PeerMapping {
 public:
  Attachment(const MappedLane& lane, Permit& peer_permit) noexcept : lane_(lane.memory), state_(&peer_permit.state) {}
  ~Attachment() override {
    if (counted_) state_->fetch_sub(Permit::one_attachment);
  }

  /// False if the exposure of that key has ended.
  bool count_in(std::uint64_t key) {
    std::uint64_t state = state_->load();
    do {
      if (state >> Permit::key_shift != static_cast<std::uint32_t>(key) || (state & Permit::rights) == 0) return false;
      if ((state & Permit::attachments) == Permit::attachments) {
        throw Error(Status::busy, "that token is attached 65535 times; copy a Remote instead of attaching again");
      }
    } while (!state_->compare_exchange_weak(state, state + Permit::one_attachment));
    return counted_ = true;
  }

  [[nodiscard]] bool is_in_force() const noexcept { return (state_->load() & Permit::rights) != 0; }

  /// `memory` is null for another thread's own.
  void open(std::span<std::byte> view, std::shared_ptr<os::SharedMemory> memory) noexcept {
    bytes = view;
    memory_ = std::move(memory);
    if (memory_) rights = state_;
    open_ = true;
  }

  bool enter(Access wanted) noexcept override {
    if (!open_) return false;
    if (memory_) return grants(state_->load(), wanted);
    if (grants(state_->fetch_add(Permit::one_access), wanted)) return true;
    leave();
    return false;
  }
  void leave() noexcept override {
    if (!memory_) state_->fetch_sub(Permit::one_access);
  }

  Block lend_to(Device& device) noexcept override {
    if (!memory_) return {};
    device.pin(*memory_);
    return bytes;
  }

  std::span<const std::byte> view() override {
    if (!memory_) return {};
    if (!read_only_) {
      auto mapping = std::make_unique<os::Mapping>(memory_->bytes());
      mapping->make_read_only();
      read_only_ = std::move(mapping);
    }
    return read_only_->bytes().subspan(static_cast<std::size_t>(bytes.data() - memory_->bytes().data()), bytes.size());
  }

 private:
  std::shared_ptr<os::SharedMemory> lane_;
  std::unique_ptr<os::Mapping> read_only_;
  std::shared_ptr<os::SharedMemory> memory_;
  Word* state_;
  bool counted_ = false;
  bool open_ = false;
};

/// Every access is bracketed, which holds another thread from freeing the memory until it has been lent.
class DeviceAttachment final : public Attachment {
 public:
  DeviceAttachment(Link& link, Permit& peer_permit) noexcept
      : Attachment(link.theirs, peer_permit), link_(link), permit_(peer_permit) {
    open({}, nullptr);
  }

  /// The permit is in force, so the link is still there.
  Block lend_to(Device& device) noexcept override {
    const Place place = permit_.place.load();
    if (!region_ && place.offset == Permit::on_device) region_ = link_.device_memory(place.memory, device);
    return region_ ? Internals::whole(*region_) : Block();
  }

 private:
  Link& link_;
  Permit& permit_;
  std::shared_ptr<Region> region_;
};

}  // namespace

bool MappedAccess::expose(Region& region, Grant& grant) noexcept {
  const bool shareable = region.shared() != nullptr;
  if (shareable ? !link_.control.share(region) : !link_.same_process || region.device()) return false;
  return issue_permit(shareable ? Place{region.shared()->id(), 0, region.size()}
                                : Place{0, reinterpret_cast<std::uintptr_t>(region.address()), region.size()},
                      grant);
}

bool MappedAccess::expose_to_devices(Region& region, Grant& grant) noexcept {
  // A copy outlasts its bracket, so another thread needs memory that it can keep in place.
  const std::uint64_t name = link_.same_process && !region.is_owned() ? 0 : link_.name_device_memory(region);
  return name != 0 && issue_permit({name, Permit::on_device, region.size()}, grant);
}

bool MappedAccess::issue_permit(const Place& place, Grant& grant) noexcept {
  for (std::size_t tries = 0; tries < max_exposures; ++tries) {
    const auto index = static_cast<std::uint32_t>(next_++ % max_exposures);
    Permit& permit = link_.ours->permits[index];
    if ((permit.state.load() & (Permit::rights | Permit::attachments)) != 0) continue;
    used_ = true;
    permit.place.store(place);
    permit.state = grant.key << Permit::key_shift | static_cast<std::uint64_t>(grant.access);
    WireWriter{std::as_writable_bytes(std::span(grant.detail))}(index);
    return true;
  }
  return false;
}

void MappedAccess::withdraw(const Grant& grant) noexcept {
  Permit& permit = permit_of(link_.ours, grant);
  // Once the connection has ended and revoked every permit, this one may have been used again.
  if (permit.state.load() >> Permit::key_shift == static_cast<std::uint32_t>(grant.key))
    permit.state &= ~Permit::rights;
  await(permit);
}

std::unique_ptr<PeerMapping> MappedAccess::attach(const Grant& grant) {
  used_ = true;
  Permit& permit = permit_of(link_.theirs, grant);
  auto attachment = std::make_unique<Attachment>(link_.theirs, permit);
  if (!attachment->count_in(grant.key)) return attachment;
  link_.control.read_or_throw();
  const Place place = permit.place.load();
  if (const std::optional<Block> block = link_.block_at(place); block && link_.status() == Status::ok) {
    const auto* memory = link_.control.find(place.memory);
    attachment->open(block->bytes(), memory != nullptr ? *memory : nullptr);
  } else if (!block && link_.control.has_missed_memory() && attachment->is_in_force()) {
    throw Error(Status::failed,
                "cannot map the peer's buffer, for want of a descriptor or of memory; raise `ulimit -n` or `ulimit "
                "-v`, and attach again once the peer has made a call");
  }
  return attachment;
}

std::unique_ptr<PeerMapping> MappedAccess::attach_for_devices(const Grant& grant) {
  auto attachment = std::make_unique<DeviceAttachment>(link_, permit_of(link_.theirs, grant));
  if (!attachment->count_in(grant.key)) return nullptr;
  used_ = true;
  return attachment;
}

void MappedAccess::revoke_all() const noexcept {
  if (!used_) return;
  for (const MappedLane* lane : {&link_.ours, &link_.theirs}) {
    for (Permit& permit : (*lane)->permits) {
      if ((permit.state.load() & Permit::rights) != 0) permit.state &= ~Permit::rights;
    }
  }
}

void MappedAccess::await_all() const noexcept {
  if (!used_) return;
  for (const Permit& permit : link_.ours->permits) await(permit);
}

void MappedAccess::await(const Permit& permit) const noexcept {
  while (link_.same_process && (permit.state.load() & Permit::accesses) != 0) std::this_thread::yield();
}

}  // namespace hetcomm::detail::shm
