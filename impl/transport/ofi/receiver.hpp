#pragma once

#include <optional>

#include "channel/reassembly.hpp"
#include "transport/ofi/direct.hpp"

namespace hetcomm::detail::ofi {

/// Gives the packets that the link holds to receives, in order.
class Receiver {
 public:
  Receiver(Port& port, Link& link, const Registrations& registrations, std::uint64_t own_tag, Stats& tally);

  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && taker_ == nullptr; }

  /// The provider may be writing to a receive.
  [[nodiscard]] bool is_direct() const noexcept { return taker_ != nullptr; }

  void start(Operation& op) noexcept {
    queue_.push(op);
    advance();
  }
  bool advance() noexcept {
    if (answer_ || taker_ != nullptr) [[unlikely]] {
      return advance_offer();
    }
    return !queue_.empty() && link_.holds() && take_packets();
  }

  bool cancel(Operation& op) noexcept;
  /// A message could not be kept for the next receive, so the connection has to end.
  [[nodiscard]] bool is_out_of_memory() const noexcept { return is_out_of_memory_; }
  void finish_all(Status status) noexcept;

 private:
  Operation& number(Operation& op) noexcept;
  bool take_packets() noexcept;
  bool take(const Packet& packet) noexcept;
  bool take_part(std::span<const std::byte> bytes) noexcept;
  bool consider(const Packet& offer) noexcept;
  bool send_answer() noexcept;
  bool advance_offer() noexcept;

  Link& link_;
  Stats& tally_;
  OperationQueue queue_;
  std::uint16_t next_sequence_ = 0;
  bool is_out_of_memory_ = false;
  std::optional<PacketKind> answer_;  // To an offer, until there is room to send it.
  Reassembly message_;
  Direct direct_;
  Operation* taker_ = nullptr;  // The receive of the direct message.
  std::uint64_t direct_length_ = 0;
  std::uint32_t direct_note_ = 0;
};

}  // namespace hetcomm::detail::ofi
