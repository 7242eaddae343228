// The sender's half of `claim`: a message that is built in the peer's receive (R12).
#include <new>

#include "channel/stage.hpp"
#include "transport/shm/sender.hpp"

namespace hetcomm::detail::shm {

Block Sender::claim(Block own) noexcept {
  progress();
  if (!idle() || own.size() == 0 || link_.status_of_sends() != Status::ok) return own;
  if (claimed_.empty()) {
    std::span<std::byte> view;
    const auto suits = [&] {
      const auto* memory = link_.control.find(link_.theirs.advert(messages()).only.load().memory);
      if (target_.list.size() != 1 || target_.size < own.size() || memory == nullptr ||
          !overlaps(target_.list.front(), (*memory)->bytes())) {
        return false;
      }
      view = claims_.map(*memory, target_.list.front().bytes());
      return !view.empty();
    };
    if (!claims_.make_room_for(own) || !take_advert(messages(), suits, Advert::taken | Advert::claimed)) return own;
    claimed_for_ = Internals::address(own);
    claimed_ = view;
    claimed_receive_ = target_.list.front().bytes();
    claimed_size_ = 0;
    update_fast_path();
  }
  // A claim for other memory is for another message, which must not be built in the same place.
  if (claimed_.size() < own.size() || claimed_for_ != Internals::address(own) || !claims_.is_shared()) return own;
  claimed_size_ = std::max(claimed_size_, own.size());
  return claimed_.first(own.size());
}

bool Sender::send_claimed(Operation& op) noexcept {
  const bool in_place = op.stage == nullptr && claims_.is_shared() && !op.blocks.empty() &&
                        Internals::address(op.blocks.front()) == claimed_.data() && op.blocks.front().size() >= op.size;
  if (!in_place) {
    const std::unique_lock held = claims_.hold();
    if (const Status status = held ? copy_to_claimed(op) : link_.status(); status != Status::ok) {
      queue_.pop().finish(status);
      return true;
    }
  }
  claimed_ = {};
  if (op.stage != nullptr) op.stage->bypass();
  publish_long(in_place ? Kind::in_place : Kind::pushed, 0, op);
  return finish_front(in_place ? Route::in_place : Route::mapped);
}

Status Sender::copy_to_claimed(const Operation& op) noexcept {
  const std::span<const Block> blocks = op.stage != nullptr ? op.stage->blocks() : op.blocks;
  const std::span<std::byte> target = claimed_receive_.first(std::min<std::uint64_t>(op.size, claimed_receive_.size()));
  if (std::ranges::none_of(blocks, [&](const Block& block) { return overlaps(block, claimed_); })) {
    // Another message has come first. The application may yet send what it has built there.
    if (claims_.is_shared() && !claims_.make_private(claimed_.first(claimed_size_), claimed_receive_, claimed_for_))
      return Status::failed;
    return gather_now(blocks, 0, target) ? Status::ok : Status::failed;
  }
  // The claimed block is being sent with others or in parts, so it could be overwritten before it is read.
  const std::unique_ptr<std::byte[]> whole(new (std::nothrow) std::byte[target.size()]);
  if (!whole || !gather_now(blocks, 0, {whole.get(), target.size()})) return Status::failed;
  std::copy_n(whole.get(), target.size(), target.begin());
  return Status::ok;
}

}  // namespace hetcomm::detail::shm
