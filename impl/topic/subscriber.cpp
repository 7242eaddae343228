#include "base/internals.hpp"
#include "memory/device.hpp"
#include "topic/subscription.hpp"

namespace hetcomm {

detail::ReadySource* detail::Internals::source(Subscriber& subscriber) noexcept { return subscriber.state_.get(); }

void Sample::give_back() noexcept {
  detail::await_pending_work(*slot_, true);  // A kernel may still be reading what the next frame will overwrite.
  subscription_->give_back(hold_);
}

Subscriber::Subscriber(std::string_view address, const SubscriberOptions& options, Timeout timeout)
    : state_(detail::topic::subscribe(address, options, timeout)) {}

Subscriber::Subscriber(std::string_view address, Timeout timeout) : Subscriber(address, {}, timeout) {}

Subscriber::Subscriber(Subscriber&& other) noexcept = default;

Subscriber& Subscriber::operator=(Subscriber&& other) noexcept {
  Subscriber old(std::move(other));
  state_.swap(old.state_);
  return *this;
}

Subscriber::~Subscriber() {
  if (state_) state_->leave_poller();
  close();
}

Sample Subscriber::take(Timeout timeout) noexcept {
  if (state_) return state_->take(timeout);
  Sample none;
  none.status_ = Status::cancelled;
  return none;
}

std::uint64_t Subscriber::missed() const noexcept { return state_ ? state_->missed() : 0; }

bool Subscriber::in_place() const noexcept {
  return state_ && state_->terms().verdict == detail::topic::Terms::Verdict::in_place;
}

void Subscriber::close() noexcept {
  if (state_) state_->close();
}

std::string Subscriber::reason() const { return state_ ? state_->reason() : "this Subscriber was moved from"; }

}  // namespace hetcomm
