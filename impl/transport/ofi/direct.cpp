#include "transport/ofi/direct.hpp"

#include <rdma/fi_tagged.h>

#include <algorithm>

#include "base/internals.hpp"
#include "channel/stage.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail::ofi {
namespace {

constexpr std::size_t max_pieces = 128;
constexpr std::size_t packets_worth_a_round_trip = 8;
// Providers that state no limit still pass a piece to one system call, which stops short of 2 GiB.
constexpr std::uint64_t largest_piece = std::uint64_t{1} << 30;
// Packets are so much slower than a direct message that, up to this much pinned memory, overlapping does not pay.
constexpr std::uint64_t longest_shadow = std::uint64_t{16} << 20;

std::uint64_t take_size(std::span<const std::byte>& sizes) noexcept {
  std::uint64_t size = 0;
  WireReader{sizes}(size);
  sizes = sizes.subspan(sizeof size);
  return size;
}

}  // namespace

Registrations::Registrations(const Port& port, const Link& link) noexcept
    : port_(port),
      threshold_(link.reliable() ? packets_worth_a_round_trip * link.max_payload() : UINT64_MAX),
      max_blocks_(Direct::most_pieces(link) / 2) {}

void Registrations::prepare(Operation& op) {
  if (op.size < threshold_) return;
  op.key = op.stage != nullptr && enroll(op.stage->blocks()) ? 1 : 0;
  if (op.stage != nullptr && op.key == 0) {
    // A direct message is posted whole, so one that goes round a ring has to travel in packets.
    if (op.size > longest_shadow || op.stage->is_forbidden()) return;
    op.stage->enlarge_shadow();
  }
  op.registered = op.key != 0 || enroll(op.blocks);
}

bool Registrations::enroll(std::span<const Block> blocks) {
  // The provider may go on after the request is destroyed, so the memory must be such that the library can keep it.
  const auto can_be_kept = [](const Block& block) {
    const Region* const region = Internals::region(block);
    return block.size() == 0 || (region != nullptr && region->is_owned());
  };
  if (blocks.size() > max_blocks_ || !std::ranges::all_of(blocks, can_be_kept)) return false;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.region.expired(); });
  return std::ranges::all_of(blocks, [&](const Block& block) {
    Region* const region = Internals::region(block);
    if (block.size() == 0 || (!region->device() && !port_.provider().needs(FI_MR_LOCAL))) return true;
    if (!entries_.contains(region)) entries_.emplace(region, entry_for(*region));
    return !region->device() || entries_.at(region).on_device != nullptr;
  });
}

Registrations::Entry Registrations::entry_for(Region& region) const {
  // A layered provider carries a long message by reading or writing the peer's copy of it.
  constexpr std::uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE;
  if (!region.device()) return {region.weak_from_this(), port_.enroll({region.address(), region.size()}, access)};
  const std::optional<AdapterView> view = region.export_to_adapter();
  std::optional<Registration> registration = view ? port_.enroll(*view, region.size(), access) : std::nullopt;
  if (!registration) return {region.weak_from_this()};
  return {region.weak_from_this(), std::move(*registration), static_cast<std::byte*>(view->address)};
}

std::byte* Registrations::address(const Block& block) const noexcept {
  if (!Internals::on_device(block)) return Internals::address(block);
  return entries_.find(Internals::region(block))->second.on_device + offset_of(block);
}

void* Registrations::descriptor(const Region* region) const noexcept {
  const auto found = entries_.find(region);
  return found != entries_.end() ? descriptor_of(found->second.registration) : nullptr;
}

Direct::Direct(Port& port, const Registrations& registrations, std::uint64_t tag)
    : port_(port), registrations_(registrations), tag_(tag ^ 1) {
  blocks_.reserve(max_pieces);
  regions_.reserve(max_pieces);
  pieces_.reserve(max_pieces);
}

void Direct::hold(const Operation& op) noexcept {
  release();
  for (const Block& block : op.stage != nullptr && op.key != 0 ? op.stage->blocks() : op.blocks) {
    if (block.size() == 0) continue;
    blocks_.push_back(block);
    regions_.push_back(Internals::region(block)->shared_from_this());
  }
}

void Direct::release() noexcept {
  blocks_.clear();
  regions_.clear();
}

std::size_t Direct::most_pieces(const Link& link) noexcept {
  return std::min(max_pieces, link.max_payload() / sizeof(std::uint64_t));
}

std::uint64_t Direct::total_of(std::span<const std::byte> sizes) noexcept {
  std::uint64_t total = 0;
  while (sizes.size() >= sizeof total) {
    const std::uint64_t size = take_size(sizes);
    if (size == 0 || size > max_reliable_message - total) return 0;
    total += size;
  }
  return sizes.empty() ? total : 0;
}

bool Direct::plan(std::uint64_t length, std::span<const std::byte> sizes, std::size_t most) noexcept {
  pieces_.clear();
  posted_ = completed_ = 0;
  if (!sizes.empty() && total_of(sizes) != length) return false;
  const std::uint64_t limit = std::min<std::uint64_t>(largest_piece, port_.provider().info().ep_attr->max_msg_size);
  std::uint64_t until_cut = sizes.empty() ? length : 0;
  for (const Block& block : blocks_) {
    for (std::size_t offset = 0; offset < block.size() && length != 0;) {
      if (pieces_.size() == most) return false;
      if (until_cut == 0) until_cut = take_size(sizes);
      const std::size_t size = std::min({block.size() - offset, until_cut, limit});
      pieces_.push_back(
          {registrations_.address(block) + offset, size, registrations_.descriptor(Internals::region(block))});
      offset += size;
      until_cut -= size;
      length -= size;
    }
  }
  return length == 0;
}

bool Direct::announce(Link& link, PacketKind kind, std::uint32_t note) const noexcept {
  return link.send(kind, note, pieces_.size() * sizeof(std::uint64_t), [&](std::span<std::byte> payload) {
    WireWriter write(payload);
    for (const Piece& piece : pieces_) write(std::uint64_t{piece.size});
  });
}

bool Direct::advance(Operation::Kind kind) noexcept {
  fid_ep* const endpoint = port_.endpoint();
  for (; posted_ < pieces_.size(); ++posted_) {
    Piece& next = pieces_[posted_];
    const auto send = [&] {
      return ::fi_tsend(endpoint, next.address, next.size, next.descriptor, port_.peer(), tag_, &next.work);
    };
    const auto receive = [&] {
      return ::fi_trecv(endpoint, next.address, next.size, next.descriptor, FI_ADDR_UNSPEC, tag_, 0, &next.work);
    };
    if (!(kind == Operation::Kind::send ? port_.transmit(next.work, send) : port_.receive(next.work, receive))) break;
  }
  for (; completed_ < posted_ && !pieces_[completed_].work.pending; ++completed_) {
    const Piece& piece = pieces_[completed_];
    if (kind == Operation::Kind::recv && piece.work.length != piece.size) {
      port_.mark_broken();
      break;
    }
  }
  return completed_ == pieces_.size();
}

}  // namespace hetcomm::detail::ofi
