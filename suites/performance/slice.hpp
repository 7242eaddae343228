// What a worker is asked to measure, and what it answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "performance/clock.hpp"
#include "performance/histogram.hpp"

namespace hetbench {

enum class Wait : std::uint8_t { spin, sleep, adaptive };

/// Messages of one size at a steady rate.
struct Flow {
  std::size_t size = 8;
  double rate = 1;  ///< Messages a second.
  nanoseconds deadline{};
};
inline constexpr std::size_t most_flows = 16;

/// One short measurement of one case. Every rank gets the same.
struct Slice {
  std::string suite;
  std::size_t size = 8;
  std::size_t variant = 1;  ///< The value on the suite's own axis, such as the number of blocks.
  std::string memory = "host";
  bool touch = false;
  nanoseconds duration{};     ///< Of the timed part. A warm-up comes before it.
  double rate = 0;            ///< Open-loop suites: messages a second.
  nanoseconds deadline{};     ///< Open-loop suites: the time past which a message is late.
  std::uint64_t seed = 0;     ///< Makes the payloads of this slice unlike those of any other.
  std::size_t buffers = 2;    ///< Ping-pong: how many it rotates through, each way.
  std::vector<Flow> flows{};  ///< Of the `flows` suite, whose `size` is the largest of theirs.
  /// With one, the slice is a whole continuous run, and its results are reported this often while it goes on.
  nanoseconds interval{};
  nanoseconds spike_threshold{};  ///< With one, round trips that take longer are recorded as spikes.
  std::vector<int> cpus{};        ///< By rank. Empty for those on which the workers started.

  /// Whether `memory` names a device's runtime, at one end or both.
  [[nodiscard]] bool uses_device() const { return memory != "host" && memory != "heap"; }
};

/// The slowest of a run of consecutive messages that all took longer than the threshold.
struct Spike {
  double due_ns = 0;   ///< When it was due: on the clock of `Outcome::began_ns`; in results, since the case began.
  double unix_ns = 0;  ///< The same instant, since 1970.
  double length_ns = 0;
  std::uint64_t messages = 0;                        ///< In the run.
  std::vector<std::map<std::string, double>> sides;  ///< By rank: what the kernel counted meanwhile.
};
/// Of a slice, an interval or a case. The worst are kept.
inline constexpr std::size_t most_spikes = 100;

/// What one rank saw in one slice.
struct Outcome {
  Samples samples;
  /// Totals that add up over ranks and over slices, such as "sent", "timed_ns" and "late".
  std::map<std::string, double> totals;
  std::string transport;  ///< The one really used, in the stack's own words.
  std::string route;      ///< Empty where the stack does not tell.
  std::vector<std::string> warnings;
  double wall_ns = 0;    ///< While messages flowed, warm-up included.
  double cpu_ns = 0;     ///< The CPU time used meanwhile,
  double queued_ns = 0;  ///< and the time spent ready to run, but waiting for a CPU.
  std::string spans;     ///< Where it is not what the suite says.
  /// One for each of `Slice::flows`. They share the warnings and the times above.
  std::vector<Outcome> flows;
  std::vector<Spike> spikes;
  double began_ns = 0, ended_ns = 0;  ///< Of the timed part, on rank 0's monotonic clock. Only a monitor sets them.
  std::string adapter;                ///< The RDMA device or network interface really used, if any.
  bool is_rdma = false;               ///< It is the former.
};

/// The other ranks of a slice, reached outside the interconnect under test. Waiting for them uses no CPU.
class Peers {
 public:
  virtual ~Peers() = default;
  /// Collective. Returns what each rank gave, by rank. The values may hold any bytes.
  virtual std::vector<std::string> exchange(const std::string& value) = 0;
  void barrier() { exchange({}); }
  /// Between this rank and one other alone, which must name this one. Returns what the other gave.
  virtual std::string swap_with(std::size_t rank, const std::string& value) = 0;
};

class Monitor;

/// Where one rank stands. It stays the same for the life of a worker.
struct Place {
  std::string transport;  ///< The part of the contender's name after the slash.
  std::size_t rank = 0;
  Wait wait = Wait::spin;
  std::string address = "127.0.0.1";  ///< Where this rank's network listeners bind.
  bool shares_process = false;        ///< The ranks are threads.
  std::string device{};               ///< Its value of --rdma-device, or empty.
  std::string interface = "lo";       ///< The one that has `address`.
  std::string secret{};               ///< Of this run, if it is on a network that others share.
  std::size_t ranks = 2;
  /// Stacks know two ranks only, so a suite with more gives them one pair at a time. This is then the real rank of the
  /// side that they know as 1.
  std::size_t far_rank = 0;
  std::size_t connection = 0;   ///< Tells apart the pairs of one slice. It is 0 where there is one,
  std::size_t connections = 2;  ///< and always under this.
  /// Every size that this worker will be asked to measure, for a stack that must reserve its memory when it starts.
  std::vector<std::size_t> sizes{};
  Monitor* monitor = nullptr;  ///< During a slice that has an interval or a spike threshold.
};

/// All that a suite and an adapter are given.
struct Site : Place {
  const Slice& slice;
  Peers& peers;

  /// Collective, for two ranks. Returns what the other gave.
  [[nodiscard]] std::string swap(const std::string& value) const { return peers.exchange(value).at(1 - rank); }
};

/// The contender cannot do this case, which is then skipped. Every rank must throw it at the same step.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The peer has gone.
class PeerLost : public std::runtime_error {
 public:
  PeerLost() : std::runtime_error("the peer has gone") {}
  /// Taken before the stack unwinds, which is slower than most ways of detection.
  Ticks noticed = Clock::get().now();
};

}  // namespace hetbench
