#pragma once

#include <memory>
#include <utility>

#include "base/intrusive_list.hpp"
#include "channel/operation.hpp"
#include "memory/ordering.hpp"
#include "os/release_thread.hpp"

namespace hetcomm::detail {

/// The stream that a request has been given by `Request::order_with`. It is used under the endpoint's lock.
class RequestStream {
 public:
  /// With a null `order`, the request has no stream, and waits for no device work. Throws Error.
  RequestStream(const Operation& op, std::unique_ptr<StreamOrder> order) : op_(op), order_(std::move(order)) {}
  RequestStream(const RequestStream&) = delete;
  RequestStream& operator=(const RequestStream&) = delete;
  ~RequestStream() { release(); }

  [[nodiscard]] bool is_none() const noexcept { return order_ == nullptr; }
  [[nodiscard]] bool is_done() const noexcept { return op_.done(); }
  [[nodiscard]] bool is_held() const noexcept { return among_held_.is_linked(); }

  /// Sets, ahead of the next start, which work that will wait for. With false, takes that back.
  void mark_early(bool on) noexcept {
    release();
    is_marked_ = on && order_ && order_->mark();
  }

  /// For each start: marks the stream, and holds it. False if its runtime refuses.
  bool begin(IntrusiveList<RequestStream>& held) noexcept {
    if (!order_) return true;
    release();  // The owner may have seen the last end before the endpoint did.
    if (!std::exchange(is_marked_, false) && !order_->mark()) return false;
    pause_.set(true);
    if (order_->hold()) held.push_back(among_held_);
    pause_.set(is_held());
    return is_held();
  }

  /// Of the work before the start.
  CopyState test() noexcept { return order_ ? order_->test() : CopyState::done; }

  /// Lets the work after the start run.
  void release() noexcept {
    if (!is_held()) return;
    among_held_.leave();
    order_->release();
    pause_.set(false);
  }

 private:
  const Operation& op_;
  std::unique_ptr<StreamOrder> order_;
  IntrusiveList<RequestStream>::Link among_held_{this};
  ReleasePause pause_;
  bool is_marked_ = false;
};

}  // namespace hetcomm::detail
