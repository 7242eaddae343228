#include "core/staging/stage.hpp"

#include <algorithm>

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// A shorter copy would spend most of its time starting; a longer one keeps the wire waiting at either end.
constexpr std::uint64_t shortest_piece = std::uint64_t{128} << 10;
constexpr std::uint64_t longest_piece = std::uint64_t{1} << 20;

Direction direction_of(const Operation& op) noexcept {
  return op.kind == Kind::recv || op.kind == Kind::read ? Direction::to_device : Direction::from_device;
}

}  // namespace

void Stage::bind(Operation& op, Copiers& copiers, PinnedPool& pool) {
  const std::shared_ptr<Device>* first = nullptr;
  for (const Block& block : op.blocks) {
    if (block.size() == 0 || !Internals::on_device(block)) continue;
    const std::shared_ptr<Device>& device = Internals::region(block)->device();
    copiers.open(device, direction_of(op));
    if (first == nullptr) first = &device;
  }
  if (lease_.device != *first || lease_.block.size() < op.size) {
    lease_ = {};
    lease_ = pool.take(*first, op.size);
  }
  outer_ = &op;
  copiers_ = &copiers;
  inner_.emplace(op.kind, std::span(&aimed_at_, 1), op.blocking);
  if (op.kind == Kind::send || op.kind == Kind::recv) {
    inner_->stage = this;
  } else {
    inner_->window = static_cast<const AccessOperation&>(op).window;
  }
  aim(0, op.size);
}

void Stage::begin() noexcept {
  handed_ = 0;
  handed_any_ = delivering_ = false;
  rewind();
}

void Stage::aim(std::uint64_t offset, std::uint64_t size) noexcept {
  aimed_at_ = Internals::part(lease_.block, offset, size);
  inner_->rearm();
  inner_->only = Internals::address(aimed_at_);
  inner_->size = size;
  inner_->bytes = 0;
  inner_->note = outer_->note;
  if (inner_->window != nullptr) inner_->at = static_cast<const AccessOperation*>(outer_)->at + offset;
}

std::uint64_t Stage::piece() const noexcept {
  return std::clamp(std::bit_floor(outer_->size / 8), shortest_piece, longest_piece);
}

BlockCopy::Plan Stage::plan(std::span<const Block> other, std::uint64_t piece) const noexcept {
  return {copiers_, direction_of(*outer_), blocks(), other, &device(), piece};
}

void Stage::rewind() noexcept {
  copy_.begin(plan({&lease_.block, 1}, piece()));
  keepers_.clear();
  heard_ = 0;
  vouched_ = bypassed_ = false;
}

std::uint64_t Stage::filled() noexcept {
  want();
  copy_.poll();
  return copy_.copied();
}

void Stage::hear_of(std::uint64_t from, std::uint64_t to) noexcept {
  if (from == 0 && heard_ != 0) rewind();
  if (from != heard_) return;  // The start of this message went to an earlier receive, and comes at its end.
  heard_ = to;
  const std::uint64_t whole_pieces = to / piece() * piece();
  if (whole_pieces <= from) return;
  copy_.allow(whole_pieces);
  copy_.poll();
}

void Stage::begin_listing() noexcept {
  rewind();
  peer_blocks_.clear();
}

void Stage::list(const Block& block, std::shared_ptr<const void> keeper) noexcept {
  peer_blocks_.push_back(block);
  keepers_.push_back(std::move(keeper));
}

bool Stage::reaches(const Device& other) const noexcept {
  return std::ranges::all_of(blocks(), [&](const Block& block) {
    return block.size() == 0 || !Internals::on_device(block) || device_of(block)->reaches(other);
  });
}

BlockCopy& Stage::begin_exchange() noexcept {
  copy_.begin(plan(peer_blocks_, UINT64_MAX));
  return copy_;
}

}  // namespace hetcomm::detail
