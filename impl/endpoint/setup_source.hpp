#pragma once

#include <optional>

#include "engine/source.hpp"

namespace hetcomm::detail {

class PollerEntry;

/// What a Listener and a Connector are to a Poller: a source that has an event for as long as a call would succeed or
/// throw.
class SetupSource : public Source {
 public:
  explicit SetupSource(Waiting waiting) : Source({.waiting = waiting, .reuses_descriptors = true}) {}

  /// `ok` if there is an endpoint to take, the status of an error that is to be thrown, or nothing. It needs the lock.
  [[nodiscard]] virtual std::optional<Status> event() const noexcept = 0;

  /// Its owner calls this as it is destroyed, without the lock.
  void leave_poller() noexcept;

 private:
  friend class PollerEntry;
  friend class PollerState;
  PollerEntry* entry_ = nullptr;
};

}  // namespace hetcomm::detail
