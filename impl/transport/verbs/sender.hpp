// The sending half of a reliable connection. frame.hpp describes the protocol.
#pragma once

#include "channel/operation.hpp"
#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

class Sender {
 public:
  Sender(Link& link, Stats& tally) noexcept : link_(link), tally_(tally) {}

  void queue(Operation& op) noexcept {
    op.cursor = 0;
    waiting_.push(op);
  }

  /// Posts as much as the credits and adverts allow. True if it posted anything.
  bool post() noexcept;

  /// Finishes the sends whose writes are complete.
  void reap() noexcept {
    while (!writing_.empty() && writing_.front().index <= link_.queues().completed()) {
      succeed(writing_.pop(), Route::direct);
    }
  }

  /// False if the advert is malformed.
  bool hear_advert(const Header& header, std::span<const std::byte> body) noexcept;

  /// False if `op` is with the adapter, which will finish it.
  bool cancel(Operation& op) noexcept { return waiting_.remove(op); }
  [[nodiscard]] bool is_being_read(const Operation& op) const noexcept { return writing_.contains(op); }
  bool finish_waiting(Status status) noexcept { return waiting_.finish_all(status); }
  void finish_all(Status status) noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] bool is_writing() const noexcept { return !writing_.empty(); }
  /// The last request of the last message that was sent whole.
  [[nodiscard]] Ticket last() const noexcept { return last_; }
  /// How many messages have been posted whole.
  [[nodiscard]] std::uint64_t posted() const noexcept { return message_; }
  /// Whether a copied send is `ok` while an earlier one is still being written.
  [[nodiscard]] bool has_overtaken() const noexcept { return is_writing() && writing_.front().index < last_copied_; }

 private:
  enum class Way : std::uint8_t { wait, copy, write };

  void succeed(Operation& op, Route route) noexcept {
    ++tally_.sent;
    op.finish(Status::ok, op.size, route);
  }
  Way choose(Operation& op) noexcept;
  bool claim(const Advert& advert) noexcept;
  /// True once the last frame is added.
  bool copy(Operation& op) noexcept;
  void write(Operation& op, const Advert& advert) noexcept;

  Link& link_;
  Stats& tally_;
  OperationQueue waiting_;  // `cursor` counts the bytes copied.
  OperationQueue writing_;  // `index` is the ticket of the last request.
  Ticket last_ = 0;
  Ticket last_copied_ = 0;
  std::uint64_t message_ = 0;  // The number of the first that waits.
  std::uint64_t claimed_ = 0;
  bool said_waiting_ = false;
  // Frames under this number have gone out. They may yet be copied into the receive, on top of anything written there.
  bool copying_ = false;
  std::array<Advert, advert_window> adverts_{};
};

}  // namespace hetcomm::detail::verbs
