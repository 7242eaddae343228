// Waits that Ctrl-C can end. No signal ends one of the library's, so each is cut into slices, between which Python's
// handlers run.
//
// Ctrl-C waits for a copy that is under way. A message that arrives with it is kept for `recv`, `recv_into` or `peek`,
// and not for a request. A Group that it interrupts while forming keeps its address until its timeout.
#pragma once

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <optional>
#include <thread>

#include <hetcomm/hetcomm.hpp>

#include "gil.hpp"

namespace hetcomm::python {

inline constexpr std::chrono::milliseconds slice{40};

/// Seconds, or None for ever.
Timeout timeout_of(py::handle seconds);

class Deadline {
 public:
  explicit Deadline(py::handle seconds) {
    if (seconds.is_none()) return;
    if (const Timeout timeout = timeout_of(seconds); timeout != forever) end_ = Clock::now() + timeout.duration();
  }

  [[nodiscard]] Timeout left() const noexcept { return end_ ? Timeout(*end_ - Clock::now()) : forever; }
  [[nodiscard]] Timeout next_slice() const noexcept { return std::min<Clock::duration>(left().duration(), slice); }
  [[nodiscard]] bool has_passed() const noexcept { return end_ && Clock::now() >= *end_; }

 private:
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> end_;
};

/// Throws what a handler raises.
inline void run_signal_handlers() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

inline Status status_of(Status status) noexcept { return status; }
inline Status status_of(const Result& result) noexcept { return result.status; }
inline Status status_of(const Ready& ready) noexcept { return ready.result.status; }
template <class LoanOrSample>
Status status_of(const LoanOrSample& held) noexcept {
  return held.status();
}

/// Repeats `wait(Timeout)`, which must lose nothing by timing out, without the GIL.
template <class Wait>
auto in_slices(const Deadline& deadline, Wait wait) {
  for (;; run_signal_handlers()) {
    auto outcome = without_gil([&] { return wait(deadline.next_slice()); });
    if (status_of(outcome) != Status::timed_out || deadline.has_passed()) return outcome;
  }
}

/// A signal may come just before a wait succeeds, and Python would then raise in place of returning. So the handlers
/// run here, and if one raises, the value is kept for the next call.
template <class Value>
class Kept {
 public:
  [[nodiscard]] bool is_empty() const noexcept { return values_.empty(); }
  [[nodiscard]] Value& front() noexcept { return values_.front(); }
  void put_back(Value value) { values_.push_front(std::move(value)); }

  /// Throws what a handler raises, after keeping what `save` gives.
  template <class Save>
  void run_handlers(Save save) {
    if (PyErr_CheckSignals() == 0) [[likely]] {
      return;
    }
    const py::error_already_set raised;
    put_back(save());
    throw py::error_already_set(raised);
  }

  /// The value that was kept, or else that of `wait`.
  template <class Wait>
  Value or_else(Wait wait) {
    Value value = is_empty() ? wait() : take();
    run_handlers([&] { return std::move(value); });
    return value;
  }

  Value take() {
    Value value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

 private:
  std::list<Value> values_;
};

/// For a call that cannot be repeated. It runs in a thread of its own, and so must own all that it uses. If a handler
/// raises, `abandon` is called, and the thread is left to end by itself.
template <class Call, class Abandon>
auto in_thread(Call call, Abandon abandon) {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto outcome = task.get_future();
  std::thread thread(std::move(task));
  while (without_gil([&] { return outcome.wait_for(slice); }) != std::future_status::ready) {
    if (PyErr_CheckSignals() == 0) continue;
    thread.detach();
    without_gil(abandon);
    throw py::error_already_set();
  }
  without_gil([&] { thread.join(); });
  return outcome.get();
}

/// Closes an Endpoint or a Publisher. Ctrl-C aborts it.
template <class Closable>
Status close_interruptibly(std::shared_ptr<Closable> closable, Timeout timeout) {
  if (timeout.duration() <= slice) return without_gil([&] { return closable->close(timeout); });
  return in_thread([=] { return closable->close(timeout); }, [&] { closable->abort(); });
}

/// Marks an object that one thread at a time may use. Throws Error if it is marked already. It needs the GIL.
class Turn {
 public:
  Turn(bool& is_taken, const char* what) : is_taken_(is_taken) {
    if (std::exchange(is_taken, true)) throw Error(Status::busy, std::string("another call is using this ") + what);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_taken_ = false; }

 private:
  bool& is_taken_;
};

}  // namespace hetcomm::python
