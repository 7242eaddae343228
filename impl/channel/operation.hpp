#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include <hetcomm/remote.hpp>

#include "channel/overflow.hpp"

namespace hetcomm::detail {

class RequestStream;
class Stage;
struct Window;

/// One transfer, as a channel sees it. It lives in a Request, or on the stack of a blocking call.
///
/// Its Ending is kept and read field by field: a load that spans several recent stores waits for every earlier store to
/// reach the cache, and one of those is the miss that carries the message to the peer. A send's note is there too.
struct Operation : Ending {
  enum class Kind : std::uint8_t { send, recv, write, read, atomic, peek };

  Operation(Kind what, std::span<const Block> memory, bool is_blocking) noexcept
      : kind(what), blocking(is_blocking), blocks(memory) {}

  // What a small message touches comes first: a window of requests must stay in the L1 cache.

  // Set by the endpoint, which has validated them.
  std::uint64_t size = 0;     ///< Only this prefix of the blocks takes part.
  std::byte* only = nullptr;  ///< Where the bytes are, if they are in one block that the CPU can address.
  Kind kind;
  bool blocking;           ///< If so, `Channel::cancel` must let go of the blocks whatever their state.
  bool on_device = false;  ///< Some block is. A transport sees such an operation only if it `reaches` it.

  // The channel's own.
  bool registered = false;   ///< What `Channel::prepare` found.
  std::uint64_t number = 0;  ///< A receive that has its message holds that one's number here, counted from zero.
  alignas(std::uint64_t) std::array<std::byte, 24> state_storage{};
  Operation* next = nullptr;  ///< For the queues of whoever has the operation.

  Stage* stage = nullptr;         ///< Set by the endpoint, if the blocks stand in for device memory: see stage.hpp.
  std::span<const Block> blocks;  ///< Set by the endpoint.
  Overflow* overflow = nullptr;   ///< Set by the endpoint, for a receive of any length.

  /// Sends, receives and accesses each keep their own order. A peek goes with the receives.
  [[nodiscard]] std::size_t queue() const noexcept {
    return kind == Kind::send ? 0 : kind == Kind::recv || kind == Kind::peek ? 1 : 2;
  }

  /// What the channel keeps about this operation, in a type of its own for each kind. It starts as zeros, and a request
  /// keeps it from `Channel::prepare` on, through all its starts.
  template <class State>
  [[nodiscard]] State& state() noexcept {
    static_assert(sizeof(State) <= sizeof state_storage && std::is_trivially_copyable_v<State>);
    return *std::launder(reinterpret_cast<State*>(state_storage.data()));
  }
  template <class State>
  [[nodiscard]] const State& state() const noexcept {
    return const_cast<Operation*>(this)->state<State>();
  }

  /// The channel's last touch: with a progress thread, the owner may free the operation at once.
  void finish(Status how, std::uint64_t length = 0, Route way = Route::none) noexcept {
    status = how;
    bytes = length;
    route = way;
    finished.store(true, std::memory_order_release);  // Pairs with done().
  }

  /// A channel calls this once it knows the length of a receive's message, before it looks at `size` or `blocks`.
  void make_room(std::uint64_t length) noexcept {
    if (length > size && overflow != nullptr) [[unlikely]] {
      overflow->enlarge(*this, length);
    }
  }

  /// Finishes a receive whose blocks hold as much of the message as fits (R3).
  void deliver(std::uint64_t length, std::uint32_t message_note, Route way) noexcept {
    note = message_note;
    finish(length > size ? Status::truncated : Status::ok, length, way);
  }

  /// Goes on with other memory that has the same bytes, in blocks of the same sizes. Only a request's list can change.
  void relocate(std::span<const Block> copy) noexcept {
    std::ranges::copy(copy, const_cast<Block*>(blocks.data()));
    if (only != nullptr) only = copy.front().bytes().data();
  }

  /// For a finished receive. One that has failed has a route if it took its message nonetheless.
  [[nodiscard]] bool has_used_a_message() const noexcept {
    return status == Status::ok || status == Status::truncated || (status == Status::failed && route != Route::none);
  }

  [[nodiscard]] bool done() const noexcept { return finished.load(std::memory_order_acquire); }
  void rearm() noexcept { finished.store(false, std::memory_order_relaxed); }
  [[nodiscard]] Result result() const noexcept { return {status, route, note, bytes}; }
};

/// An upper bound on the time to copy that many bytes, even into pages that have never been touched.
constexpr std::chrono::nanoseconds time_to_move(std::uint64_t bytes) noexcept {
  return std::chrono::nanoseconds(4 * static_cast<std::int64_t>(std::min(bytes, std::uint64_t{1} << 47)));
}

/// A read, write or atomic.
struct AccessOperation : Operation {
  using Operation::Operation;

  std::uint64_t previous = 0;
  std::uint64_t chunks_requested = 0;  ///< Of one that is served in software.
  const Window* window = nullptr;
  std::uint64_t at = 0;
  AtomicOp atomic;
  RequestStream* stream = nullptr;  ///< The endpoint's own. Every request has an operation of this type.

  [[nodiscard]] Result result() const noexcept { return {status, route, note, bytes, previous}; }
};

/// Operations in the order of their start, linked through `next`.
class OperationQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }
  [[nodiscard]] Operation& front() const noexcept { return *head_; }
  /// Null if there is none.
  [[nodiscard]] Operation* first() const noexcept { return head_; }

  void push(Operation& op) noexcept {
    op.next = nullptr;
    (empty() ? head_ : tail_->next) = &op;
    tail_ = &op;
  }

  Operation& pop() noexcept {
    Operation& op = *head_;
    head_ = op.next;
    return op;
  }

  [[nodiscard]] bool contains(const Operation& op) const noexcept {
    const Operation* each = head_;
    while (each != nullptr && each != &op) each = each->next;
    return each != nullptr;
  }

  /// False if `op` is not here.
  bool remove(Operation& op) noexcept {
    Operation* before = nullptr;
    for (Operation* each = head_; each != &op; before = each, each = each->next) {
      if (each == nullptr) return false;
    }
    (before == nullptr ? head_ : before->next) = op.next;
    if (tail_ == &op) tail_ = before;
    return true;
  }

  /// True if there were any.
  bool finish_all(Status status) noexcept {
    const bool any = !empty();
    while (!empty()) pop().finish(status);
    return any;
  }

 private:
  Operation* head_ = nullptr;
  Operation* tail_ = nullptr;
};

}  // namespace hetcomm::detail
