// What the checks of pollers and of threads share: events, numbered messages, and waiting for a state.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include <hetcomm/hetcomm.hpp>

#include "support/catalog.hpp"
#include "support/must.hpp"

namespace hetcomm::conformance {

using Event = Poller::Event;

/// Every transport that connects two sides, the raw ones too. Those have no notes, so such checks send numbers, and
/// the side that connected sends first.
Scope everywhere();

/// How many endpoints an RDMA adapter or a libfabric provider can have, and which threads and timers, is its own
/// affair.
Scope plentiful(unsigned reach = threads | local_processes);

void send_number(Endpoint& endpoint, std::uint64_t number, Where where = Where::current());
std::uint64_t receive_number(Endpoint& endpoint, Where where = Where::current());

/// A receive for one number.
struct Inbox {
  explicit Inbox(Endpoint& endpoint) : request(endpoint.prepare_recv(Block::of(number))) {}
  /// Added to the poller, and started.
  Inbox(Endpoint& endpoint, Poller& poller, std::uint64_t key);
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  std::uint64_t number = 0;
  Request request;
};

/// One event, which must not take until the timeout to be found.
Event next_event(Poller& poller, Where where = Where::current());

/// The next event must be this one.
Checked must_get(Poller& poller, std::uint64_t key, Status status = Status::ok, Where where = Where::current());

/// No event may come for a moment.
void must_be_quiet(Poller& poller, Where where = Where::current());

/// Repeats `condition`, with short pauses, until it holds.
void must_come_true(const std::function<bool()>& condition, const char* what, Where where = Where::current());

/// Repeats `trial`, which returns how long its timed part took, until that is under the limit. Load spoils some
/// trials, and a fault spoils all.
void must_be_quick(Clock::duration limit, const std::function<Clock::duration()>& trial, const char* what,
                   Where where = Where::current());

/// `count`, or a tenth of it where waits spin: with more threads than CPUs, each hand-over then takes a time slice.
std::uint32_t rounds(std::uint32_t count);

}  // namespace hetcomm::conformance
