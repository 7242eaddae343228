// One-sided access, which the target's adapter serves: this side's requests, and the buffers that it exposes.
#pragma once

#include <vector>

#include "channel/grant.hpp"
#include "transport/verbs/link.hpp"

namespace hetcomm::detail::verbs {

/// `Grant::detail`.
struct Target {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
  std::uint32_t place = 0;  ///< In `Mailbox::withdrawn`.

  static Target of(const Grant& grant) noexcept { return decode<Target>(std::as_bytes(std::span(grant.detail))); }

  static constexpr std::size_t wire_size = sizeof(Grant::detail);
  void fields(auto& io) { io(address, key, place); }
};

/// Each exposure is a registration of its own, so that the adapter enforces its rights and its end.
class Exposed {
 public:
  /// False for device memory that the adapter cannot reach. Throws Error.
  bool add(QueuePair& pair, Region& region, Grant& grant);
  void remove(const Grant& grant) noexcept { places_[Target::of(grant).place] = {}; }

 private:
  struct Place {
    bool taken = false;
    Registration registration;  // Null for an empty buffer.
  };
  std::vector<Place> places_;
};

class Accessor {
 public:
  explicit Accessor(Link& link) : link_(link), answers_(128) {}

  void queue(AccessOperation& op) noexcept;

  /// Posts as much as there is room for. True if anything moved.
  bool post() noexcept;

  /// Takes the answers that have come. It must follow each poll, before anything else is staged.
  void reap() noexcept {
    while (!answers_.empty() && answers_.front().ticket <= link_.queues().completed()) take(answers_.pop());
  }

  /// True if nothing of `op` has been posted.
  bool cancel(Operation& op) noexcept { return op.cursor == 0 && op.index == 0 && waiting_.remove(op); }
  /// Posts no more of `op`. The adapter has let go of it once the request `op.index` is complete.
  void stop(Operation& op) noexcept;
  void finish_all(Status status) noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] bool is_in_flight() const noexcept { return !answers_.empty(); }
  /// The last request of the last write that ended as `ok` before the peer's adapter had acknowledged it.
  [[nodiscard]] Ticket last_copied_write() const noexcept { return last_copied_write_; }
  /// Every operation has taken effect. If not, makes sure that a completion will tell when they have.
  bool flushed() noexcept { return waiting_.empty() && link_.confirm(last_write_) && answers_.empty(); }

 private:
  /// What to do when a request completes.
  struct Answer {
    Ticket ticket;
    AccessOperation* op;
    std::span<const std::byte> staged;
    std::uint64_t offset;
    bool last;
  };

  [[nodiscard]] Status check(const AccessOperation& op, const Target& target) const noexcept;
  bool post_part(AccessOperation& op, const Target& target) noexcept;
  void post_atomic(AccessOperation& op, const Target& target) noexcept;
  void take(const Answer& answer) noexcept;

  Link& link_;
  OperationQueue waiting_;  // `cursor` counts the bytes posted, and `index` is the ticket of the latest answer.
  Ring<Answer> answers_;
  Ticket last_write_ = 0;
  Ticket last_copied_write_ = 0;
  const Operation* stopped_ = nullptr;
};

}  // namespace hetcomm::detail::verbs
