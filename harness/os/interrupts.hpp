// Ctrl-C, or another request to end, as an exception from the next wait.
#pragma once

#include <poll.h>

#include <chrono>
#include <vector>

namespace hetbench {

struct Interrupted {
  int signal;
};

/// From now on, a request to end makes the wait in progress, or else the next, throw Interrupted.
void catch_interrupts();

/// The signal of a request that no wait has yet thrown, or 0. Any thread may ask, any number of times.
int pending_interrupt();

/// Fills in each `revents`. False if the deadline came first.
bool await_any(std::vector<pollfd>& watched, std::chrono::steady_clock::time_point deadline);

}  // namespace hetbench
