#pragma once

#include <optional>

#include "engine/source.hpp"

namespace hetcomm::detail {

class PollerEntry;

/// A source that has an event in a Poller for as long as its call would not have to wait: a listener, a connector or a
/// subscriber.
class ReadySource : public Source {
 public:
  using Source::Source;

  /// What that call would say, or nothing. It needs the lock.
  [[nodiscard]] virtual std::optional<Status> event() const noexcept = 0;

  /// How a Poller should wait on its account.
  [[nodiscard]] virtual Waiting waiting_in_poller() const noexcept { return traits().waiting; }

  /// Its owner calls this as it is destroyed, without the lock.
  void leave_poller() noexcept;

 private:
  friend class PollerEntry;
  friend class PollerState;
  PollerEntry* entry_ = nullptr;
};

}  // namespace hetcomm::detail
