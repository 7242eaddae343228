#pragma once

#include <deque>

#include "endpoint/ready_source.hpp"
#include "engine/library_thread.hpp"
#include "topic/layout.hpp"

namespace hetcomm::detail::topic {

/// What is behind a Subscriber, and is kept by its samples. A derived class says where frames come from.
class Subscription : public ReadySource {
 public:
  Subscription(const Traits& traits, const Terms& terms)
      : ReadySource(traits), terms_(terms), slots_(terms.slots), next_(terms.next) {}

  // These take the lock themselves.
  Sample take(Timeout timeout) noexcept;
  void give_back(std::uint32_t hold) noexcept;
  void close() noexcept;
  [[nodiscard]] std::uint64_t missed() noexcept;
  [[nodiscard]] std::string reason();

  [[nodiscard]] const Terms& terms() const noexcept { return terms_; }
  [[nodiscard]] std::optional<Status> event() const noexcept final;

 protected:
  /// `ok`, or how the topic has ended. Once it has, no frame is added.
  [[nodiscard]] virtual Status end() const noexcept { return end_; }
  [[nodiscard]] virtual bool has_frame() const noexcept = 0;
  /// These two throw Error, which ends the subscription. The second is called before a slot's first frame is shown.
  virtual Frame take_frame() = 0;
  virtual Block open_slot(std::uint32_t slot) = 0;
  virtual void release(std::uint32_t hold) noexcept = 0;
  /// The sequence before which all frames are known to have been published.
  [[nodiscard]] virtual std::uint64_t published() const noexcept { return 0; }

  /// Waits for an event, with the lock held.
  virtual void wait(Timeout timeout) noexcept = 0;
  /// No frame will be taken any more. The result is destroyed without the lock.
  virtual std::unique_ptr<LibraryThread> leave() noexcept = 0;

  /// It has left, and the last sample has gone.
  virtual void let_go() noexcept {}

  /// Only the first counts. Frames that have come are still handed over, unless it is `failed`.
  void finish(Status status, std::string_view reason = {}) noexcept;
  /// Makes room for what samples point to. Throws std::bad_alloc.
  void expect_slots(std::size_t count) { slots_.resize(std::max(count, slots_.size())); }

  [[nodiscard]] bool is_inherited() const noexcept { return self_ != nullptr; }
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

 private:
  void hand_over(Sample& sample) noexcept;

  const Terms terms_;
  std::deque<Block> slots_;  // Samples point to these.
  std::uint64_t next_;
  std::uint64_t missed_ = 0;
  std::uint32_t held_ = 0;
  Status end_ = Status::ok;
  Status last_ = Status::ok;  // Of the last take that failed.
  bool is_closed_ = false;
  std::string end_reason_;

  std::shared_ptr<Source> kept_for_samples_;  // From the close on.
  std::shared_ptr<Source> self_;              // A child's copy holds itself, and so is never destroyed.
  os::ForkHook fork_hook_{[this] { self_ = weak_from_this().lock(); }};
};

// The ways to read, which subscribe.cpp chooses among. Each throws Error.

/// Null if this process cannot open the slots, which are on a device, or cannot do so in time for `realtime`.
std::shared_ptr<Subscription> read_in_place(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options);
std::shared_ptr<Subscription> read_messages(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options);
std::shared_ptr<Subscription> read_datagrams(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options);

std::shared_ptr<Subscription> subscribe(std::string_view address, const SubscriberOptions& options, Timeout timeout);

}  // namespace hetcomm::detail::topic
