#include "access/initiator.hpp"

#include <algorithm>

#include "base/wire.hpp"
#include "channel/window.hpp"

namespace hetcomm::detail {

using Kind = Operation::Kind;

bool Initiator::can_request(std::size_t payload) noexcept {
  return requested_ - completed_ != chunks_.size() && stream_->has_room(payload);
}

Initiator::Outcome Initiator::request(AccessOperation& op) noexcept {
  const bool writes = op.kind == Kind::write;
  const std::uint64_t epoch = stream_->epoch();
  if (op.chunks_requested == 0) {
    posting_ = writes && op.window->accepted_in_epoch == epoch;
    // Each copy by a device costs much, however short.
    chunk_size_ = stream_->chunk_for(op.window->is_on_device ? UINT64_MAX : op.size);
  }
  const std::uint64_t end_of_turn = op.chunks_requested * chunk_size_ + bytes_per_turn;
  for (bool last = false; !last;) {
    const std::uint64_t offset = op.chunks_requested * chunk_size_;
    cut_short_ = offset >= end_of_turn ? &op : nullptr;
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(op.size - offset, chunk_size_));
    if (cut_short_ != nullptr || !can_request(writes ? size : 0)) return Outcome::no_room;
    if (op.chunks_requested++ == 0) op.status = Status::ok;
    last = offset + size == op.size;
    const auto header = encode(
        AccessRequest{op.kind, posting_, size, op.window->grant.key, op.at + offset, op.size - offset, op.atomic});
    const AccessStream::Payload payload{op.blocks, offset, writes ? size : 0};
    stream_->put(header, payload);
    if (posting_) {
      unconfirmed_ = true;
    } else {
      expect_response({&op, offset, epoch, op.kind == Kind::read ? size : 0, last}, writes);
    }
  }
  if (posting_) return Outcome::posted;
  stream_->push();
  return Outcome::requested;
}

bool Initiator::try_posting(const Window& window, std::uint64_t at, const Block& block) noexcept {
  const auto size = static_cast<std::uint32_t>(block.size());
  if (window.accepted_in_epoch != stream_->epoch() || !stream_->has_room(size)) return false;
  stream_->put(encode(AccessRequest{Kind::write, 1, size, window.grant.key, at, size}), {{&block, 1}, 0, size});
  unconfirmed_ = true;
  return true;
}

// Any request would do. This one writes nothing to no buffer.
bool Initiator::confirm() noexcept {
  if (!unconfirmed_ || !can_request(0)) return false;
  stream_->put(encode(AccessRequest{.kind = Kind::write}), {});
  expect_response({}, true);
  stream_->push();
  return true;
}

void Initiator::expect_response(const Chunk& chunk, bool writes) noexcept {
  chunks_[requested_++ % chunks_.size()] = chunk;
  if (unconfirmed_) last_posted_ = requested_;
  if (std::exchange(unconfirmed_, false) || writes) last_write_ = requested_;
}

bool Initiator::read_responses() noexcept {
  bool moved = false;
  while (awaits_responses() && (response_ || take_header())) {
    const Chunk& chunk = chunks_[completed_ % chunks_.size()];
    if (response_->status == Status::ok && taken_ != chunk.read) {
      const auto blocks = chunk.op != nullptr ? chunk.op->blocks : std::span<const Block>();
      const std::size_t count = stream_->take({blocks, chunk.offset + taken_, chunk.read - taken_});
      if (count == 0) break;
      taken_ += count;
    } else {
      ++completed_;
      conclude(chunk);
      response_.reset();
    }
    moved = true;
  }
  return moved;
}

bool Initiator::take_header() noexcept {
  std::array<std::byte, AccessResponse::wire_size> header;
  if (!stream_->next(header)) return false;
  const auto response = decode<AccessResponse>(header);
  if (response.status != Status::ok && response.status != Status::invalid_argument &&
      response.status != Status::failed && response.status != Status::unsupported) {
    stream_->stop(AccessStream::State::garbled);
    return false;
  }
  response_ = response;
  taken_ = 0;
  return true;
}

void Initiator::conclude(const Chunk& chunk) noexcept {
  if (response_->refused_posted != 0) {
    refused_ = has_lost_writes_ = true;
    note_news();
  }
  if (chunk.op == nullptr) return;
  AccessOperation& op = *chunk.op;
  if (response_->status != Status::ok) op.status = response_->status;
  if (op.kind == Kind::atomic) {
    op.previous = response_->value;
  } else if (op.status == Status::ok) {
    op.window->is_on_device = response_->value == 0;
  }
  if (op.kind != Kind::write || op.status != Status::ok) {
    note_news();
  } else if (response_->value != 0 && response_->value == op.window->grant.size) {  // A damaged token may claim more.
    op.window->accepted_in_epoch = chunk.epoch;
  }
  if (chunk.last) op.status == Status::ok ? op.finish(Status::ok, op.size, Route::buffered) : op.finish(op.status);
}

void Initiator::forget(const Operation& op) noexcept {
  if (&op == cut_short_) cut_short_ = nullptr;
  for (std::uint64_t each = completed_; each != requested_; ++each) {
    if (Chunk& chunk = chunks_[each % chunks_.size()]; chunk.op == &op) chunk.op = nullptr;
  }
}

void Initiator::end(Status status) noexcept {
  has_lost_writes_ = has_lost_writes_ || unconfirmed_ || completed_ < last_posted_;
  for (; awaits_responses(); ++completed_) {
    const Chunk& chunk = chunks_[completed_ % chunks_.size()];
    if (chunk.op != nullptr && chunk.last) chunk.op->finish(status);
  }
  unconfirmed_ = false;
  cut_short_ = nullptr;
  stream_->stop(AccessStream::State::ended);
}

}  // namespace hetcomm::detail
