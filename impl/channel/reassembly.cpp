#include "channel/reassembly.hpp"

#include <algorithm>

#include "channel/stage.hpp"

namespace hetcomm::detail {

void Reassembly::begin(std::uint64_t length, std::uint32_t note) noexcept {
  reset();
  length_ = length;
  note_ = note;
  active_ = true;
}

void Reassembly::reset() noexcept {
  length_ = received_ = note_ = 0;
  active_ = lost_ = disowned_ = false;
  saved_ = SavedPrefix(storage_);
}

void Reassembly::prepare_for_real_time() {
  storage_.resize(SavedPrefix::real_time_storage);
  reset();
}

std::uint64_t Reassembly::direct_room(const Operation& op) const noexcept {
  if (disowned_ || saves(op) || received_ >= op.size) return 0;
  const std::uint64_t room = std::min(length_, op.size) - received_;
  return streams(op) && room != 0 ? std::min<std::uint64_t>(room, op.stage->room(received_).size()) : room;
}

void Reassembly::list_room(const Operation& op, std::uint64_t count, Pieces& pieces) const noexcept {
  streams(op) ? pieces.add(op.stage->room(received_).first(count)) : pieces.add(op.blocks, received_, count);
}

bool Reassembly::streams(const Operation& op) const noexcept {
  return op.stage != nullptr && op.stage->streams(length_);
}

void Reassembly::append(Operation& op, std::span<const std::byte> bytes) noexcept {
  if (!disowned_) {
    if (saves(op) && saved_.reserve(received_ + bytes.size(), length_)) {
      saved_.extend(received_ + bytes.size(), [&](std::uint64_t offset, std::span<std::byte> part) {
        std::ranges::copy(bytes.subspan(offset - received_, part.size()), part.begin());
        return true;
      });
    } else {
      const std::uint64_t fits = received_ < op.size ? std::min<std::uint64_t>(bytes.size(), op.size - received_) : 0;
      streams(op) ? op.stage->write(received_, bytes.first(fits)) : scatter(op.blocks, received_, bytes.first(fits));
      lost_ = lost_ || fits < bytes.size();
    }
  }
  received_ += bytes.size();
}

void Reassembly::tell_stage(const Operation& op, std::uint64_t count) const noexcept {
  if (count != 0 && streams(op)) op.stage->wrote(count);
}

void Reassembly::deliver(Operation& op, Route route) noexcept {
  finish(op, route);
  reset();
}

Detached Reassembly::detach(Operation& op) noexcept {
  if (!active_ || disowned_) return Detached::yes;
  if (lost_) return Detached::truncated;
  return saved_.save(op, received_, length_, [&](std::uint64_t offset, std::span<std::byte> part) {
    return streams(op) ? op.stage->read_back(offset, part) : gather_now(op.blocks, offset, part);
  });
}

void Reassembly::disown(Operation& op, Route route) noexcept {
  disowned_ = true;
  finish(op, route);
  saved_ = SavedPrefix(storage_);
}

void Reassembly::finish(Operation& op, Route route) const noexcept {
  if (saved_.is_spoiled()) return op.finish(Status::failed, 0, route);
  if (streams(op)) {
    // Whatever was streamed then belongs to a message that was withdrawn.
    if (saved_.size() >= std::min(length_, op.size)) op.stage->rewind();
    op.stage->vouch(saved_);
  } else if (saved_.size() != 0) {
    (void)saved_.copy_to(op.blocks, op.size);  // No device takes part.
  }
  op.deliver(length_, note_, route);
}

}  // namespace hetcomm::detail
