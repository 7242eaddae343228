#include "protocol/frame_writer.hpp"

#include "base/blocks.hpp"

namespace hetcomm::detail::protocol {
namespace {

constexpr std::array<std::byte, 16384> zeros{};

std::size_t size_of(const FrameWriter::Payload& payload) noexcept { return payload.bytes.size() + payload.rest.size; }

}  // namespace

FrameWriter::FrameWriter(Driver& driver, Lifeline& lifeline, Delivery delivery)
    : driver_(driver),
      lifeline_(lifeline),
      consumed_(lifeline.peer_flows().consumed),
      most_flat_(std::min(driver.traits().copies ? driver.traits().most_flat : Layout::most_flat,
                          driver.traits().max_payload)),
      has_rdma_(driver.rdma() != nullptr),
      is_reliable_(delivery == Delivery::reliable),
      held_(driver.traits().batches ? most_held + longest_flat : 0) {}

bool FrameWriter::write_held() noexcept {
  iovec piece{held_.data().data(), held_.size()};
  held_.take(driver_.write({&piece, 1}, false));
  return held_.empty();
}

bool FrameWriter::push() noexcept {
  if (!may_write(control)) return true;
  held_.empty() ? driver_.push() : void(write_held());
  const bool has_left = handed_over() == total_;
  needs_room_ |= !has_left;
  return has_left;
}

// The margin makes this rare, however messages and requests take turns.
void FrameWriter::announce_requests() noexcept {
  if (positions_[messages] <= lifeline_.flows().requests_before) return;
  lifeline_.flows().requests_before = positions_[messages] + (std::uint64_t{2} << 20);
  lifeline_.tell_now();
}

bool FrameWriter::take_turn(Flow flow) noexcept {
  while (is_withdrawn_) [[unlikely]] {
    const std::uint64_t before = total_;
    if (!resume({zeros}).is_complete && total_ == before) return false;
  }
  const bool is_taken = owner_ && owner_ != flow;
  is_contended_ |= is_taken;
  if (!is_taken && std::exchange(yielder_, std::nullopt) != flow) return true;
  needs_room_ = true;
  return false;
}

bool FrameWriter::has_credit(Flow flow, std::size_t size) noexcept {
  if (fits(flow, size)) return true;
  if (!has_rdma_) lifeline_.check_liveness();
  if (fits(flow, size) && may_write(flow)) return true;
  if (!std::exchange(needs_credit_, true)) credit_seen_ = consumed_;
  owner_.reset();
  return false;
}

bool FrameWriter::reserve(Flow flow) noexcept {
  return may_write(flow) && take_turn(flow) && has_credit(flow, Driver::frame_overhead);
}

FrameWriter::Written FrameWriter::write(FrameHeader header, const Payload& payload) noexcept {
  const Flow flow = flow_of(header.kind);
  if (!may_write(flow) || !take_turn(flow)) return {};
  if (done_ == 0) {
    header.size = static_cast<std::uint32_t>(std::min(size_of(payload), driver_.traits().max_payload));
    header.sequence = sequence_;
    header_ = header;
    layout_ = Layout(header, !driver_.traits().copies);
    if (!has_credit(flow, layout_.total())) return {};
    owner_ = flow;
  }
  return resume(payload);
}

bool FrameWriter::write_control(FrameKind kind, std::uint32_t note, std::span<const std::byte> payload) noexcept {
  if (!may_write(control)) return false;
  const FrameHeader header{kind, note, 0, static_cast<std::uint32_t>(payload.size())};
  const bool is_taken = put(header, Layout(header, !driver_.traits().copies), 0, {payload}) != 0;
  needs_room_ |= !is_taken;
  if (is_taken && kind != FrameKind::credit) ++positions_[control];
  return is_taken;
}

FrameWriter::Written FrameWriter::begin_late(FrameHeader header, std::size_t taken) noexcept {
  header_ = header;
  layout_ = Layout(header, !driver_.traits().copies);
  owner_ = flow_of(header.kind);
  return count(taken);
}

FrameWriter::Written FrameWriter::count(std::size_t bytes) noexcept {
  if (done_ == 0 && bytes != 0) note_begun(*owner_, layout_.total());
  const auto in_payload = [&](std::size_t at) { return std::clamp(at, layout_.header, layout_.header + header_.size); };
  const Written written{in_payload(done_ + bytes) - in_payload(done_), done_ + bytes == layout_.total()};
  done_ = written.is_complete ? 0 : done_ + bytes;
  needs_room_ |= !written.is_complete;
  if (written.is_complete) {
    if (std::exchange(is_contended_, false) && !is_withdrawn_) yielder_ = owner_;
    owner_.reset();
    is_withdrawn_ = false;
  }
  return written;
}

std::size_t FrameWriter::put(const FrameHeader& header, const Layout& layout, std::size_t done,
                             const Payload& payload) noexcept {
  if (!held_.empty() && !write_held()) return 0;
  const std::size_t left = layout.payload - std::min(layout.payload, done - std::min(done, layout.header));
  const std::span<const std::byte> bytes = payload.bytes.first(std::min(left, payload.bytes.size()));
  const std::size_t rest = std::min(left - bytes.size(), payload.rest.size);
  const bool more = header.kind <= FrameKind::more && size_of(payload) > left;
  std::array<std::byte, 2 * Layout::alignment> front{};
  std::array<std::byte, Layout::alignment> back{};
  header.write_to(front);
  const std::span trailer = std::span(back).first(std::min(layout.trailer, layout.total() - done));
  trailer.back() = is_withdrawn_ ? mark_withdrawn : mark_good;

  Pieces pieces;
  pieces.add(std::span(front).first(layout.header).subspan(std::min(done, layout.header)));
  pieces.add(bytes);
  pieces.add(payload.rest.blocks, payload.rest.offset, rest);
  if (bytes.size() + rest == left) pieces.add(trailer);
  const std::size_t count = driver_.write(pieces.list(), more);
  total_ += count;
  return count;
}

void FrameWriter::withdraw(Flow flow) noexcept {
  if (owner_ != flow) return;
  is_withdrawn_ = done_ != 0;
  if (!is_withdrawn_) owner_.reset();
}

}  // namespace hetcomm::detail::protocol
