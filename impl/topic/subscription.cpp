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

void Subscription::wait(Timeout timeout) noexcept {
  wait_until(*this, timeout, [this] { return event().has_value(); });
}

Sample Subscription::take(Timeout timeout) noexcept {
  Sample sample;
  Sample::Facts& facts = sample.facts_;
  const Guard guard(*this);
  std::optional<Status> status = event();
  if (!status && held_ != terms_.max_held) {
    wait(timeout);
    status = event();
  }
  facts.status = status.value_or(held_ == terms_.max_held ? Status::busy : Status::timed_out);
  if (facts.status == Status::ok) {
    try {
      const Frame frame = take_frame();
      facts = {Internals::as_read_only(frame.block),
               frame.sequence,
               frame.sequence - next_,
               frame.note,
               frame.hold,
               Status::ok};
      next_ = frame.sequence + 1;
      ++held_;
      sample.subscription_ = std::static_pointer_cast<Subscription>(shared_from_this());
    } catch (const std::exception& error) {
      end_ = Status::ok;
      finish(facts.status = Status::failed, error.what());
    }
  } else if ((facts.status == Status::closed || facts.status == Status::disconnected) && published() > next_) {
    facts.missed = published() - std::exchange(next_, published());
  }
  if (facts.status != Status::ok) last_ = facts.status;
  missed_ += facts.missed;
  return sample;
}

void Subscription::give_back(std::uint32_t hold) noexcept {
  const Guard guard(*this);
  if (is_inherited()) return;
  --held_;
  release(hold);
}

void Subscription::close() noexcept {
  std::unique_ptr<LibraryThread> thread;  // Its end may wait for the thread, which may be waiting for the lock.
  const Guard guard(*this);
  if (!is_inherited() && !std::exchange(is_closed_, true)) thread = leave();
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
