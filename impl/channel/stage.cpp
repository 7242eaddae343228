#include "channel/stage.hpp"

#include <algorithm>
#include <bit>

#include "os/release_thread.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

// A shorter copy would spend most of its time starting; a longer one keeps the wire waiting at either end.
constexpr std::uint64_t shortest_piece = std::uint64_t{128} << 10;
constexpr std::uint64_t longest_piece = std::uint64_t{1} << 20;

std::uint64_t piece_for(std::uint64_t message, std::uint64_t window) noexcept {
  return std::clamp(std::bit_floor(std::min(message / 8, window / 4)), shortest_piece, longest_piece);
}

Direction direction_of(const Operation& op) noexcept {
  return op.kind == Kind::recv || op.kind == Kind::read ? Direction::to_device : Direction::from_device;
}

}  // namespace

void Stage::bind(Operation& op, Staging& staging) {
  const std::shared_ptr<Device>* first = nullptr;
  for (const Block& block : op.blocks) {
    if (block.size() == 0 || !Internals::on_device(block)) continue;
    const std::shared_ptr<Device>& device = Internals::region(block)->device();
    staging.copiers.open(device, direction_of(op));
    if (first == nullptr) first = &device;
  }
  if (const std::uint64_t size = std::min(op.size, staging.longest_whole);
      lease_.device != *first || lease_.block.size() < size) {
    lease_ = {};
    lease_ = staging.pool.take(*first, size);
  }
  if (staging.pool.is_shareable()) {  // Listing cannot fail.
    peer_blocks_.reserve(max_blocks);
    peer_owners_.reserve(max_blocks);
  }
  outer_ = &op;
  staging_ = &staging;
  inner_.emplace(op.kind, std::span(&aimed_at_, 1), op.blocking);
  if (op.kind == Kind::send || op.kind == Kind::recv) {
    inner_->stage = this;
  } else {
    inner_->window = static_cast<const AccessOperation&>(op).window;
  }
  aim();
}

void Stage::enlarge_shadow() {
  lease_ = staging_->pool.take(lease_.device, outer_->size);
  aim();
}

void Stage::begin() noexcept {
  handed_ = 0;
  handed_any_ = refused_ = drops_ = delivering_ = false;
  if (outer_->kind == Kind::send) inner_->stage = this;  // The last start may have been handed over without it.
  rewind();
  aim();
}

void Stage::aim() noexcept {
  aimed_at_ = lease_.block.first(outer_->size);
  inner_->rearm();
  // Without an address, a transport takes no short cut past the stage.
  inner_->only = streams() || is_forbidden() ? nullptr : Internals::address(aimed_at_);
  inner_->size = outer_->size;
  inner_->bytes = 0;
  inner_->note = outer_->note;
}

void Stage::aim_at_part(std::uint64_t offset, std::uint64_t size) noexcept {
  aim();
  aimed_at_ = Internals::part(window_, offset % window_.size(), size);
  inner_->only = Internals::address(aimed_at_);
  inner_->size = size;
  inner_->at = static_cast<const AccessOperation*>(outer_)->at + offset;
  inner_->registered = false;  // What the transport found was about other memory.
}

std::uint64_t Stage::piece() const noexcept { return piece_for(outer_->size, window_.size()); }

BlockCopy::Plan Stage::plan(std::span<const Block> other) const noexcept {
  return {&staging_->copiers, direction_of(*outer_), blocks(), other, &device()};
}

void Stage::rewind() noexcept {
  copy_.begin({});
  close_window();
  let_go_of_peer();
  heard_ = 0;
  wanted_ = vouched_ = bypassed_ = false;
}

bool Stage::open_window(std::uint64_t from) noexcept try {
  if (copy_.failed()) return false;
  if (window_.size() != 0) return true;
  if (!streams()) {
    use_window(lease_.block, from);
    return true;
  }
  Rings& pair = rings();
  auto index = static_cast<std::size_t>(std::ranges::find(pair.holders, nullptr) - pair.holders.begin());
  if (index == pair.holders.size()) {
    if (outer_->kind != Kind::recv) return false;
    // Messages come one after another, so the older holder lacks only its last copies.
    index = 1 - pair.last_taken;
    pair.holders[index]->drain();
    pair.holders[index]->close_window();
  }
  pair.last_taken = index;
  ring_holder_ = &pair.holders[index];
  *ring_holder_ = this;
  use_window(pair.ring(index), from);
  return true;
} catch (const std::exception&) {
  fail();
  return false;
}

void Stage::use_window(const Block& window, std::uint64_t from) noexcept {
  window_ = window;
  BlockCopy::Plan through = plan({&window_, 1});
  through.piece = piece();
  through.period = window_.size();
  copy_.begin(through, from);
}

void Stage::close_window() noexcept {
  if (ring_holder_ != nullptr) *std::exchange(ring_holder_, nullptr) = nullptr;
  window_ = {};
}

void Stage::let_go_of_peer() noexcept {
  for (; !peer_owners_.empty(); peer_owners_.pop_back()) {
    if (peer_owners_.back().use_count() == 1) release_later(std::move(peer_owners_.back()));
  }
}

void Stage::refill(std::uint64_t consumed) noexcept {
  copy_.allow(std::min(outer_->size, consumed / piece() * piece() + window_.size()));
  copy_.advance();
}

std::span<const std::byte> Stage::ready(std::uint64_t offset) noexcept {
  refused_ = is_forbidden() && outer_->size != 0;
  if (refused_ || !open_window()) return {};
  refill(offset);
  // Asking the device takes as long as sending a packet, so it is left until what is known to be there has gone.
  if (copy_.copied() <= offset) copy_.poll();
  if (copy_.copied() <= offset) return {};
  const std::span<const std::byte> rest = window_.bytes().subspan(offset % window_.size());
  return rest.first(std::min<std::uint64_t>(rest.size(), copy_.copied() - offset));
}

bool Stage::admits() noexcept {
  refused_ = is_forbidden() && outer_->size != 0 && !drops_;
  return !refused_;
}

std::span<std::byte> Stage::room(std::uint64_t offset) noexcept {
  if (offset != heard_) rewind();
  heard_ = offset;
  if (!drops_ && open_window(offset)) {
    while (!copy_.failed() && offset - copy_.copied() == window_.size()) copy_.await_piece();
  }
  // The rest of a message that cannot be delivered has to go somewhere.
  if (drops_ || copy_.failed()) return lease_.block.bytes();
  const std::span<std::byte> rest = window_.bytes().subspan(offset % window_.size());
  return rest.first(std::min<std::uint64_t>(rest.size(), copy_.copied() + window_.size() - offset));
}

void Stage::wrote(std::size_t count) noexcept {
  const std::uint64_t before = std::exchange(heard_, heard_ + count);
  const std::uint64_t whole_pieces = heard_ / piece() * piece();
  if (whole_pieces <= before || window_.size() == 0) return;
  copy_.allow(whole_pieces);
  copy_.poll();
}

void Stage::write(std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
  while (!bytes.empty()) {
    const std::span<std::byte> to = room(offset);
    const std::size_t count = std::min(to.size(), bytes.size());
    std::ranges::copy(bytes.first(count), to.begin());
    wrote(count);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void Stage::drain() noexcept {
  if (window_.size() == 0) return;
  copy_.allow(heard_);
  copy_.finish();
}

void Stage::vouch(const SavedPrefix& start) noexcept {
  vouched_ = true;
  if (start.size() == 0 || drops_) return;
  drain();
  if (!start.copy_to(blocks(), outer_->size)) fail();
}

bool Stage::read_back(std::uint64_t offset, std::span<std::byte> to) noexcept {
  drain();
  return !drops_ && !copy_.failed() && gather_now(blocks(), offset, to);
}

void Stage::deliver(std::uint64_t bytes) noexcept {
  if (drops_) return fail();
  if (!vouched_) {
    rewind();
    use_window(lease_.block, 0);
    heard_ = std::min<std::uint64_t>({bytes, outer_->size, window_.size()});
  }
  if (window_.size() != 0) copy_.allow(heard_);
}

void Stage::begin_listing() noexcept {
  rewind();
  peer_blocks_.clear();
}

void Stage::list(const Block& block, std::shared_ptr<const void> owner) noexcept {
  peer_blocks_.push_back(block);
  peer_owners_.push_back(std::move(owner));
}

bool Stage::reaches(const Device& other) const noexcept {
  return std::ranges::all_of(blocks(), [&](const Block& block) {
    return block.size() == 0 || !Internals::on_device(block) || device_of(block)->reaches(other);
  });
}

BlockCopy& Stage::begin_exchange(std::uint64_t from, std::uint64_t period) noexcept {
  BlockCopy::Plan across = plan(peer_blocks_);
  across.period = period;
  // A ring is given back piece by piece, so that the peer refills it meanwhile.
  if (period != UINT64_MAX) across.piece = piece_for(UINT64_MAX, period);
  copy_.begin(across, from);
  return copy_;
}

}  // namespace hetcomm::detail
