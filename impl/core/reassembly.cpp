#include "core/reassembly.hpp"

#include <algorithm>
#include <new>

#include "core/blocks.hpp"
#include "core/staging/stage.hpp"

namespace hetcomm::detail {

void Reassembly::begin(std::uint64_t length, std::uint32_t note) noexcept {
  reset();
  length_ = length;
  note_ = note;
  active_ = true;
}

void Reassembly::reset() noexcept { *this = Reassembly(); }

std::uint64_t Reassembly::direct_room(const Operation& op) const noexcept {
  if (disowned_ || saves(op) || received_ >= op.size) return 0;
  return std::min(length_, op.size) - received_;
}

void Reassembly::append(Operation& op, std::span<const std::byte> bytes) noexcept {
  if (!disowned_) {
    if (saves(op) && grow_saved(received_ + bytes.size())) {
      std::ranges::copy(bytes, saved_.begin() + static_cast<std::ptrdiff_t>(received_));
    } else {
      const std::uint64_t fits = received_ < op.size ? std::min<std::uint64_t>(bytes.size(), op.size - received_) : 0;
      scatter(op.blocks, received_, bytes.first(fits));
      if (op.stage != nullptr) tell_stage(op, fits);
      lost_ = lost_ || fits < bytes.size();
    }
  }
  received_ += bytes.size();
}

void Reassembly::tell_stage(const Operation& op, std::uint64_t count) const noexcept {
  if (count != 0 && saved_.empty()) op.stage->hear_of(received_, received_ + count);
}

void Reassembly::deliver(Operation& op, Route route) noexcept {
  if (op.stage != nullptr && saved_.empty() && length_ != 0) op.stage->vouch();
  restore(op);
  op.deliver(length_, note_, route);
  reset();
}

bool Reassembly::detach(Operation& op, Route route) noexcept {
  if (!active_ || disowned_) return true;
  const std::size_t had = saved_.size();
  if (!lost_ && grow_saved(received_)) {
    gather(op.blocks, had, std::span(saved_).subspan(had));
    return true;
  }
  disowned_ = true;
  if (lost_) {
    restore(op);
    op.deliver(length_, note_, route);
  } else {
    op.finish(Status::failed);
  }
  return false;
}

bool Reassembly::grow_saved(std::uint64_t size) noexcept {
  try {
    saved_.resize(size);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void Reassembly::restore(Operation& op) const noexcept {
  scatter(op.blocks, 0, std::span(saved_).first(std::min<std::uint64_t>(saved_.size(), op.size)));
}

}  // namespace hetcomm::detail
