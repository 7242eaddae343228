// An optional layer: one publisher's frames for many subscribers. See docs/reference/topics.md, and R19 to R22.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <hetcomm/hetcomm.hpp>

namespace hetcomm {

namespace detail::topic {
class FrameRing;
class PublisherState;
class Subscription;
/// Loans and samples point to a block, since copying one that has just been written would stall the processor.
inline constexpr Block no_block;
}  // namespace detail::topic

/// Which frames a subscriber wants.
enum class Keep : std::uint8_t {
  all,     ///< Every one, in order.
  newest,  ///< Only the latest. It never holds the publisher back.
};

/// What `loan` does when subscribers with `Keep::all` are behind by all the slots.
enum class WhenFull : std::uint8_t {
  wait,  ///< It waits for them.
  skip,  ///< It takes back the oldest frame, which they then count as missed.
};

/// The publisher and each local subscriber reserve addresses for `max_subscribers` times `max_held` spare slots, up to
/// 32 GiB. They take no memory until they are used, but count against `ulimit -v` and `-f`, and `-l` under `mlockall`,
/// so lower those two options to fit. With `realtime`, spare slots are allocated at once: 128 MiB at most, or
/// `max_held` slots if that is more. Either bound limits how many subscribers that are never waited for can join. Each
/// subscriber takes up to three of the publisher's descriptors.
struct PublisherOptions {
  std::size_t size = 0;      ///< The longest frame. It must be given.
  std::uint32_t slots = 16;  ///< How many frames may be on loan or unread: 1 to 4096.
  WhenFull when_full = WhenFull::wait;
  Memory memory{};                      ///< Where the slots are.
  std::uint32_t max_subscribers = 128;  ///< 1 to 1024.
  /// The most samples in the hands of a subscriber that is never waited for: 1 to 64. Any other may hold `slots`.
  std::uint32_t max_held = 8;
  std::uint64_t datagram_rate = 100'000'000;  ///< Bytes a second to each `udp` subscriber, and to each group.
  // As in Options.
  Waiting waiting = Waiting::adaptive;
  Timeout peer_timeout = std::chrono::seconds(10);
  std::string secret{};
  bool any_user = false;
  bool realtime = false;
  Priority priority = Priority::normal;
};

/// A subscriber that gets copies has slots of its own, which fill, with the network's buffers, before the publisher
/// waits or skips. With `Keep::newest`, at most two frames are on their way, so after a stop those two may come first.
/// Over datagrams, it misses the frames that come once its slots have been full for 20 ms.
struct SubscriberOptions {
  Keep keep = Keep::all;
  bool from_last = false;  ///< Begin with the last frame that was published before, if there is one.
  Memory memory{};         ///< Where samples are wanted. They are in place only if the slots are of this kind.
  std::size_t max_size = std::size_t{1} << 30;  ///< Frames that must be copied here may be no longer.
  // As in Options.
  Waiting waiting = Waiting::adaptive;
  Timeout peer_timeout = std::chrono::seconds(10);
  std::string secret{};
  bool any_user = false;
  bool realtime = false;
  Priority priority = Priority::normal;
};

/// A slot to build a frame in. It holds what an earlier frame left. Destroying a Loan that was not published gives the
/// slot back.
class HETCOMM_API Loan {
 public:
  Loan() noexcept = default;
  Loan(Loan&& other) noexcept { *this = std::move(other); }
  Loan& operator=(Loan&& other) noexcept {
    if (this == &other) return *this;
    if (ring_ != nullptr) give_back();
    ring_ = std::exchange(other.ring_, nullptr);
    block_ = std::exchange(other.block_, &detail::topic::no_block);
    slot_ = other.slot_;
    status_ = std::exchange(other.status_, Status::invalid_argument);
    return *this;
  }
  ~Loan() {
    if (ring_ != nullptr) give_back();
  }

  explicit operator bool() const noexcept { return status_ == Status::ok; }
  /// `ok`; `timed_out` or `busy` if no slot came free; `closed`; or `failed`.
  [[nodiscard]] Status status() const noexcept { return status_; }

  /// Empty unless the CPU can address the slot.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return block_->bytes(); }
  [[nodiscard]] Block block() const noexcept { return *block_; }

 private:
  friend class Publisher;
  friend class detail::topic::FrameRing;
  void give_back() noexcept;

  detail::topic::FrameRing* ring_ = nullptr;  // It lasts while it has loans.
  const Block* block_ = &detail::topic::no_block;
  std::uint32_t slot_ = 0;
  Status status_ = Status::invalid_argument;
};

/// A frame that a subscriber has taken. Its bytes are valid until the Sample is destroyed, even if the Publisher or the
/// Subscriber ends first (R20).
class HETCOMM_API Sample {
 public:
  Sample() noexcept = default;
  Sample(Sample&& other) noexcept { *this = std::move(other); }
  Sample& operator=(Sample&& other) noexcept {
    if (this == &other) return *this;
    if (subscription_ != nullptr) give_back();
    subscription_ = std::exchange(other.subscription_, nullptr);
    slot_ = std::exchange(other.slot_, &detail::topic::no_block);
    length_ = other.length_;
    sequence_ = other.sequence_;
    missed_ = other.missed_;
    note_ = other.note_;
    hold_ = other.hold_;
    status_ = std::exchange(other.status_, Status::invalid_argument);
    return *this;
  }
  ~Sample() {
    if (subscription_ != nullptr) give_back();
  }

  explicit operator bool() const noexcept { return status_ == Status::ok; }
  /// `ok`; `timed_out`; `closed` or `disconnected` once the publisher has closed or died and no frame is left; `busy`
  /// if too many samples are held; `cancelled` after `Subscriber::close`; or `failed`.
  [[nodiscard]] Status status() const noexcept { return status_; }

  /// Empty unless the CPU can address the frame. Where it is in place, a store faults.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return block().bytes(); }
  [[nodiscard]] Block block() const noexcept { return slot_->first(length_); }
  [[nodiscard]] std::uint32_t note() const noexcept { return note_; }
  /// How many frames were published before this one.
  [[nodiscard]] std::uint64_t sequence() const noexcept { return sequence_; }
  /// The frames between this one and the subscriber's last. At the first `closed`, those after its last.
  [[nodiscard]] std::uint64_t missed() const noexcept { return missed_; }

 private:
  friend class Subscriber;
  friend class detail::topic::Subscription;
  void give_back() noexcept;

  detail::topic::Subscription* subscription_ = nullptr;  // It lasts while it has samples.
  const Block* slot_ = &detail::topic::no_block;
  std::size_t length_ = 0;
  std::uint64_t sequence_ = 0;
  std::uint64_t missed_ = 0;
  std::uint32_t note_ = 0;
  std::uint32_t hold_ = 0;
  Status status_ = Status::invalid_argument;
};

/// Holds one or more addresses. Subscribers come, go and are served while it makes no call. Any threads may use it at
/// once, and loans may outlive it.
class HETCOMM_API Publisher {
 public:
  /// Throws Error: `busy` if an address is taken.
  Publisher(std::string_view address, const PublisherOptions& options);
  Publisher(std::initializer_list<std::string_view> addresses, const PublisherOptions& options);
  Publisher(std::span<const std::string> addresses, const PublisherOptions& options);
  Publisher(Publisher&& other) noexcept;
  Publisher& operator=(Publisher&& other) noexcept;
  /// Closes, draining for at most a second.
  /// Device slots that another process still has open are freed when a later Publisher ends, or the process does.
  ~Publisher();

  /// One of its addresses, with the port that was picked. Throws Error if there are fewer.
  [[nodiscard]] std::string address(std::size_t index = 0) const;

  [[nodiscard]] Loan loan(Timeout timeout) noexcept;

  /// Hands the frame, or its first `bytes`, to every subscriber. It waits for none of them, only for a
  /// device's default stream. The loan is used up only by `ok`.
  Result publish(Loan&& frame) noexcept { return publish(std::move(frame), frame.block_->size()); }
  Result publish(Loan&& frame, std::size_t bytes, std::uint32_t note = 0) noexcept;

  /// How many subscribers have joined. Each of them gets the frames that are published from now on.
  [[nodiscard]] std::size_t subscribers() const noexcept;

  /// Frees the addresses, and waits until the frames have left for other hosts. Subscribers get `closed` after their
  /// last. Returns `timed_out` if one was too slow for that, and `cancelled` if `abort` cut it short; that one's end
  /// may then be `disconnected`.
  [[nodiscard]] Status close(Timeout timeout) noexcept;

  /// Ends it now, as a death would: waits return `closed`, and subscribers get `disconnected`.
  void abort() noexcept;

  /// Why a call last failed, or a subscriber was turned away, with the cure. Empty if neither has happened.
  [[nodiscard]] std::string reason() const;

 private:
  std::unique_ptr<detail::topic::PublisherState> state_;
};

/// Any threads may use it at once, and samples may outlive it. It can be added to a Poller.
class HETCOMM_API Subscriber {
 public:
  /// Tries until the timeout, so either side may start first. It gets the frames from its return on.
  /// Throws Error: `busy` if the publisher has all the subscribers that it may.
  Subscriber(std::string_view address, const SubscriberOptions& options, Timeout timeout);
  Subscriber(std::string_view address, Timeout timeout);
  Subscriber(Subscriber&& other) noexcept;
  Subscriber& operator=(Subscriber&& other) noexcept;
  ~Subscriber();

  /// The next frame, or with `Keep::newest` the latest that is new.
  [[nodiscard]] Sample take(Timeout timeout) noexcept;

  /// The sum of `Sample::missed` so far.
  [[nodiscard]] std::uint64_t missed() const noexcept;

  /// Whether samples are the publisher's own slots, and not copies.
  [[nodiscard]] bool in_place() const noexcept;

  /// Leaves the topic. Every `take`, also one that is waiting, is then `cancelled`.
  void close() noexcept;

  /// Why it ended, or else why a `take` last failed, with the cure. Empty if neither has happened.
  [[nodiscard]] std::string reason() const;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::topic::Subscription> state_;
};

}  // namespace hetcomm
