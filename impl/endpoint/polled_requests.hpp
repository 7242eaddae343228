#pragma once

#include <hetcomm/poller.hpp>

#include "endpoint/endpoint_state.hpp"
#include "engine/engine.hpp"

namespace hetcomm::detail {

/// What the present `Poller::wait` has found.
struct EventSink {
  [[nodiscard]] bool is_full() const noexcept { return count == events.size(); }
  void add(Engine& engine, const Poller::Event& event) noexcept {
    events[count++] = event;
    if (is_full()) engine.end_round();
  }

  std::span<Poller::Event> events;
  std::size_t count = 0;
};

/// The requests that one endpoint has in one Poller. It ends with the last of them, and with the last transfer
/// that goes on after its request was destroyed. Every call needs the endpoint's
/// lock.
class PolledRequests final : public Watch {
 public:
  PolledRequests(EndpointState& endpoint, EventSink& sink)
      : Watch(endpoint.shared()), endpoint_(endpoint), sink_(sink) {}

  void add(RequestState& request) noexcept;
  /// `retire_if_unused` must follow, before the lock is let go.
  static void remove(RequestState& request) noexcept;
  void retire_if_unused() noexcept;

  void note_start(RequestState& request) noexcept {
    (request.op.kind == Operation::Kind::recv ? receives_ : others_).push_back(request.among_polled);
  }
  void note_cancellation(RequestState& request) noexcept { others_.push_back(request.among_polled); }
  void note_collection(RequestState& request) noexcept { idle_.push_back(request.among_polled); }

 private:
  bool advance() noexcept override;
  bool has_result() noexcept override { return oldest_finished() != nullptr || must_put_in_order() || is_unused(); }
  void detach() noexcept override;

  [[nodiscard]] bool must_put_in_order() const noexcept {
    return endpoint_.is_out_of_order() && !(receives_.empty() && others_.empty());
  }
  [[nodiscard]] bool has_requests() const noexcept { return !idle_.empty() || !receives_.empty() || !others_.empty(); }
  [[nodiscard]] bool is_unused() noexcept { return !has_requests() && !endpoint_.has_detached_requests(); }
  [[nodiscard]] RequestState* oldest_finished() const noexcept;

  EndpointState& endpoint_;
  EventSink& sink_;
  RequestList idle_;
  // Both are in the order of their starts. Receives end in that order, so only the first has to be looked at.
  RequestList receives_;
  RequestList others_;
};

}  // namespace hetcomm::detail
