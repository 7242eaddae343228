// The receiving half of a reliable connection. frame.hpp describes the protocol.
#pragma once

#include "channel/reassembly.hpp"
#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

class Receiver {
 public:
  Receiver(Link& link, Stats& tally) : link_(link), frames_(receive_slots), message_(tally.received) {}

  [[nodiscard]] bool idle() const noexcept { return receives_.empty(); }
  [[nodiscard]] bool has_frames() const noexcept { return !frames_.empty(); }
  void drop_frames() noexcept {
    while (!frames_.empty()) frames_.pop();
  }

  void queue(Operation& op) noexcept;

  /// Keeps a data frame until there is a receive for it.
  void hear_data(const Header& header, const Arrival& arrival) noexcept { frames_.push({header, arrival}); }
  /// False if the frame is malformed.
  bool hear_waiting(std::span<const std::byte> body) noexcept;

  /// Moves the frames that have come into the receives. True if there were any.
  bool deliver() noexcept;

  /// Sends the adverts that are due, as far as the credits allow.
  void advertise() noexcept {
    if (adverts_due_ && !recalling_) send_adverts();
  }

  /// Whether taking `op` away would disturb a receive that the peer may write to: its own, or one that would move up.
  [[nodiscard]] static bool needs_recall(const Operation& op) noexcept;

  /// A recall voids all adverts. Its caller writes the epoch to the peer's mailbox, and reads `claimed` from there.
  std::uint64_t begin_recall() noexcept;
  void end_recall(std::uint64_t claimed) noexcept;

  /// For a receive that needs no recall. False if it has been finished instead, or cannot let go of its message.
  bool cancel(Operation& op) noexcept;
  /// A message could not be kept for the next receive, so the connection has to end.
  [[nodiscard]] bool is_out_of_memory() const noexcept { return is_out_of_memory_; }
  bool finish_all(Status status) noexcept { return receives_.finish_all(status); }

 private:
  struct Frame {
    Header header;
    Arrival arrival;
  };

  static bool admits(Stage& stage, const Frame& frame) noexcept;
  bool take(const Header& header, std::span<const std::byte> body) noexcept;
  Operation& take_receive() noexcept;
  void send_adverts() noexcept;
  [[nodiscard]] Advert advert_for(Operation& op, std::uint64_t message) noexcept;

  Link& link_;
  Ring<Frame> frames_;
  // `cursor`: advertised in this epoch. `index`: the peer may write to it. `key`: to its device, past the shadow.
  OperationQueue receives_;
  Reassembly reassembly_;
  std::uint64_t& message_;               // The number of the next.
  std::uint64_t awaited_ = UINT64_MAX;   // The message for which the peer last said `waiting`.
  std::uint64_t recalled_ = UINT64_MAX;  // One whose advert was taken back while the peer was waiting for it.
  std::uint64_t epoch_ = 0;
  bool adverts_due_ = false;
  bool due_after_delivery_ = false;
  bool recalling_ = false;
  bool is_out_of_memory_ = false;
};

}  // namespace hetcomm::detail::verbs
