#pragma once

#include "protocol/frame_reader.hpp"
#include "protocol/sender.hpp"

namespace hetcomm::detail::protocol {

/// Acts on the peer's control frames, and returns its credits: in such a frame with RDMA, and on the lifeline without.
class ControlFrames {
 public:
  /// `registry` is null without RDMA.
  ControlFrames(FrameReader& reader, FrameWriter& writer, Lifeline& lifeline, Sender& sender, Registry* registry,
                Delivery delivery) noexcept;

  /// True if there were any.
  bool read() noexcept;

  [[nodiscard]] bool is_credit_due() const noexcept {
    const auto& now = lifeline_.flows().consumed;
    const std::uint64_t bytes =
        now[messages] - told_[messages] + now[requests] - told_[requests] + now[responses] - told_[responses];
    return bytes >= batch_ || now[control] - told_[control] >= control_batch || has_heard_notice_;
  }
  /// They stay due if the driver has no room.
  void return_credits() noexcept;

 private:
  /// False if the frame is malformed.
  bool handle(const FrameHeader& header, std::span<const std::byte> payload) noexcept;

  FrameReader& reader_;
  FrameWriter& writer_;
  Lifeline& lifeline_;
  Sender& sender_;
  Registry* registry_;
  std::uint64_t batch_;
  std::array<std::uint64_t, 4> told_{};  // What the peer knows to have been consumed.
  bool has_heard_notice_ = false;
};

}  // namespace hetcomm::detail::protocol
