#pragma once

#include "transport/ofi/direct.hpp"

namespace hetcomm::detail::ofi {

/// Turns sends into packets, one message at a time.
class Sender {
 public:
  Sender(Port& port, Link& link, const Registrations& registrations, std::uint64_t peer_tag, Stats& tally);

  [[nodiscard]] bool idle() const noexcept { return !has_unsent() && leaving_.empty(); }

  /// Sends `op` now if it is one packet and nothing is ahead of it.
  bool try_at_once(Operation& op) noexcept {
    if (has_unsent() || op.size > link_.max_payload() || !send_whole(op)) return false;
    see_off(op, Route::buffered);
    return true;
  }
  /// `op` will wait until the access with the number `after` has taken effect (R5).
  void queue(Operation& op, std::uint64_t after) noexcept;
  /// `settled` is the number up to which accesses have taken effect.
  bool advance(std::uint64_t settled) noexcept;
  /// Finishes the sends whose packets have all left.
  bool see_off_those_gone() noexcept;
  /// Takes the peer's answer to an offer.
  void hear(const Packet& answer) noexcept;

  bool cancel(Operation& op) noexcept;
  /// Those that are among the `received` messages of the peer end as `ok`, though the provider has not said so yet.
  bool finish_all(Status status, std::uint64_t received = 0) noexcept;

 private:
  enum class Stage : std::uint8_t { fresh, offered, direct, packets };

  [[nodiscard]] bool has_unsent() const noexcept { return current_ != nullptr || !queue_.empty() || owes_withdrawal_; }
  bool send_whole(const Operation& op) noexcept;
  bool send_part(Operation& op) noexcept;
  bool step(Operation& op) noexcept;
  bool complete(Route route) noexcept;
  void see_off(Operation& op, Route route) noexcept;
  void succeed(Operation& op) noexcept {
    ++tally_.sent;
    op.finish(Status::ok, op.size, op.route);
  }

  Link& link_;
  Stats& tally_;
  std::uint64_t threshold_;
  OperationQueue queue_;
  Operation* current_ = nullptr;
  Stage stage_ = Stage::fresh;
  bool owes_withdrawal_ = false;
  // Sends whose packets the provider has yet to pass on. Were they finished, nobody might poll it again.
  OperationQueue leaving_;
  Direct direct_;
};

}  // namespace hetcomm::detail::ofi
