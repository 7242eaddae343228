#include "core/reassembly.hpp"

#include <algorithm>
#include <new>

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
    if (saves(op) && grow_saved(received_ + bytes.size())) {
      std::ranges::copy(bytes, saved_.begin() + static_cast<std::ptrdiff_t>(received_));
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

bool Reassembly::detach(Operation& op, Route route) noexcept {
  if (!active_ || disowned_) return true;
  const std::size_t had = saved_.size();
  if (!lost_ && grow_saved(received_)) {
    if (const auto rest = std::span(saved_).subspan(had); !streams(op)) {
      gather(op.blocks, had, rest);
    } else if (!rest.empty() && !op.stage->read_back(had, rest)) {
      spoiled_ = true;
    }
    return true;
  }
  disowned_ = true;
  lost_ ? finish(op, route) : op.finish(Status::failed);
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

void Reassembly::finish(Operation& op, Route route) const noexcept {
  if (spoiled_) return op.finish(Status::failed);
  const auto start = std::span(saved_).first(std::min<std::uint64_t>(saved_.size(), op.size));
  if (streams(op)) {
    // Whatever was streamed then belongs to a message that was withdrawn.
    if (start.size() == std::min(length_, op.size)) op.stage->rewind();
    op.stage->vouch(start);
  } else {
    scatter(op.blocks, 0, start);
  }
  op.deliver(length_, note_, route);
}

}  // namespace hetcomm::detail
