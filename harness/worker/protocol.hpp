// What the controller and a worker say to each other: a line of JSON for each message.
//
// The controller runs `hetbench worker VIA RANK RANKS JOB`, and on another host adds `ADDRESS INTERFACE`. A line is
// `@hetbench `, and then an object whose one key is the kind of message. ci/tests/compatibility/1.0/worker.txt is a
// whole conversation. A later hetbench must be able to gate an earlier one.
//
//   Controller     Worker
//                  `hello`; or `refusal`, if the contender is missing
//   `start`        Any number of `exchange`, and then `ready`
//   `slice`        Any number of `exchange`, and from rank 0 of `interval`; then `done` or `refusal`
//   `stop`         `stop`
//   End of input   Exits
//
// The controller answers `exchange` once all ranks have sent theirs, and `swap` once both partners have. A user's
// worker takes the same command line, after `hetbench relay PATH`. On other hosts the controller first runs `hetbench
// host`, and MPI's workers `exchange` before their `hello`. `hetbench load KIND...` says `ready` once its stress-ng
// runs.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "os/scheduling.hpp"
#include "performance/slice.hpp"

namespace hetbench::protocol {

/// Rises only when an older peer would misread a message. Unknown keys are ignored, so adding one needs no rise.
inline constexpr int version = 1;

/// This hetbench's, as "MAJOR.MINOR". Within one, the timed loops stay the same.
extern const char* const release;

struct Hello {
  int version = protocol::version;
};
/// What a plan asks of a worker for its whole life.
struct Setup {
  std::vector<std::size_t> sizes;  ///< Of the slices to come.
  std::size_t flows = 0;           ///< How many they may have.
  std::vector<int> spare_cpus;     ///< These may have the threads that a library starts.
  Scheduling scheduling;
};
struct Start : Setup {
  Wait wait = Wait::spin;
  std::vector<int> cpus;  ///< By rank.
  std::vector<std::string> devices;
  std::string secret;
  std::vector<std::string> machines;  ///< By rank: ranks that share a kernel have the same. Empty if all do.
};
struct Ready {
  std::string library;
  bool schedules = false;  ///< It heeds `Start::scheduling`, which a worker of release 1.0 does not.
  bool monitors = false;   ///< Likewise a slice's `interval`, `spike_threshold` and `cpus`.
};
struct Exchange {
  std::vector<std::string> values;  ///< From a worker, its own; to a worker, every rank's.
};
struct Swap {
  std::size_t partner = 0;  ///< The rank that it is for, or from.
  Exchange bytes;
};
struct Done {
  std::vector<Outcome> outcomes;  ///< One for each rank in the worker.
};
/// From rank 0, while a continuous slice goes on. Its last interval comes as `Done`.
struct Interval {
  std::vector<Outcome> outcomes;  ///< One for each rank of the team.
};
struct Refusal {
  std::string reason;
  bool failed = false;  ///< Otherwise the contender is missing, or the case does not apply to it.
};
struct Stop {};
/// For the parent of a standalone worker: see relay.hpp. It has no answer.
struct Pause {};

struct NetworkAddress {
  std::string interface, address, subnet;
};
/// All that `hetbench host` says.
struct Survey {
  int version = protocol::version;
  std::map<std::string, std::string> facts;  ///< For the results.
  std::string program;
  std::string machine, network;  ///< Hosts that are containers may share the first, or both.
  std::vector<int> cpus;         ///< Those allowed: one of each core, and then the rest.
  std::size_t cores = 0;
  std::vector<NetworkAddress> addresses;  ///< The fastest interface first, and IPv4 before IPv6.
};

struct Offered {
  std::string name, summary, library;
  bool crosses_hosts = false, unreliable = false;
  std::string baseline;
};
/// All that a user's worker says to `--version`.
struct Offers {
  int version = protocol::version;
  std::string release = protocol::release;
  std::vector<Offered> contenders;
};

using Message =
    std::variant<Hello, Start, Ready, Slice, Exchange, Done, Refusal, Stop, Swap, Survey, Offers, Pause, Interval>;

/// Writes one line. False if nobody is reading.
bool send(int descriptor, const Message& message);

/// Gathers the messages of one stream.
class Reader {
 public:
  /// Reads once, and may block. False at the end of the stream.
  bool fill(int descriptor);
  /// Passes over lines that are not of this protocol, such as a login banner. Throws for a malformed one that is.
  std::optional<Message> next();

 private:
  std::string pending_;
};

/// How long a worker may take to start, and over a slice or an interval, before it counts as hung.
inline constexpr std::chrono::seconds start_deadline(30), usual_grace(10);
inline nanoseconds deadline_for(const Slice& slice, nanoseconds grace = usual_grace) {
  // A continuous run is there to record long stalls, and costs much to repeat.
  if (slice.interval.count() != 0) return 6 * grace + 3 * slice.interval;
  return grace + 3 * slice.duration + nanoseconds(100 * slice.size);
}

}  // namespace hetbench::protocol
