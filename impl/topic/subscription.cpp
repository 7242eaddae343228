#include "topic/subscription.hpp"

#include "base/internals.hpp"

namespace hetcomm::detail::topic {

std::optional<Status> Subscription::event() const noexcept {
  if (is_inherited()) return Status::failed;
  if (is_closed_) return Status::cancelled;
  const Status ended = end();
  if (ended != Status::failed && has_frame()) return held_ == terms_.max_held ? Status::busy : Status::ok;
  return ended == Status::ok ? std::nullopt : std::optional(ended);
}

Sample Subscription::take(Timeout timeout) noexcept {
  Sample sample;
  const Guard guard(*this);
  if (held_ != terms_.max_held && !event()) wait(timeout);
  sample.status_ = event().value_or(held_ == terms_.max_held ? Status::busy : Status::timed_out);
  if (sample.status_ == Status::ok) {
    hand_over(sample);
  } else if ((sample.status_ == Status::closed || sample.status_ == Status::disconnected) && published() > next_) {
    sample.missed_ = published() - next_;
    next_ = published();
  }
  if (sample.status_ != Status::ok) last_ = sample.status_;
  missed_ += sample.missed_;
  return sample;
}

void Subscription::hand_over(Sample& sample) noexcept try {
  const Frame frame = take_frame();
  if (frame.slot >= slots_.size()) expect_slots(frame.slot + 1);
  Block& slot = slots_[frame.slot];
  if (slot.size() == 0) slot = Internals::as_read_only(open_slot(frame.slot));
  sample.subscription_ = this;
  sample.slot_ = &slot;
  sample.length_ = frame.length;
  sample.sequence_ = frame.sequence;
  sample.missed_ = frame.sequence - next_;
  sample.note_ = frame.note;
  sample.hold_ = frame.hold;
  next_ = frame.sequence + 1;
  ++held_;
} catch (const std::exception& error) {
  end_ = Status::ok;
  finish(sample.status_ = Status::failed, error.what());
}

void Subscription::give_back(std::uint32_t hold) noexcept {
  std::shared_ptr<Source> last_owner;
  const Guard guard(*this);
  if (is_inherited()) return;
  release(hold);
  if (--held_ != 0 || !is_closed_) return;
  let_go();
  last_owner = std::move(kept_for_samples_);
}

void Subscription::close() noexcept {
  std::unique_ptr<LibraryThread> thread;  // Its end may wait for the thread, which may be waiting for the lock.
  const Guard guard(*this);
  if (is_inherited() || std::exchange(is_closed_, true)) return;
  thread = leave();
  held_ == 0 ? let_go() : void(kept_for_samples_ = shared_from_this());
}

void Subscription::finish(Status status, std::string_view reason) noexcept try {
  if (end_ != Status::ok) return;
  end_ = status;
  end_reason_ = reason;
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the status has a reason of its own.
}

std::uint64_t Subscription::missed() noexcept {
  const Guard guard(*this);
  return missed_;
}

std::string Subscription::reason() {
  const Guard guard(*this);
  if (is_inherited()) return "this process is a forked child, and the Subscriber is its parent's; subscribe again here";
  switch (last_) {
    case Status::ok:
      return {};
    case Status::timed_out:
      return "no frame was published in time";
    case Status::cancelled:
      return "the Subscriber has been closed";
    case Status::busy:
      return "this subscriber holds " + std::to_string(terms_.max_held) +
             " samples, which is the limit; let one go, or raise PublisherOptions::" +
             (terms_.is_waited_for != 0 ? "slots" : "max_held");
    case Status::closed:
      return "the publisher has closed";
    default:
      return end_reason_.empty() ? "the publisher has died or aborted; subscribe again" : end_reason_;
  }
}

}  // namespace hetcomm::detail::topic
