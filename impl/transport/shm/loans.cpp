// The sender's half of a message that starts on a device. pull.hpp has the other half, and the ways that it can take.
#include <thread>

#include "core/staging/stage.hpp"
#include "transport/shm/sender.hpp"

namespace hetcomm::detail::shm {
namespace {

// A receiver that has committed itself is copying already, and needs only to notice the end.
constexpr auto receiver_patience = std::chrono::milliseconds(100);

bool is_on_device(const Block& block) noexcept { return block.size() != 0 && Internals::on_device(block); }

}  // namespace

bool Sender::follows(Operation& op) noexcept {
  return reliable_ && op.size > ring_limit && claimed_.empty() && link_.share(op.blocks, false);
}

bool Sender::share_origin(const Stage& stage) noexcept {
  return std::ranges::all_of(stage.blocks(), [&](const Block& block) {
    return !is_on_device(block) || link_.name_device_memory(*Internals::region(block)) != 0;
  });
}

bool Sender::lend(Operation& op) noexcept {
  const Stage& stage = *op.stage;
  const std::span<const Block> origin = share_origin(stage) ? stage.blocks() : std::span<const Block>();
  const std::size_t size = OfferState::record_size(1 + origin.size());
  if (!has_room(size)) return false;
  SharedPlace* place = OfferState::places(begin_offer(op, size));
  (place++)->store(Link::place_of(op.blocks.front()));
  std::uint64_t at = 0;
  for (const Block& whole : origin) {
    const Block block = whole.first(op.size - at);
    if (is_on_device(block)) {
      (place++)->store({link_.name_device_memory(*Internals::region(block)), offset_of(block), block.size()});
    } else {
      std::ranges::copy(block.bytes(), op.only + at);
      (place++)->store({0, at, block.size()});
    }
    at += block.size();
  }
  state_of(op).set_filled(0);
  op.key = 0;
  op.offset = 0;
  publish_offer(Kind::lent, size);
  return true;
}

bool Sender::follow_loans() noexcept {
  bool moved = false;
  bool may_fill = true;
  for (Operation* op = offers_.first(); op != nullptr; op = op->next) {
    if (op->stage == nullptr) continue;
    OfferState state = state_of(*op);
    if (op == offers_.first()) moved |= op->offset == 0 ? begin_push(*op) : end_push(*op);
    if (op->offset != 0 || !may_fill || !(shadow_expected_ || state.has(OfferState::wants_shadow))) continue;
    const std::uint64_t filled = op->stage->filled();
    may_fill = op->stage->exchange().all_started();
    if (std::exchange(op->key, filled) == filled) continue;
    state.set_filled(filled);
    link_.wake_receiver();
    moved = true;
  }
  moved |= reap_offers();
  return moved;
}

bool Sender::begin_push(Operation& op) noexcept {
  OfferState state = state_of(op);
  const std::uint64_t advert = link_.theirs.advert(op.index).state.load(std::memory_order_relaxed);
  // Where adverts are barred, the two sides may number messages differently, so that this one's would never be seen.
  const bool decides = op.index < adverts_usable_from_ || Advert::is_open_for(advert, op.index);
  if (!decides || !state.has_work() || state.has(OfferState::unaided)) return false;
  if (!take_advert(op.index)) {
    state.raise(OfferState::unaided);
    link_.wake_receiver();
    return true;
  }
  if (!state.take_all(OfferState::Party::sender)) {
    give_back_advert(op.index);
    return true;
  }
  Stage& stage = *op.stage;
  stage.begin_listing();
  const std::size_t count = target_.list.size();
  const auto size = link_.list_host_memory(stage, {link_.theirs.places(op.index, count), count}).size;
  if (!size) {
    link_.fail();
    return true;
  }
  op.offset = 1;
  BlockCopy& copy = stage.begin_exchange();
  copy.allow(std::min(op.size, *size));
  copy.advance();
  // The receive may be destroyed before this side's next call, so no copy into it may be left for then.
  if (!copy.all_started()) copy.finish();
  return true;
}

bool Sender::end_push(Operation& op) noexcept {
  const BlockCopy& copy = op.stage->exchange();
  // The core withdraws a message whose copy has failed.
  if (!copy.settled() || copy.failed()) return false;
  state_of(op).leave(OfferState::Party::sender);
  link_.wake_receiver();
  return true;
}

void Sender::settle_loan(const Operation& op) noexcept {
  shadow_expected_ = state_of(op).has(OfferState::wants_shadow);
  if (!shadow_expected_) op.stage->bypass();
}

void Sender::abandon(Operation& op, Status status) noexcept {
  const os::Time deadline = os::deadline_after(receiver_patience);
  while (state_of(op).stage() == OfferState::Stage::open && link_.status() == Status::ok &&
         os::Clock::now() < deadline) {
    std::this_thread::yield();
  }
  // The receiver learns that the source may have changed under its copy.
  const bool is_unfinished = state_of(op).withdraw(/*even_if_committed=*/true);
  offers_.remove(op);
  is_unfinished ? op.finish(status) : finish_offer(op);
  update_fast_path();
}

}  // namespace hetcomm::detail::shm
