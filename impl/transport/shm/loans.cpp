// The sender's half of a message that starts on a device. pull.hpp has the other half, and the ways that it can take.
#include <thread>

#include "channel/stage.hpp"
#include "transport/shm/sender.hpp"

namespace hetcomm::detail::shm {
namespace {

// A receiver that has committed itself is copying already, and needs only to notice the end.
constexpr auto receiver_patience = std::chrono::milliseconds(100);

bool is_on_device(const Block& block) noexcept { return block.size() != 0 && Internals::on_device(block); }

}  // namespace

bool Sender::lends(const Operation& op) const noexcept {
  return reliable_ && op.size > (op.stage->is_forbidden() ? 0 : ring_limit);
}

bool Sender::share_origin(const Stage& stage) noexcept {
  return std::ranges::all_of(stage.blocks(), [&](const Block& block) {
    return !is_on_device(block) || link_.name_device_memory(*Internals::region(block)) != 0;
  });
}

bool Sender::list_origin(const Operation& op, std::span<Place> places) noexcept {
  const Stage& stage = *op.stage;
  if (!share_origin(stage)) return false;
  const Block& shadow = op.blocks.front();
  std::uint64_t at = 0;
  std::uint64_t packed = 0;
  for (std::size_t index = 0; index < places.size(); ++index) {
    Block block = stage.blocks()[index].first(op.size - at);
    at += block.size();
    if (is_on_device(block)) {
      places[index] = {link_.name_device_memory(*Internals::region(block)), offset_of(block),
                       block.size() | Place::on_device};
      continue;
    }
    if (!link_.share({&block, 1}, false)) {
      // The peer cannot map it, so it goes into the shadow: at its own offset, if the message may be staged there.
      if (!stage.streams()) packed = at - block.size();
      if (block.size() > shadow.size() - packed || !link_.share(op.blocks, false)) return false;
      std::ranges::copy(block.bytes(), Internals::address(shadow) + packed);
      block = Internals::part(shadow, std::exchange(packed, packed + block.size()), block.size());
    }
    places[index] = Link::place_of(block);
  }
  return true;
}

bool Sender::lend(Operation& op) noexcept {
  const std::size_t count = op.stage->blocks().size();
  const std::size_t size = OfferState::record_size(1 + count);
  if (!has_room(size)) return false;
  std::array<Place, max_blocks> origin;
  if (!list_origin(op, std::span(origin).first(count))) origin = {};
  SharedPlace* const places = OfferState::places(begin_offer(op, size));
  for (std::size_t index = 0; index < count; ++index) places[1 + index].store(origin[index]);
  state_of(op).set_filled(0);
  state_of(op).set_drained(0);
  as_send(op).sent = 0;
  as_send(op).is_pushing = false;
  publish_offer(Kind::lent, size);
  return true;
}

bool Sender::follow_loans() noexcept {
  bool moved = false;
  for (Operation* op = offers_.first(); op != nullptr; op = op->next) {
    if (op->stage == nullptr) continue;
    if (op == offers_.first()) moved |= !as_send(*op).is_pushing ? begin_push(*op) : end_push(*op);
    if (!as_send(*op).is_pushing) moved |= stage_loan(*op);
    moved |= relay(*op);
  }
  moved |= reap_offers();
  return moved;
}

bool Sender::stage_loan(Operation& op) noexcept {
  Stage& stage = *op.stage;
  OfferState state = state_of(op);
  if (state.has(OfferState::wants_staging)) {
    (void)stage.ready(std::min(state.drained(), as_send(op).sent));
  } else if (staging_expected_) {
    stage.want();
  }
  if (stage.filled() == as_send(op).sent) return false;
  if (as_send(op).sent == 0) {
    if (!link_.share({&stage.window(), 1}, false)) {
      stage.fail();
      return false;
    }
    OfferState::places(record_of(op))->store(Link::place_of(stage.window()));
  }
  as_send(op).sent = stage.filled();
  state.set_filled(as_send(op).sent);
  link_.wake_receiver();
  return true;
}

bool Sender::begin_push(Operation& op) noexcept {
  OfferState state = state_of(op);
  const std::uint64_t advert = link_.theirs.advert(op.number).state.load(std::memory_order_relaxed);
  // Where adverts are barred, the two sides may number messages differently, so that this one's would never be seen.
  const bool decides = op.number < adverts_usable_from_ || Advert::is_open_for(advert, op.number);
  if (!decides || !state.has_work() || state.has(OfferState::unaided)) return false;
  if (!take_advert(op.number)) {
    state.raise(OfferState::unaided);
    link_.wake_receiver();
    return true;
  }
  if (!state.take_all(OfferState::Role::sender)) {
    give_back_advert(op.number);
    return true;
  }
  Stage& stage = *op.stage;
  stage.begin_listing();
  const std::size_t count = target_.list.size();
  const auto size = link_.list_host_memory(stage, {link_.theirs.places(op.number, count), count}).size;
  if (!size) {
    link_.fail();
    return true;
  }
  as_send(op).is_pushing = true;
  BlockCopy& copy = stage.begin_exchange();
  copy.allow(std::min(op.size, *size));
  copy.advance();
  // The receive may be destroyed before this side's next call, so no copy into it may be left for then.
  if (!copy.all_started()) copy.finish();
  return true;
}

bool Sender::end_push(Operation& op) noexcept {
  const BlockCopy& copy = op.stage->exchange();
  // The endpoint withdraws a message whose copy has failed.
  if (!copy.settled() || copy.failed()) return false;
  state_of(op).leave(OfferState::Role::sender);
  link_.wake_receiver();
  return true;
}

void Sender::settle_loan(const Operation& op) noexcept {
  staging_expected_ = !as_send(op).is_pushing && as_send(op).sent != 0 && state_of(op).has(OfferState::wants_staging);
  if (!staging_expected_) op.stage->bypass();
}

void Sender::abandon(Operation& op, Status status) noexcept {
  const os::Time deadline = os::deadline_after(receiver_patience);
  while (state_of(op).phase() == OfferState::Phase::open && link_.status() == Status::ok &&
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
