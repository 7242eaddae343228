#include "protocol/control_frames.hpp"

#include "channel/grant.hpp"

namespace hetcomm::detail::protocol {

ControlFrames::ControlFrames(FrameReader& reader, FrameWriter& writer, Lifeline& lifeline, Sender& sender,
                             Registry* registry, Delivery delivery) noexcept
    : reader_(reader),
      writer_(writer),
      lifeline_(lifeline),
      sender_(sender),
      registry_(registry),
      batch_(delivery == Delivery::reliable ? credit_batch(registry != nullptr) : UINT64_MAX) {}

bool ControlFrames::read() noexcept {
  bool moved = false;
  for (const FrameHeader* header = nullptr; (header = reader_.front(control)) != nullptr; moved = true) {
    const auto payload = reader_.take_control();
    if (!payload) break;
    if (!handle(*header, *payload)) reader_.mark_garbled();
  }
  return moved;
}

bool ControlFrames::handle(const FrameHeader& header, std::span<const std::byte> payload) noexcept {
  WireReader fields(payload);
  if (header.kind == FrameKind::credit && payload.size() == sizeof(FlowCounts::consumed)) {
    for (std::uint64_t& known : lifeline_.peer_flows().consumed) {
      std::uint64_t count = 0;
      fields(count);
      known = std::max(known, count);
    }
    return true;
  }
  ++lifeline_.flows().consumed[control];
  if (header.kind == FrameKind::advert) return sender_.handle_advert(header.note, payload);
  std::uint64_t key = 0;
  if (header.kind != FrameKind::withdrawn || header.note >= max_exposures || payload.size() != sizeof key) return false;
  fields(key);
  registry_->traits().mailbox->withdrawn[header.note].store(htole64(key), std::memory_order_relaxed);
  has_heard_notice_ = true;
  return true;
}

void ControlFrames::return_credits() noexcept {
  std::array<std::byte, sizeof told_> payload{};
  WireWriter write(payload);
  for (const std::uint64_t count : lifeline_.flows().consumed) write(count);
  if (registry_ == nullptr) lifeline_.tell_now();
  if (registry_ != nullptr && !writer_.write_control(FrameKind::credit, 0, payload)) return;
  told_ = lifeline_.flows().consumed;
  has_heard_notice_ = false;
}

}  // namespace hetcomm::detail::protocol
