// How a timed loop feeds a continuous run and the search for spikes. The worker implements it.
#pragma once

#include "performance/slice.hpp"

namespace hetbench {

/// Each rank has its own, and calls it only from the thread that measures. Between `begin` and `finish` no call
/// allocates or waits, and the suite must not use its `Peers`.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Collective. `connection` has what every interval shares: the transport, the route, and whether it is "lossy".
  virtual void begin(const Outcome& connection) = 0;

  /// Rank 0. The first message is due.
  virtual void start(Ticks now) = 0;
  /// Rank 0. Messages are numbered from 0, and one that is passed over was lost.
  virtual void answered(std::size_t message, Ticks due, Ticks now) = 0;
  /// Rank 0. No message before this one is waited for any longer.
  virtual void gave_up(std::size_t message) = 0;

  /// Rank 1. It has answered a message.
  virtual void echoed() = 0;

  /// Collective. Adds the spikes to the outcome of the whole slice, and takes out what earlier intervals reported.
  virtual void finish(Outcome& outcome) = 0;
};

}  // namespace hetbench
