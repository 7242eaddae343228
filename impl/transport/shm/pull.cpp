#include "transport/shm/pull.hpp"

#include "channel/stage.hpp"

namespace hetcomm::detail::shm {

using Role = OfferState::Role;

std::span<const SharedPlace> Pull::places() const noexcept {
  return {OfferState::places(record_.data()), OfferState::places_in(record_.size())};
}

Pull::Step Pull::advance(Operation& op, bool hurry) noexcept {
  const bool begins = !taken_;
  if (begins) {
    const Step step = take(op);
    if (step != Step::moved || !taken_) return step;
  }
  if (state().phase() == OfferState::Phase::withdrawn) {
    let_go(op);
    return Step::withdrawn;
  }

  const std::uint64_t wanted = op.stage != nullptr && op.stage->drops() ? 0 : std::min(length_, op.size);
  if (!staged_) return copy_whole(*op.stage, wanted, hurry) ? finish(op) : begins ? Step::moved : Step::waiting;

  if (window_.size() == 0 && allowed_ < wanted) {
    if (filled() == 0) return begins ? Step::moved : Step::waiting;
    if (!aim_at_window(op)) return give_up(op);
  }
  const std::uint64_t before = allowed_ + drained_;
  if (window_.size() == 0 || copy_staged(op, wanted, hurry)) return finish(op);
  return begins || allowed_ + drained_ != before ? Step::moved : Step::waiting;
}

bool Pull::copy_whole(Stage& stage, std::uint64_t wanted, bool hurry) const noexcept {
  BlockCopy& copy = stage.exchange();
  copy.allow(wanted);
  hurry || attended_ ? copy.finish() : copy.advance();
  return copy.settled();
}

bool Pull::copy_staged(Operation& op, std::uint64_t wanted, bool hurry) noexcept {
  std::uint64_t copied = allowed_;
  allowed_ = std::clamp(filled(), std::min(allowed_, wanted), std::min(wanted, allowed_ + window_.size()));
  if (op.stage != nullptr) {
    const bool settled = copy_whole(*op.stage, allowed_, hurry);
    if (op.stage->exchange().failed()) return settled;
    copied = op.stage->exchange().copied();
  }
  while (op.stage == nullptr && copied < allowed_) {
    const std::span<const std::byte> rest = window_.bytes().subspan(copied % window_.size());
    const std::span<const std::byte> part = rest.first(std::min<std::uint64_t>(rest.size(), allowed_ - copied));
    scatter(op.blocks, copied, part);
    copied += part.size();
  }
  if (copied >= wanted) return true;
  if (length_ > window_.size() && copied != drained_) {
    state().set_drained(drained_ = copied);
    link_->wake_sender();
  }
  return false;
}

Pull::Step Pull::finish(Operation& op) noexcept {
  if (state().leave(Role::receiver) == OfferState::Phase::withdrawn) {
    if (op.stage != nullptr) op.stage->rewind();
    return Step::withdrawn;
  }
  if (op.stage != nullptr) op.stage->bypass();
  if (!staged_ || (op.stage != nullptr && op.stage->drops())) return Step::finished;
  const bool is_whole =
      !saved_.is_spoiled() && saved_.copy_to(op.stage != nullptr ? op.stage->blocks() : op.blocks, op.size);
  return is_whole ? Step::finished : Step::spoiled;
}

Pull::Step Pull::give_up(Operation& op) noexcept {
  // A sender that has withdrawn the message may have freed its memory.
  const bool withdrawn = state().phase() == OfferState::Phase::withdrawn;
  let_go(op);
  return withdrawn ? Step::withdrawn : Step::garbled;
}

Pull::Step Pull::take(Operation& op) noexcept {
  const bool is_left_to_sender = lent_ && as_receive(op).advert != 0 && !state().has(OfferState::unaided);
  if (is_left_to_sender || !state().take_all(Role::receiver)) {
    if (!std::exchange(nudged_, true)) link_->wake_sender();
    const OfferState::Phase phase = state().phase();
    if (phase == OfferState::Phase::open) return Step::waiting;
    if (phase == OfferState::Phase::withdrawn) return Step::withdrawn;
    return op.stage == nullptr ? Step::finished : Step::garbled;
  }
  taken_ = true;
  staged_ = relayed_ || op.stage == nullptr || !(lent_ ? aim_at_origin(*op.stage) : aim_at_offer(*op.stage));
  if (staged_ && !lent_ && !ask_for_relay()) return give_up(op);
  if (staged_) {
    attended_ = false;
    allowed_ = drained_;
    if (op.stage != nullptr) op.stage->rewind();
    if (op.stage != nullptr && !op.stage->admits()) {
      let_go(op);
      return Step::moved;
    }
    state().raise(OfferState::wants_staging);
    link_->wake_sender();
  } else {
    op.stage->begin_exchange();
  }
  if (!attended_) state().raise(OfferState::unattended);
  return Step::moved;
}

bool Pull::ask_for_relay() noexcept {
  if (relayed_ || !link_->control.has_missed_memory()) return relayed_;
  state().set_drained(drained_);
  state().set_relayed(drained_);
  state().raise(OfferState::wants_relay);
  link_->wake_sender();
  return relayed_ = true;
}

bool Pull::aim_at_offer(Stage& stage) noexcept {
  stage.begin_listing();
  const Link::Listed listed = link_->list_host_memory(stage, places());
  attended_ = !listed.kept;
  return listed.size >= length_;
}

bool Pull::aim_at_window(Operation& op) noexcept {
  const Place place = places().front().load();
  window_memory_ = relayed_ ? nullptr : link_->control.find_or_read(place.memory);
  if (window_memory_) {
    window_ = link_->block_at(place).value_or(Block());
  } else if (ask_for_relay()) {
    window_memory_ = link_->ours.memory;
    window_ = link_->ours->relay;
  }
  if (window_.size() == 0) return false;
  if (op.stage != nullptr) {
    op.stage->device().pin(*window_memory_);
    op.stage->begin_listing();
    op.stage->list(window_, window_memory_);
    op.stage->begin_exchange(drained_, window_.size());
  }
  return true;
}

bool Pull::aim_at_origin(Stage& stage) noexcept {
  // Device memory does not outlive its process.
  if (link_->peer_died()) return false;
  stage.begin_listing();
  std::uint64_t size = 0;
  for (const SharedPlace& shared : places().subspan(1)) {
    Place place = shared.load();
    if ((place.size & Place::on_device) == 0) {
      const Link::Listed listed = link_->list_host_memory(stage, {&shared, 1});
      if (listed.size != place.size || !listed.kept) return false;
    } else {
      place.size ^= Place::on_device;
      std::shared_ptr<Region> region = link_->device_memory(place.memory, stage.device());
      if (!region || !stage.reaches(*region->device()) || !is_inside(place.offset, place.size, region->size())) {
        return false;
      }
      attended_ = attended_ || !region->is_owned();
      const Block block = Internals::part(Internals::whole(*region), place.offset, place.size);
      stage.list(block, std::move(region));
    }
    size += place.size;
  }
  return size >= length_;
}

bool Pull::commit() noexcept { return taken_ && !staged_ && state().commit(); }

void Pull::let_go(Operation& op) noexcept {
  nudged_ = false;
  if (!taken_) return;
  if (op.stage != nullptr) op.stage->rewind();
  state().give_back_all();
  taken_ = attended_ = staged_ = false;
  window_ = {};
  window_memory_.reset();
}

Detached Pull::pass_on(Operation& op) noexcept {
  if (taken_ && staged_ && !saved_.is_spoiled() && saved_.size() < drained_) {
    const Detached outcome = saved_.save(op, drained_, length_, [&](std::uint64_t offset, std::span<std::byte> part) {
      return gather_now(op.stage != nullptr ? op.stage->blocks() : op.blocks, offset, part);
    });
    if (outcome != Detached::yes) return outcome;
  }
  let_go(op);
  return Detached::yes;
}

}  // namespace hetcomm::detail::shm
