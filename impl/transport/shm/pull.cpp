#include "transport/shm/pull.hpp"

#include "core/access/window.hpp"
#include "core/staging/stage.hpp"

namespace hetcomm::detail::shm {

using Party = OfferState::Party;

std::span<const SharedPlace> Pull::places() const noexcept {
  return {OfferState::places(record_.data()), OfferState::places_in(record_.size())};
}

Pull::Step Pull::advance(Operation& op, bool hurry) noexcept {
  const bool begins = !taken_;
  if (begins) {
    if (const Step step = take(op); step != Step::moved) return step;
  }
  if (state().stage() == OfferState::Stage::withdrawn) {
    let_go(op);
    return Step::withdrawn;
  }

  const std::uint64_t wanted = std::min(length_, op.size);
  const std::uint64_t had = allowed_;
  allowed_ = from_shadow_ ? std::clamp(state().filled(), had, wanted) : wanted;
  bool ended = allowed_ == wanted;
  if (op.stage == nullptr) {
    copy_between(op.blocks, {&shadow_, 1}, had, allowed_ - had);
  } else {
    BlockCopy& copy = op.stage->exchange();
    copy.allow(allowed_);
    hurry || attended_ ? copy.finish() : copy.advance();
    ended = ended && copy.settled();
  }
  if (!ended) return begins || allowed_ != had ? Step::moved : Step::waiting;

  if (state().leave(Party::receiver) == OfferState::Stage::withdrawn) {
    if (op.stage != nullptr) op.stage->rewind();
    return Step::withdrawn;
  }
  if (op.stage != nullptr) op.stage->bypass();
  return Step::finished;
}

Pull::Step Pull::take(Operation& op) noexcept {
  const bool is_left_to_sender = lent_ && op.cursor != 0 && !state().has(OfferState::unaided);
  if (is_left_to_sender || !state().take_all(Party::receiver)) {
    if (!std::exchange(nudged_, true)) link_->wake_sender();
    const OfferState::Stage stage = state().stage();
    if (stage == OfferState::Stage::open) return Step::waiting;
    if (stage == OfferState::Stage::withdrawn) return Step::withdrawn;
    return op.stage == nullptr ? Step::finished : Step::garbled;
  }
  taken_ = true;
  if (!(lent_ ? aim_at_loan(op) : aim_at_offer(*op.stage))) {
    // A sender that has withdrawn the message may have freed its memory.
    const bool withdrawn = state().stage() == OfferState::Stage::withdrawn;
    let_go(op);
    return withdrawn ? Step::withdrawn : Step::garbled;
  }
  if (op.stage != nullptr) op.stage->begin_exchange();
  if (!attended_) state().raise(OfferState::unattended);
  return Step::moved;
}

bool Pull::aim_at_offer(Stage& stage) noexcept {
  stage.begin_listing();
  const Link::Listed listed = link_->list_host_memory(stage, places());
  attended_ = !listed.kept;
  return listed.size >= length_;
}

bool Pull::aim_at_loan(Operation& op) noexcept {
  const Place place = places().front().load();
  shadow_memory_ = link_->control.find_or_read(place.memory);
  const std::optional<Block> shadow = shadow_memory_ ? link_->block_at(place) : std::nullopt;
  if (!shadow || shadow->size() < length_) return false;
  shadow_ = *shadow;
  if (op.stage != nullptr && aim_at_origin(*op.stage)) return true;

  attended_ = false;
  from_shadow_ = true;
  state().raise(OfferState::wants_shadow);
  link_->wake_sender();
  if (op.stage != nullptr) {
    op.stage->device().pin(*shadow_memory_);
    op.stage->begin_listing();
    op.stage->list(shadow_, shadow_memory_);
  }
  return true;
}

bool Pull::aim_at_origin(Stage& stage) noexcept {
  // Device memory does not outlive its process.
  if (link_->peer_died()) return false;
  stage.begin_listing();
  std::uint64_t size = 0;
  for (const SharedPlace& shared : places().subspan(1)) {
    const Place place = shared.load();
    if (place.memory == 0) {
      if (!is_inside(place.offset, place.size, shadow_.size())) return false;
      stage.list(Internals::part(shadow_, place.offset, place.size), shadow_memory_);
    } else {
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

bool Pull::commit() noexcept { return taken_ && !from_shadow_ && state().commit(); }

void Pull::let_go(Operation& op) noexcept {
  if (!taken_) return;
  if (op.stage != nullptr) op.stage->rewind();
  state().give_back_all();
  taken_ = false;
}

}  // namespace hetcomm::detail::shm
