#pragma once

#include <vector>

#include "channel/turn.hpp"
#include "protocol/frame_writer.hpp"
#include "protocol/memory.hpp"

namespace hetcomm::detail::protocol {

/// Turns sends into frames or RDMA writes, one message at a time. frame.hpp describes how. Sends succeed in order, or
/// the count of them would not tell the peer which to expect.
class Sender {
 public:
  /// `registry` is null without RDMA. Throws std::bad_alloc.
  Sender(Driver& driver, FrameWriter& writer, Lifeline& lifeline, Registry* registry, const Options& options);

  /// The fast path. It does nothing and returns false unless `op` is short and no other send is queued.
  ///
  /// In a burst, the frame of a request is held by the writer, and the request stays pending. A blocking send must
  /// outlast the process when it returns, so the kernel holds that one, corked. With `Options::coalesce` the writer
  /// holds both, and both are `ok` at once.
  bool send_at_once(Operation& op) noexcept;
  [[nodiscard]] Burst& burst() noexcept { return burst_; }
  /// Whether the last `send_at_once` corked its frame.
  [[nodiscard]] bool has_corked() const noexcept { return has_corked_; }
  /// Only a send that has been transmitted is safe from now on: see `Driver::expect_answers`.
  void stop_corking() noexcept { most_corked_ = std::nullopt; }
  /// Sends what a burst has left held. False if there was no room for all.
  bool push(Burst::Pusher pusher = Burst::Pusher::application) noexcept;
  /// The same, and gives a backlog a turn.
  Pushed push_by_timer() noexcept;
  void use(const TurnPolicy& policy) noexcept { turns_ = &policy; }
  void fault_in() noexcept;
  /// Whether no send is held that has been `ok`.
  bool flush() noexcept { return push() || !coalesces_; }
  /// `op` will wait until the access with the number `after` cannot be overtaken (R5).
  void queue(Operation& op, std::uint64_t after) noexcept;
  /// Goes on with the queued sends. Accesses up to the number `ordered` can no longer be overtaken. True if anything
  /// moved.
  bool advance(std::uint64_t ordered) noexcept;
  /// False if the advert is malformed.
  bool handle_advert(std::uint32_t pieces, std::span<const std::byte> payload) noexcept;

  /// If it says false and `op` is not finished, that will happen when the adapter has let go of it.
  bool cancel(Operation& op) noexcept;
  [[nodiscard]] bool is_with_adapter(const Operation& op) const noexcept;
  /// Ends every pending send with `status`. The peer has said that it got the first `received` messages, so those end
  /// as `ok`, even if the driver has not reported them as gone.
  bool finish_all(Status status, std::uint64_t received = 0) noexcept;

  [[nodiscard]] bool idle() const noexcept { return queue_.empty() && leaving_.empty(); }
  [[nodiscard]] bool has_unsent() const noexcept { return !queue_.empty(); }
  /// If a send is waiting for bytes that the driver still holds: how many bytes the driver has passed on so far.
  [[nodiscard]] std::optional<std::uint64_t> awaited_backlog() const noexcept {
    return end_of_last_ > left_ && !idle() ? std::optional(left_) : std::nullopt;
  }
  [[nodiscard]] bool awaits_advert() const noexcept { return has_offered_ && !is_writing_; }
  /// How many messages have gone to the driver whole, and `FrameWriter::total` after the last of them.
  [[nodiscard]] const std::uint64_t& posted() const noexcept { return number_; }
  [[nodiscard]] std::uint64_t end_of_last() const noexcept { return end_of_last_; }

 private:
  struct State {
    std::uint64_t after;
    // It has left when this transfer is complete, and the driver has passed on this many bytes.
    Ticket ticket;
    std::uint64_t end;
  };
  enum class Way : std::uint8_t { wait, copy, write };

  [[nodiscard]] bool is_offloaded() const noexcept { return registry_ != nullptr && registry_->traits().is_offloaded; }
  bool send_gathered(Operation& op) noexcept;
  bool send_short(Operation& op, std::span<const std::byte> payload) noexcept;
  bool write_short(Operation& op, std::span<const std::byte> payload, bool corks) noexcept;
  bool send_in_burst(Operation& op, std::span<const std::byte> payload, Burst::Step step) noexcept;
  /// For a message that the writer has whole, with no send before it pending.
  void succeed_at_once(Operation& op, Route route) noexcept;
  bool take_those_that_left() noexcept;
  /// Moves about `turn` bytes of the queue. True if it could have moved more.
  bool take_turn(std::uint64_t ordered, std::size_t turn) noexcept;
  /// Takes the first send a step further. False if it has to wait.
  bool step(Operation& op, std::size_t turn) noexcept;
  bool copy_frame(Operation& op, std::size_t turn) noexcept;
  /// Whether the first send is a request that would have been held, had there been room.
  [[nodiscard]] bool has_short_backlog() const noexcept {
    const Operation* const op = queue_.first();
    return op != nullptr && !op->blocking && op->size <= Layout::most_flat && op->stage == nullptr && !copy_;
  }
  Way choose(Operation& op) noexcept;
  bool claim(const Advert& advert) noexcept;
  void post_writes(Operation& op, const Advert& advert) noexcept;
  /// For a send whose last frame has been written. It succeeds once its bytes have left the driver.
  void end_message(Operation& op, Route route) noexcept;
  /// Whether the driver has passed on that many bytes.
  bool has_left(std::uint64_t end) noexcept { return end <= left_ || end <= (left_ = writer_.safe()); }
  bool has_left(const Operation& op) noexcept;
  void succeed(Operation& op) noexcept;
  /// Lets go of the first send.
  void withdraw() noexcept;

  Driver& driver_;
  FrameWriter& writer_;
  Lifeline& lifeline_;
  Registry* registry_;
  Route route_;  // Of a message that goes in frames.
  bool is_reliable_;
  bool coalesces_;
  std::optional<std::size_t> most_corked_;
  bool has_corked_ = false;
  Burst burst_;
  const TurnPolicy* turns_ = &long_turns;
  OperationQueue queue_;
  OperationQueue leaving_;  // All their frames are written or held, but have not left.
  std::uint64_t end_of_last_ = 0;
  std::uint64_t left_ = 0;
  std::uint64_t claimed_ = 0;

  // These are about the first in the queue.
  std::uint64_t number_ = 0;
  std::uint64_t copied_ = 0;
  bool has_offered_ = false;
  bool is_writing_ = false;
  std::vector<std::shared_ptr<Region>> sources_;  // A driver that is not offloaded may read them after the send's end.

  std::vector<Advert> adverts_;
  // An unreliable send must not wait for a driver that holds it back, so a copy waits in its place.
  std::unique_ptr<std::byte[]> copy_;
  Operation stand_in_{Operation::Kind::send, {}, false};
};

}  // namespace hetcomm::detail::protocol
