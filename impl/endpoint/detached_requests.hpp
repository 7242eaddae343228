#pragma once

#include <memory>

#include <hetcomm/result.hpp>

namespace hetcomm::detail {

struct RequestState;

/// The sends, writes and atomics whose Request was destroyed while they were under way. They go on (R7), and count
/// against the depth until they end. Nobody gets their results, so a failure is kept for `flush` and `close`.
class DetachedRequests {
 public:
  DetachedRequests() noexcept = default;
  DetachedRequests(const DetachedRequests&) = delete;
  DetachedRequests& operator=(const DetachedRequests&) = delete;

  /// Takes a started request, and lets go of the application's own memory, by copying it or by waiting for the end.
  /// False if neither could be done: the endpoint must then end at once.
  [[nodiscard]] bool adopt(std::unique_ptr<RequestState> request) noexcept;

  /// Frees those that have ended. The caller must hold the endpoint, since each of them does.
  void reap() noexcept {
    if (first_ != nullptr) reap_all();
  }

  [[nodiscard]] bool is_empty() const noexcept { return first_ == nullptr; }
  /// `ok`, or how the first send that did not go has ended.
  [[nodiscard]] Status send_failure() const noexcept { return send_failure_; }
  /// The same for a write or atomic, since the last call.
  Status take_write_failure() noexcept;
  [[nodiscard]] bool has_lost_writes() const noexcept { return has_lost_writes_; }

 private:
  void reap_all() noexcept;
  void retire(std::unique_ptr<RequestState> request) noexcept;

  RequestState* first_ = nullptr;  // Linked through `next_detached`.
  Status send_failure_ = Status::ok;
  Status write_failure_ = Status::ok;
  bool has_lost_writes_ = false;
};

}  // namespace hetcomm::detail
