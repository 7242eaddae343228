// Waiting on many requests, listeners, connectors and subscribers at once, alone or inside another event loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <hetcomm/endpoint.hpp>
#include <hetcomm/request.hpp>
#include <hetcomm/result.hpp>
#include <hetcomm/timeout.hpp>

namespace hetcomm {

class Subscriber;

namespace detail {
class PollerState;
}  // namespace detail

/// Advances all that has been added to it, and hands over what has ended. It costs by what is ready, and not by what
/// was added (R14). Any threads may use it at once. It and what was added may be moved or destroyed in any order.
class HETCOMM_API Poller {
 public:
  struct Event {
    std::uint64_t key = 0;  ///< The one that was given to `add`.
    Result result;          ///< A request's. For the others: `ok`, or the status with which their call will fail.
  };

  /// Throws Error.
  Poller();
  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;
  ~Poller();

  /// Add a request once, started or not. Each result is then an event, after which it can be started again.
  /// Adding it again changes its key. Throws Error if it is empty, or in another Poller.
  void add(Request& request, std::uint64_t key);

  /// The same. There is an event at each `wait` while `try_accept` or `try_connect` has an endpoint or an error.
  void add(Listener& listener, std::uint64_t key);
  void add(Connector& connector, std::uint64_t key);
  /// And while `take` has a frame, or the topic has ended.
  /// The event is `busy` while the subscriber holds all the samples that it may.
  void add(Subscriber& subscriber, std::uint64_t key);

  /// No event follows, and a started request goes on. Each does nothing for what is not in this Poller.
  void remove(Request& request) noexcept;
  void remove(Listener& listener) noexcept;
  void remove(Connector& connector) noexcept;
  void remove(Subscriber& subscriber) noexcept;

  /// Fills the start of `events`, and returns how many. Zero after the timeout, or after `wake`.
  [[nodiscard]] std::size_t wait(std::span<Event> events, Timeout timeout) noexcept;

  /// For another event loop. Once `wait` has returned zero, this is readable when it has work again, timers included:
  /// then call `wait` with a timeout of zero, until it returns zero. Only watch it; do not read or close it.
  [[nodiscard]] int fd() const noexcept;

  /// Ends the present `wait`, or else the next. It may be called in a signal handler.
  void wake() noexcept;

 private:
  std::shared_ptr<detail::PollerState> state_;
};

}  // namespace hetcomm
