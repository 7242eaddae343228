#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "channel/operation.hpp"

namespace hetcomm::detail {

class EndpointState;
struct RequestState;

/// Messages that came into a receive whose Request was destroyed before it handed them over. They go to the next
/// receives, in order (R7). Receives that were started later have to pass theirs on in turn, which is left until the
/// application turns to one, since most often it is about to destroy them too.
///
/// If a reliable message cannot be kept, or a later one has been handed over already, every later receive fails.
class ReturnedMessages {
 public:
  explicit ReturnedMessages(EndpointState& endpoint) noexcept : endpoint_(endpoint) {}

  /// While this is so, every receive must start here.
  [[nodiscard]] bool intercepts() const noexcept { return intercepts_; }
  /// `put_in_order` comes first, before the receive has its ticket.
  void start(Operation& op) noexcept;

  /// As `Channel::peek`.
  [[nodiscard]] Result peek() noexcept;
  /// The number of the first message that is kept here, or was lost here; or the greatest number.
  [[nodiscard]] std::uint64_t first_waiting() const noexcept;

  /// Takes what a finished receive has, as its Request is destroyed.
  void take_from(const RequestState& receive) noexcept;
  /// Call it before looking at any started receive.
  void put_in_order() noexcept {
    if (is_out_of_order()) restart_later_receives();
  }
  [[nodiscard]] bool is_out_of_order() const noexcept { return first_ticket_ != none && failure_ == nullptr; }

  /// Why receives fail; or null. Those for which `is_behind` says so fail whatever they hold.
  [[nodiscard]] const char* failure() const noexcept { return failure_; }
  [[nodiscard]] bool is_behind(std::uint64_t ticket) const noexcept { return ticket > first_ticket_; }
  /// Corrects the channel's counts.
  void amend(Stats& stats) const noexcept;
  /// For an endpoint that has ended; and for a forked child's copy, of which another thread may have been changing the
  /// lists.
  void clear() noexcept;
  void disown() noexcept {
    intercepts_ = false;
    first_ticket_ = none;
    failure_ = nullptr;
  }

 private:
  static constexpr std::uint64_t none = UINT64_MAX;

  struct Message {
    std::uint64_t number;
    std::uint64_t length;
    std::uint32_t note;
    std::unique_ptr<std::byte[]> storage;
    std::span<const std::byte> bytes;  // Fewer than `length` if it was truncated; of a byte stream, those still left.
  };

  void intercept(bool on) noexcept;
  /// Calls `use(ticket, op)` for each receive that was started after the first that was destroyed.
  template <class Use>
  void for_each_behind(Use use) const;
  [[nodiscard]] bool holds_anything(const Operation& op) const noexcept;
  void keep(const Operation& op) noexcept;
  void restart_later_receives() noexcept;
  [[nodiscard]] bool has_all_since_first() const noexcept;
  /// Each returns whether it has finished `op`.
  bool give_message(Operation& op) noexcept;
  bool give_bytes(Operation& op) noexcept;
  void lose(const char* why) noexcept;
  void fail_pending_receives() noexcept;

  bool intercepts_ = false;
  std::uint64_t first_ticket_ = none;  // Receives that were started after this one are out of order.
  const char* failure_ = nullptr;
  EndpointState& endpoint_;
  std::uint64_t first_number_ = none;
  std::list<Message> messages_;  // By number.
  std::uint64_t lost_ = 0;
  // Of a byte stream: only the last receive to be given bytes from here is known to be in order, if it returns them.
  const Operation* last_given_ = nullptr;
  std::uint64_t last_given_number_ = 0;
};

}  // namespace hetcomm::detail
