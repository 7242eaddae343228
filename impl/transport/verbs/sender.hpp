// The sending half of a reliable connection. frame.hpp describes the protocol.
#pragma once

#include "core/operation.hpp"
#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

class Sender {
 public:
  explicit Sender(Link& link) noexcept : link_(link) {}

  void queue(Operation& op) noexcept {
    op.cursor = 0;
    waiting_.push(op);
  }

  /// Posts as much as the credits and adverts allow. True if it posted anything.
  bool post() noexcept;

  /// Finishes the sends whose writes are complete.
  void reap() noexcept {
    while (!writing_.empty() && writing_.front().index <= link_.queues().completed()) {
      Operation& op = writing_.pop();
      op.finish(Status::ok, op.size, Route::direct);
    }
  }

  /// False if the advert is malformed.
  bool hear_advert(const Header& header, std::span<const std::byte> body) noexcept;

  /// False if `op` is with the adapter, which will finish it.
  bool cancel(Operation& op) noexcept { return waiting_.remove(op); }
  void finish_all(Status status) noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] bool is_writing() const noexcept { return !writing_.empty(); }
  /// The last request of the last message that was sent whole.
  [[nodiscard]] Ticket last() const noexcept { return last_; }

 private:
  enum class Way : std::uint8_t { wait, copy, write };

  Way choose(Operation& op) noexcept;
  bool claim(const Advert& advert) noexcept;
  /// True once the last frame is added.
  bool copy(Operation& op) noexcept;
  void write(Operation& op, const Advert& advert) noexcept;

  Link& link_;
  OperationQueue waiting_;  // `cursor` counts the bytes copied.
  OperationQueue writing_;  // `index` is the ticket of the last request.
  Ticket last_ = 0;
  std::uint64_t message_ = 0;  // The number of the first that waits.
  std::uint64_t claimed_ = 0;
  bool said_waiting_ = false;
  // Frames under this number have gone out. They may yet be copied into the receive, on top of anything written there.
  bool copying_ = false;
  std::array<Advert, advert_window> adverts_{};
};

}  // namespace hetcomm::detail::verbs
