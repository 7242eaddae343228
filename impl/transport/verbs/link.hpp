// What the parts of a reliable connection share: the queues, the credits and the mailboxes.
#pragma once

#include <algorithm>

#include "base/wire.hpp"
#include "transport/verbs/frame.hpp"
#include "transport/verbs/work_queues.hpp"

namespace hetcomm::detail::verbs {

class Link {
 public:
  /// Both throw Error.
  Link(Port port, const Settings& settings);
  void connect(const Card& peer, Timeout peer_timeout);
  ~Link() { queues_.pair().destroy(); }

  [[nodiscard]] Card card() noexcept;
  [[nodiscard]] WorkQueues& queues() noexcept { return queues_; }
  [[nodiscard]] Registry& registry() noexcept { return registry_; }
  [[nodiscard]] Mailbox& mailbox() const noexcept { return *reinterpret_cast<Mailbox*>(mailbox_.data()); }
  /// The most bytes in one read or write.
  [[nodiscard]] std::uint64_t longest() const noexcept { return longest_; }
  [[nodiscard]] bool has_atomics() const noexcept { return atomics_; }

  /// Whether a frame with `size` bytes after its header can be added now.
  [[nodiscard]] bool can_say(Header::Kind kind, std::size_t size) const noexcept {
    return (is_data(kind) ? data_.held : control_.held) != 0 && queues_.can_copy(Header::wire_size + size);
  }

  /// Adds a frame, which returns the credits that are owed. The caller fills in what follows the header, and rings.
  std::span<std::byte> say(Header header, std::size_t size, bool signalled = false) noexcept {
    if (header.kind != Header::Kind::credit) --(is_data(header.kind) ? data_ : control_).held;
    header.data_returned = std::exchange(data_.owed, 0);
    header.control_returned = std::exchange(control_.owed, 0);
    queues_.add(IBV_WR_SEND, signalled);
    const std::span<std::byte> frame = queues_.copy(Header::wire_size + size);
    WireWriter writer(frame);
    header.fields(writer);
    return frame.subspan(Header::wire_size);
  }

  /// Takes the credits that a frame returns. False if the peer does not owe them.
  bool take_credits(const Header& header) noexcept {
    if (header.data_returned > data_credits - data_.held || header.control_returned > control_credits - control_.held) {
      return false;
    }
    data_.held += header.data_returned;
    control_.held += header.control_returned;
    return true;
  }

  /// Frees the slot of a frame that has been read.
  void release(std::uint32_t slot, Header::Kind kind) noexcept;

  /// Sends a frame for the credits alone, if many are owed.
  void return_credits() noexcept {
    if (data_.owed >= data_credits / 2 || control_.owed >= control_credits / 2) say_credit();
  }

  /// Each adds a signalled request on the word at `offset` in the peer's mailbox. `can_stage` must hold.
  void write_mailbox(std::size_t offset, std::uint64_t value) noexcept;
  void read_mailbox(std::size_t offset) noexcept;
  /// The word of the latest `read_mailbox`, once that is complete.
  [[nodiscard]] std::uint64_t word_read() const noexcept;

  /// Has the adapter prove that the requests up to `ticket` have taken effect at the peer. True once they have.
  bool confirm(Ticket ticket) noexcept;

 private:
  struct Credits {
    std::uint8_t held;
    std::uint8_t owed = 0;
  };
  void say_credit() noexcept;

  WorkQueues queues_;
  Pages mailbox_;
  Pages word_;
  Registry registry_;
  Card peer_;
  std::uint64_t longest_ = 0;
  bool atomics_ = false;
  Credits data_{data_credits};
  Credits control_{control_credits};
  std::uint8_t data_released_ = 0;  // Not posted again yet, and so not yet owed.
  Ticket last_read_ = 0;
  Ticket confirmed_ = 0;
};

}  // namespace hetcomm::detail::verbs
